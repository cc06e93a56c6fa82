"""For `cudabox export`: renders a cell as a Dockerfile with scripts, and prints how to run it."""

import csv
import io
import itertools
import math
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path

from cudabox import __version__
from cudabox.commands.export.export import Export
from cudabox.engine.wrapper import DRAIN_FILTERS
from cudabox.model.components import COMPONENTS
from cudabox.model.environment import CUDA_HOME, HOME, JOBS, SYSTEM_PATH, WORK, extra_toolkit_home
from cudabox.model.gpu_need import GpuNeed
from cudabox.model.recipe import Recipe
from cudabox.model.supplies import TOOLS_HOME
from cudabox.model.versions import series
from cudabox.report import markdown_syntax
from cudabox.report.terminal import Terminal, styled
from cudabox.report.text import printable
from cudabox.runner.plan.tree import Node
from cudabox.runner.step.compile_watch import TRIAL_FOLDER
from cudabox.runner.step.driver_log import CRASHED, KERNEL_FAULTS, NOT_LAUNCHED
from cudabox.runner.step.kernel_watch import PROFILER
from cudabox.toolchain.compilers.layout import CXX_UNDER_NVCC

_FILES = ("Dockerfile", "README.md", "run.sh", "setup.sh", "steps.sh")
_INNER_FOLDERS = (f"{WORK}/", f"{HOME}/")

# One token of a Python regex: an escape, `{,3}`, flags such as `(?i)`, `[^`, or one character.
_PATTERN_TOKEN = re.compile(
    r"\\(?:u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|N\{[^}]*\}|.)|\{,\d*\}|\(\?[a-zA-Z]+[:)]|\[\^?\]?|.",
    re.DOTALL,
)


def export_files(export: Export) -> dict[str, str]:
    """Render the templates in assets/export, and return each file's text by its name."""
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters |= {
        "quote": shlex.quote,
        "words": shlex.join,
        "series": series,
        "extra_home": extra_toolkit_home,
        "build_argument": lambda version: f"TOOLKIT_{version.replace('.', '_')}",
        "perl_pattern": perl_pattern,
        "code": markdown_syntax.code,
        "prose": markdown_syntax.prose,
        "fenced": markdown_syntax.fenced,
    }
    shared = dict(export.steps[0].variables)  # ends as the variables on which all steps agree
    for node in export.steps:
        shared = {name: text for name, text in shared.items() if node.variables.get(name) == text}
    # With `setup: as-shipped`, the image's own PATH comes first, as its nvcc may be anywhere.
    image_path = f"{export.shipped_path}:" if export.shipped_path else ""
    values = {
        "export": export,
        "title": printable(f"{export.recipe.name}: {export.cell.id}"),
        "shared_variables": [_assignment(*each) for each in shared.items()],
        "steps": [list(_step_lines(node, shared)) for node in export.steps],
        "commands": docker_commands(export, Path()),
        "tag": _image(export),
        "version": __version__,
        "components": COMPONENTS,
        "cuda_home": CUDA_HOME,
        "tools_home": TOOLS_HOME,
        "home": HOME,
        "outer_caches": [cache for cache in export.caches if not cache.startswith(_INNER_FOLDERS)],
        "path": f"{image_path}{CUDA_HOME}/bin:{SYSTEM_PATH}",
        "system_path": image_path + SYSTEM_PATH,
        "kernel_faults": KERNEL_FAULTS,
        "crashed": CRASHED,
        "not_launched": NOT_LAUNCHED,
        "profiler": PROFILER.pattern,
        "cxx_under_nvcc": CXX_UNDER_NVCC,
        "trial_folder": TRIAL_FOLDER.pattern,
        "drain_filters": DRAIN_FILTERS.strip(),
    }
    templates = files("cudabox.report") / "assets" / "export"
    return {
        name: environment.from_string((templates / f"{name}.j2").read_text("utf-8")).render(values)
        for name in _FILES
    }


def export_name(recipe: Recipe) -> str:
    return "-".join([*re.findall("[a-z0-9]+", recipe.name.lower()[:60]), "export"])


def _image(export: Export) -> str:
    """Name the image, with a tag for this cell so that no other cell's is run in its place."""
    values = "-".join(value.name for value in export.cell.axes.values())
    tag = "-".join(re.findall(r"[A-Za-z0-9][A-Za-z0-9.]*", values))[:128]
    return f"{export_name(export.recipe)}:{tag or 'latest'}"


def docker_commands(export: Export, folder: Path) -> list[str]:
    name = _image(export)
    shm = max(node.step.shm or 0 for node in export.steps)
    run = ["docker", "run", "--rm", "--shm-size", f"{max(4, math.ceil(shm / 2**30))}g"]
    run += [] if export.needs_network else ["--network", "none"]
    run += [word for secret in export.secrets for word in ("--env", secret)]
    for mount in export.recipe.mounts:
        fields = io.StringIO()
        csv.writer(fields, lineterminator="").writerow(
            ["type=bind", f"source={mount.source}", f"target={mount.target}", "readonly"]
        )
        run += ["--mount", fields.getvalue()]
    context = f"./{folder}" if str(folder).startswith("-") else str(folder)
    return [shlex.join(["docker", "build", "--tag", name, context]), shlex.join([*run, name])]


