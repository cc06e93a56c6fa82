"""Precompile the Python files of a cell's `tools` and `pip`, which steps mount read-only.

Each package is compiled once for a build of Python, and its bytecode is shared like its files.
"""

import json
import os
import re
import stat
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from cudabox.engine.interface import Mount, RunJob, System
from cudabox.engine.probe import probe
from cudabox.fetch.conda import link_files
from cudabox.model.errors import UnavailableError
from cudabox.model.lock import PackageFile
from cudabox.model.supplies import TOOLS_HOME
from cudabox.store.store import Store, digest_of

WHEELS_HOME = "/opt/cudabox/wheels"
_LISTS = "/opt/cudabox/lists"
# The Python files under lib/, but for those in folders that are rarely imported.
_IMPORTED = re.compile(r"(?s)(?!.*/(tests?|idlelib)/)lib/.*\.py")

# With -I and -S no package's code runs, so none can spoil another's bytecode. With
# SOURCE_DATE_EPOCH, bytecode goes by its source's content and not by its time.
_SCRIPT = f"""
SOURCE_DATE_EPOCH=1 {TOOLS_HOME}/bin/python -I -S -W ignore - <<'END'
import json, os, sys
if sys.version_info >= (3, 7):
    import importlib.util, multiprocessing, py_compile
    def compile_one(key, root, path):
        cached = importlib.util.cache_from_source(path)
        if os.path.isfile(root + path) and not os.path.exists(root + cached):
            py_compile.compile(root + path, key + "/" + cached, "{TOOLS_HOME}/" + path)
    with multiprocessing.get_context("fork").Pool(min(os.cpu_count(), 8)) as pool:
        pool.starmap(compile_one, json.load(open("{_LISTS}/sources.json")), 50)
END
"""


def add_bytecode(
    store: Store,
    run_job: RunJob,
    system: System,
    python: PackageFile,
    paths: Mapping[PackageFile, Sequence[str]],
    folder: Path,
) -> list[Path]:
    """Link bytecode into `folder`, and return the cache's entries that it is from.

    `system` has conda's files at TOOLS_HOME, and the wheels' at WHEELS_HOME.
    """
    sources = {
        digest_of("bytecode", python.sha256, package.sha256): (package, found)
        for package, package_paths in paths.items()
        if (found := list(filter(_IMPORTED.fullmatch, package_paths)))
    }
    for key in sources:
        store.seals.discard_unless_sealed(store.path("wheels", key))
    lacking = [key for key in sources if not store.path("wheels", key).exists()]
    jobs = [
        (key, f"{WHEELS_HOME if sources[key][0].file.endswith('.whl') else TOOLS_HOME}/", path)
        for key in lacking
        for path in sources[key][1]
    ]
    with store.temporary_folder() as lists:
        (lists / "sources.json").write_text(json.dumps(jobs))
        lists.chmod(0o755)
        system = system.with_mounts(Mount(lists, _LISTS, digest_of(jobs)))
        # It runs even with nothing to do, to show that this Python starts on this system.
        with probe(store, run_job, system, _SCRIPT) as answer:
            if not (answer.ok and is_plain(answer.work)):
                reason = (answer.output.splitlines() or ["no output"])[-1][:300]
                raise UnavailableError(f"could not install Python {python.version} ({reason})")
            for key in lacking:
                (compiled := answer.work / key).mkdir(exist_ok=True)
                store.ensure("wheels", key, partial(os.rename, compiled), check=False)
    for key in sources:
        store.mark_used("wheels", key)
        link_files(store.path("wheels", key), folder, skip=())
    return [store.path("wheels", key) for key in sources]


def is_plain(folder: Path) -> bool:
    """Return whether a folder holds only regular files and folders."""
    paths = (f"{at}/{name}" for at, folders, files in os.walk(folder) for name in folders + files)
    modes = (os.lstat(each).st_mode for each in paths)
    return all(stat.S_ISREG(mode) or stat.S_ISDIR(mode) for mode in modes)
