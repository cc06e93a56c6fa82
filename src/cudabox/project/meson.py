"""For `cudabox init`: draft the configure, build and test steps of a Meson project."""

import posixpath
import re
from collections.abc import Iterator

from cudabox.project.draft import DraftStep, RecipeDraft, Start, Switch, is_cuda_switch
from cudabox.project.files import ProjectFiles

MESON_FILES = r"meson\.build|meson_options\.txt|meson\.options"


def meson_files(project: ProjectFiles, top: str) -> list[str]:
    is_top = re.search(r"(?m)^\s*project\s*\(", project.script(top))
    return project.named(MESON_FILES, posixpath.dirname(top)) if is_top else []


def _switches(script: str) -> Iterator[Switch]:
    """Yield the on/off options. CUDA's count as off, since `auto` would build without CUDA."""
    values = {"boolean": ("true", "false"), "feature": ("enabled", "disabled")}
    for name, rest in re.findall(r"\boption\s*\(\s*'([\w-]+)'((?:'[^']*'|[^')])*)", script):
        if kind := re.search(r"\btype\s*:\s*'(boolean|feature)'", rest):
            on, off = values[kind[1]]
            is_on = not re.search(rf"\bvalue\s*:\s*'?{off}", rest) and not is_cuda_switch(name)
            yield Switch(name, is_on, f"-D{name}={off if is_on else on}")


def meson_options(script: str) -> list[str]:
    """Return the options that turn the CUDA build on."""
    return list(dict.fromkeys(e.word for e in _switches(script) if is_cuda_switch(e.name)))


def meson_drafts(project: ProjectFiles, start: Start) -> Iterator[RecipeDraft]:
    draft = start.new_draft()
    script = "\n".join(map(project.script, draft.scripts))
    has_build_folder = project.named(".*", posixpath.join(draft.directory, "build"))
    build = "build-cudabox" if has_build_folder else "build"
    draft.packages.append("pkg-config")
    draft.takes_switches = " ".join(["meson", "setup", build, *meson_options(script)])
    draft.switches = [each for each in _switches(script) if not is_cuda_switch(each.name)]
    draft.steps += [
        DraftStep("configure", [draft.takes_switches]),
        DraftStep("build", [f"meson compile -C {build} -j $JOBS"]),
    ]
    if re.search(r"(?m)^\s*test\s*\(", script):
        test = f"meson test -C {build} --print-errorlogs"
        draft.steps.append(DraftStep("test", [test], gpu=True))
    yield draft