def export_document(export: Export, folder: Path, names: Sequence[str]) -> dict[str, object]:
    return {
        "path": str(folder),
        "cell": export.cell.id,
        "base": export.base,
        "files": names,
        "commands": docker_commands(export, folder),
        "differences": export.differences,
    }


def print_export(terminal: Terminal, export: Export, folder: Path) -> None:
    terminal.say(styled(f"{folder} has {export.cell.id}", "bold"), f", on {export.base}")
    terminal.say()
    terminal.lines(docker_commands(export, folder), "  ")
    remarks = []
    if export.compiler and export.compiler.carried:
        compiler = f"{export.compiler.name} {export.compiler.version}"
        remarks.append(f"The folder carries {compiler}, which the base is not known to have.")
    if export.tools:
        remarks.append("The folder carries the cell's `tools` and `pip`, as tools.tar.gz.")
    if export.needs_gpu:
        remarks.append(f"Add --gpus {export.gpus} to `docker run`, or the cell ends as built.")
    for remark in remarks:
        terminal.lines(["", remark])
    if export.differences:
        terminal.heading("Not the same as under cudabox:")
    for sentence in export.differences:
        terminal.prose("  - ", sentence)


def _assignment(name: str, text: str) -> str:
    """Quote `name=text` for the shell, with `$JOBS` in place of the placeholder for job count."""
    pieces = (shlex.quote(piece) if piece else "" for piece in text.split(JOBS))
    return shlex.quote(f"{name}=") + '"$JOBS"'.join(pieces)


def _architectures(need: GpuNeed) -> str:
    """Return the ranges of acceptable architectures, such as `70-70 90-999`, or "" for any."""
    if not need.archs:
        return ""
    runs = itertools.groupby(range(10, 1000), lambda number: need.fits(f"sm_{number}"))
    spans = [list(numbers) for fits, numbers in runs if fits] or [[0]]
    return " ".join(f"{each[0]}-{each[-1]}" for each in spans)


def _step_lines(node: Node, shared: Mapping[str, str]) -> Iterator[str]:
    """Yield the call of steps.sh's `step` function for a step, one option on each line."""
    step = node.step
    yield f"step {shlex.quote(step.name)}"
    if step.shm:
        yield f"--shm {step.shm}"
    if step.gpu:
        yield shlex.join(["--gpu", str(node.gpu_need.count), _architectures(node.gpu_need)])
    switches = {"profiling": step.profiling, "may-fall-back": step.may_fall_back}
    switches |= {"network": step.network, "compiles-cuda": step.check.compiles_cuda}
    yield from (f"--{name}" for name, is_on in switches.items() if is_on)
    yield from (f"--env {_assignment(n, v)}" for n, v in node.variables.items() if n not in shared)
    options = {
        "dir": [node.directory] if node.directory != "." else [],
        "timeout": [f"{step.timeout:g}"] if step.timeout else [],
        "secret": step.secrets,
        "cache": [each.place for each in node.caches],
        "contains": step.check.contains,
        "lacks": step.check.lacks,
        "matches": [perl_pattern(each) for each in step.check.matches],
        "run": [step.run],
    }
    yield from (f"--{name} {shlex.quote(each)}" for name in options for each in options[name])


def perl_pattern(pattern: str) -> str:
    """Translate a Python regular expression for `grep -P`, which takes a single line."""
    is_verbose = bool(re.compile(pattern).flags & re.VERBOSE)
    pieces, in_set, in_comment = [], False, False
    for match in _PATTERN_TOKEN.finditer(pattern):
        token = match[0]
        if in_comment or (is_verbose and not in_set and token in ("#", "\n")):
            in_comment = token != "\n"
        elif token.startswith("\\") or token in ("\n", "\0"):
            pieces.append(_escape(token))
        elif in_set:  # Escape `[`, so that Perl does not read a class such as [:alpha:].
            pieces.append(token.replace("[", "\\["))
            in_set = not token.endswith("]")
        elif token == "^" and not re.match(r"[\w/-](?![*?{])", pattern[match.end() :]):
            pieces.append(r"(?<![^\n])")  # Unlike Perl's, Python's ^ matches after a final newline.
        elif token.startswith("(?"):
            pieces.append(re.sub("[au]", "", token))  # Drop the flags that only Python has.
        else:
            pieces.append(token.replace("{,", "{0,"))
            in_set = token.startswith("[")
    return "".join(pieces)


def _escape(token: str) -> str:
    r"""Translate an escape. NUL becomes \x01, as it does in the output that steps.sh searches."""
    if token[1:2] in ("u", "U", "N", "v"):
        return f"\\x{{{ord(token.encode().decode('unicode_escape')):x}}}"
    return {"\\Z": "\\z", "\n": "\\n", "\\\n": "\\n", "\0": "\\x01"}.get(token, token)
