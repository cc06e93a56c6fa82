"""For `cudabox init`: draft builds of one command: a script of the project, Cargo or Go."""

import posixpath
import re
from collections.abc import Iterator

from cudabox.project.documented import documented_drafts, example_arguments
from cudabox.project.draft import DraftStep, RecipeDraft, Start, as_path
from cudabox.project.files import ProjectFiles
from cudabox.project.pytorch import add_pytorch
from cudabox.project.readers.shell import files_run_by

SCRIPTS = r".*\.((ba)?sh|py)"

_NAMED_AS_A_BUILD = re.compile(r"(?i)(\w+[_-])?(build|compile|make)([_-]?\w+)?\.\w+")
_PYTHON_RUNS_NVCC = re.compile(r"(os\.system|subprocess\.\w+)\(.*\bnvcc\b(?!\W*(version|V)\b)")
_RUNS_NVCC = re.compile(r"(?i)\bnvcc\b(?!\W*(--version|-V)).*\s(-o|-c|\S+\.cu)\b")


def script_files(project: ProjectFiles, top: str) -> list[str]:
    """Return the script and the files that it runs, or none if it is not a build script."""
    folder, name = posixpath.split(top)
    if name.endswith(".py"):
        builds = _NAMED_AS_A_BUILD.fullmatch(name) and _PYTHON_RUNS_NVCC.search(project.script(top))
        return [top] if builds else []
    if not (_NAMED_AS_A_BUILD.fullmatch(name) or _RUNS_NVCC.search(project.script(top))):
        return []
    return [each.path for each in files_run_by(project, name, folder)[1:]]


def script_drafts(project: ProjectFiles, start: Start) -> Iterator[RecipeDraft]:
    draft = start.new_draft()
    draft.found = f"the script {start.top}"
    if re.search(r"\b(import|from) torch\b", project.script(start.top)):
        add_pytorch(project, draft)
    why = "With -e, a compiler that fails does not go unnoticed."
    name = as_path(posixpath.basename(start.top))
    if start.top.endswith(".py"):
        draft.steps.append(DraftStep("build", [f"python {name}"]))
        yield draft
        return
    if re.search(r"\$\{?[1-9@*]|\bgetopts\b", project.script(start.top)):  # it takes arguments
        name = f"{name} {example_arguments(project, start.top)}".strip()
    draft.steps.append(DraftStep("build", [f"bash -e {name}"], why))
    yield draft
    # Also offer its build commands alone, since it may fail in an `rm` or in running a program.
    yield from documented_drafts(project, start.top, start.directory)


def cargo_files(project: ProjectFiles, top: str) -> list[str]:
    return project.named(r"Cargo\.toml|build\.rs", posixpath.dirname(top))


def cargo_drafts(project: ProjectFiles, start: Start) -> Iterator[RecipeDraft]:
    draft = start.new_draft()
    features = re.search(r"(?ms)^\[features\](.*?)(^\[|\Z)", project.script(start.top))
    has_feature = features and re.search(r"(?m)^cuda\s*=", features[1])
    command = "cargo build --release -j $JOBS" + (" --features cuda" if has_feature else "")
    draft.steps.append(DraftStep("build", [command]))
    yield draft


def go_files(project: ProjectFiles, top: str) -> list[str]:
    sources = project.named(r".*\.go", posixpath.dirname(top))
    return [top, *(name for name in sources if name in project.code)]


def go_drafts(project: ProjectFiles, start: Start) -> Iterator[RecipeDraft]:
    draft = start.new_draft()
    draft.steps.append(DraftStep("build", ["go build ./..."]))
    yield draft
