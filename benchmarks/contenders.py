"""Ways to run a recipe's cells with the same toolchains, commands and parallelism.

Each function prepares what is not to be timed, and returns the work that is. That work gives the
failed step of every cell, so that contenders can be held to the same results.
"""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import docker
from bench import Program

from cudabox.context.settings import cores
from cudabox.engine.bubblewrap.program import find_bwrap
from cudabox.engine.docker.daemon import Daemon
from cudabox.engine.docker.images import Images
from cudabox.engine.interface import System
from cudabox.fetch.conda import Channel, link_files
from cudabox.model.environment import CUDA_HOME
from cudabox.runner.plan.tree import Branch, Node
from cudabox.runner.plan.workload import Workload
from cudabox.store.trees import load_tree, restore

Results = dict[str, str | None]
Work = Callable[[], Results]

# By default ReFrame polls ever more rarely, and may notice the end of a long build seconds late.
# Polling faster than this would take more of the cores than it saves.
_REFRAME_SITE = """
site_configuration = {"systems": [{"name": "here", "hostnames": [".*"], "partitions": [{
    "name": "all", "scheduler": "local", "launcher": "local", "environs": ["builtin"],
    "max_jobs": JOBS}]}], "general": [{"poll_rate_min": 4}]}
"""
_REFRAME_TEST = """
class Steps{number}(reframe.RunOnlyRegressionTest):
    valid_systems = valid_prog_environs = ["*"]
    executable = "sh"
    executable_opts = ["{script}"]
    {fixture}

    @sanity_function
    def always(self):
        return True
"""
_CCACHE_HOME = "/ccache"
# Direct mode is ccache's default and its quickest. Without this sloppiness it would not use that
# for files that were only just copied or generated.
_CCACHE_SETTINGS = "sloppiness = include_file_ctime,include_file_mtime\n"


def cudabox_command(recipe: Path, out: Path, *options: str) -> list[str]:
    command = [sys.executable, "-m", "cudabox", "run", str(recipe), "--json", "--gpus", "none"]
    return [*command, "--out", str(out), *options]


def cudabox(program: Program, recipe: Path, *options: str) -> Work:
    def run() -> Results:
        cells = program.document("run", recipe, *options)["cells"]
        return {cell["id"]: cell["failed_step"] for cell in cells}

    return run


def _step(
    work: Workload, node: Node, top: str, toolkit: str = CUDA_HOME, with_ccache: bool = False
) -> str:
    variables = dict(node.with_jobs(max(1, cores() // work.store.context.settings.jobs)))
    if with_ccache:
        variables["PATH"] = f"{_CCACHE_HOME}/compilers:{variables['PATH']}"
        variables["CCACHE_DIR"] = f"{_CCACHE_HOME}/cache"
    assignments = (f"{name}={text.replace(CUDA_HOME, toolkit)}" for name, text in variables.items())
    command = shlex.join(["env", "-i", *assignments, "bash", "-ec", node.step.run])
    return f"(cd {top}/{node.directory} && {command})"


def _source(work: Workload, folder: Path) -> Path:
    source = work.sources.prepare(work.plan.cells[0].sources)
    restore(work.store, load_tree(work.store, source.tree) or {}, folder / "source")
    return folder / "source"


def _toolkit(work: Workload, position: int) -> Path:
    return work.toolchains.supplier.toolkit(work.plan.cells[position].text("cuda"), None).folder


def _base(work: Workload) -> System:
    return work.toolchains.supplier.foundation(work.specs[0].cuda, None).system


def _image(work: Workload) -> str:
    return Images(Daemon(work.store)).of_system(_base(work))


def install_ccache(work: Workload) -> Path:
    """Return a folder with ccache, links to it under the compilers' names, and an empty cache."""
    folder, channel = work.store.new_folder(), Channel(work.store)
    for package in channel.unpack("ccache", channel.solve(["ccache"])):
        link_files(package, folder)
    (folder / "compilers").mkdir()
    for name in ("gcc", "g++", "cc", "c++", "nvcc"):
        (folder / "compilers" / name).symlink_to("../bin/ccache")
    (folder / "cache").mkdir()
    (folder / "cache/ccache.conf").write_text(_CCACHE_SETTINGS)
    return folder


def ccache_hits(ccache: Path) -> tuple[int, int]:
    """Return how many compiles ccache has served, and how many it has been asked for."""
    command = [ccache / "bin/ccache", "--dir", ccache / "cache", "--print-stats"]
    counts = dict(map(str.split, subprocess.check_output(command, text=True).splitlines()))
    hits = int(counts["direct_cache_hit"]) + int(counts["preprocessed_cache_hit"])
    return hits, hits + int(counts["cache_miss"])


def _docker_run(
    work: Workload,
    image: str,
    nodes: list[Node],
    start: Path,
    work_mount: str = "/work",
    ccache: Path | None = None,
) -> str:
    """Return a command that runs steps on a copy of `start`, and prints the one that failed."""
    lines = ["cp -a /start/. /work"]
    for node in nodes:
        step = _step(work, node, "/work", with_ccache=bool(ccache))
        lines.append(f"{step} >&2 || {{ echo {node.step.name}; exit; }}")
    mounts = [work_mount, f"{ccache}:{_CCACHE_HOME}"] if ccache else [work_mount]
    toolkit = _toolkit(work, nodes[0].cells[0])
    command = ["docker", "run", "--rm", "--network=none", "--user", f"{os.getuid()}:{os.getgid()}"]
    for mount in ("/tmp", f"{toolkit}:{CUDA_HOME}:ro", f"{start}:/start:ro", *mounts):
        command += ["-v", mount]
    return shlex.join([*command, "--entrypoint", "bash", image, "-ec", "\n".join(lines)])


def _failed_steps(work: Workload, files: list[Path]) -> Work:
    cells = list(zip(work.plan.cells, files, strict=True))
    return lambda: {cell.id: file.read_text().strip() or None for cell, file in cells}


def _without_gpu(nodes: Iterable[Node]) -> list[Node]:
    return [node for node in nodes if not node.step.gpu]


def _then(command: str, folder: Path, results: Work) -> Work:
    def run() -> Results:
        subprocess.run(command, shell=True, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return results()

    return run


def loop(work: Workload) -> Work:
    folder, image, paths = work.store.new_folder(), _image(work), work.plan.paths
    source, jobs = _source(work, folder), work.store.context.settings.jobs
    for number, path in enumerate(paths):
        command = _docker_run(work, image, _without_gpu(path), source)
        (folder / f"{number}.sh").write_text(f"{command} >{number}.failed 2>{number}.log\n")
    results = _failed_steps(work, [folder / f"{number}.failed" for number in range(len(paths))])
    return _then(f"seq 0 {len(paths) - 1} | xargs -P {jobs} -I N sh N.sh", folder, results)


def _each_alone(work: Workload, exit_code: Callable[[str], int]) -> Work:
    """For cells of one step that needs no files. Nothing is logged, watched or stored."""

    def failed_step(path: list[Node]) -> str | None:
        [node] = path
        return node.step.name if exit_code(_step(work, node, "/work")) else None

    def run() -> Results:
        with ThreadPoolExecutor(work.store.context.settings.jobs) as pool:
            failed = list(pool.map(failed_step, work.plan.paths))
        return {cell.id: name for cell, name in zip(work.plan.cells, failed, strict=True)}

    return run


def bubblewrap_alone(work: Workload) -> Work:
    """The least that a sandbox for each step costs on this engine."""
    command = [find_bwrap(work.store), "--unshare-all", "--ro-bind", _base(work).folder, "/"]
    command += ["--ro-bind", _toolkit(work, 0), CUDA_HOME, "--proc", "/proc", "--dev", "/dev"]
    command += ["--tmpfs", "/work", "--tmpfs", "/tmp", "/bin/bash", "-c"]
    return _each_alone(
        work, lambda step: subprocess.call([*command, step], stdout=subprocess.DEVNULL)
    )


def docker_alone(work: Workload) -> Work:
    """The least that a container for each step costs: four calls of the daemon, and no network."""
    api, image, binds = docker.from_env().api, _image(work), [f"{_toolkit(work, 0)}:{CUDA_HOME}:ro"]
    host = api.create_host_config(binds=binds, network_mode="none", log_config={"type": "none"})

    def exit_code(step: str) -> int:
        command = ["/bin/bash", "-c", step]
        container = api.create_container(image, command, host_config=host, network_disabled=True)
        try:
            api.start(container)
            return api.wait(container)["StatusCode"]
        finally:
            api.remove_container(container, force=True)

    return _each_alone(work, exit_code)


def reframe(work: Workload, ccache: Path | None = None) -> Work:
    """Steps that cells share are a fixture, and each unbranched row of steps is one container.

    All containers share `ccache`. They have the same paths, so it serves one toolkit from another.
    """
    folder, image, classes = work.store.new_folder(), _image(work), []
    source, outcomes = _source(work, folder), {}

    def add(first: Node, before: int | None) -> None:
        row, number = [first], len(classes)
        while len(following := _without_gpu(row[-1].children.values())) == 1:
            if following[0].cells != first.cells:
                break
            row += following
        own, earlier = folder / str(number), folder / str(before)
        own.mkdir()
        start = source if before is None else earlier
        work_mount = f"{own}:/work" if following else "/work"
        command = _docker_run(work, image, row, start, work_mount, ccache)
        script = f"{command} >{own}.failed 2>{own}.log\n"
        if before is not None:
            script = f"cp {earlier}.failed {own}.failed; [ -s {own}.failed ] && exit\n{script}"
        Path(f"{own}.sh").write_text(script)
        fixture = "" if before is None else f"before = fixture(Steps{before}, scope='session')"
        text = _REFRAME_TEST.format(number=number, script=f"{own}.sh", fixture=fixture)
        classes.append(text if following else f"\n@reframe.simple_test{text}")
        outcomes.update(dict.fromkeys(first.cells, Path(f"{own}.failed")))
        for node in following:
            add(node, number)

    for root in work.plan.roots:
        for node in _without_gpu(root.children.values()):
            add(node, None)
    (folder / "cells.py").write_text("import reframe\n" + "\n".join(classes))
    (folder / "site.py").write_text(
        _REFRAME_SITE.replace("JOBS", str(work.store.context.settings.jobs))
    )
    program = shlex.quote(str(Path(sys.executable).with_name("reframe")))
    results = _failed_steps(work, [outcomes[position] for position in sorted(outcomes)])
    return _then(f"HOME={folder} {program} -C site.py -c cells.py --run", folder, results)


def limit(work: Workload) -> Work:
    """Each distinct command once, on this machine, in a folder that a rehearsal has laid out."""
    folder, rules, numbers = work.store.new_folder(), [], {}

    def rehearse(branch: Branch, files: Path, after: str) -> None:
        for node in (each for each in branch.children.values() if not each.step.gpu):
            name = numbers[node] = f"{folder}/{len(numbers)}"
            toolkit = str(_toolkit(work, node.cells[0]))
            subprocess.run(["cp", "-a", files, name], check=True)
            step = f"{_step(work, node, name, toolkit)} >{name}.log 2>&1 || touch {name}.failed\n"
            Path(f"{name}.sh").write_text(step)
            rules.append(f"{name}.done: {after}\n\tbash {name}.sh\n")
            if any(not each.step.gpu for each in node.children.values()):
                subprocess.run(["cp", "-a", files, f"{name}.after"], check=True)
                step = _step(work, node, f"{name}.after", toolkit)
                if subprocess.run(["bash", "-c", step], capture_output=True).returncode == 0:
                    rehearse(node, Path(f"{name}.after"), f"{name}.done")

    source = _source(work, folder)
    for root in work.plan.roots:
        rehearse(root, source, "")
    goals = " ".join(f"{name}.done" for name in numbers.values())
    (folder / "Makefile").write_text(f"all: {goals}\n" + "".join(rules))

    def failed_step(path: list[Node]) -> str | None:
        failed = (n for n in path if n in numbers and os.path.exists(f"{numbers[n]}.failed"))
        return next((node.step.name for node in failed), None)

    def results() -> Results:
        cells = zip(work.plan.cells, work.plan.paths, strict=True)
        return {cell.id: failed_step(path) for cell, path in cells}

    return _then(f"make -j{work.store.context.settings.jobs}", folder, results)
