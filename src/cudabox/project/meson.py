"""Meson projects."""

import re

from cudabox.project.draft import DraftStep, RecipeDraft, is_cuda_switch
from cudabox.project.files import ProjectFiles

MESON_FILES = r"meson\.build|meson_options\.txt|meson\.options"


def meson_options(script: str) -> list[str]:
    """Return the options that turn the CUDA build on."""
    values = {"boolean": "true", "feature": "enabled"}
    options = re.findall(r"\boption\s*\(\s*'([\w-]+)'[^)]*?\btype\s*:\s*'(\w+)'", script)
    return [
        f"-D{name}={values[kind]}"
        for name, kind in dict.fromkeys(options)
        if kind in values and is_cuda_switch(name.replace("-", "_"))
    ]


def meson_draft(project: ProjectFiles, draft: RecipeDraft) -> None:
    script = "\n".join(map(project.script, draft.scripts))
    build = "build-cudabox" if project.named(".*", "build") else "build"
    wraps = map(project.script, project.named(r".*\.wrap", draft.directory))
    downloads = any(re.search(r"(?m)^(source_)?url\s*=", each) for each in wraps)
    draft.tools += ["meson", "ninja"]
    draft.packages += ["pkg-config", *(["git", "ca-certificates"] if downloads else [])]
    configure = " ".join(["meson", "setup", build, *meson_options(script)])
    draft.steps += [
        DraftStep("configure", [configure], network=downloads),
        DraftStep("build", [f"meson compile -C {build} -j $JOBS"]),
    ]
    if re.search(r"(?m)^\s*test\s*\(", script):
        test = f"meson test -C {build} --print-errorlogs"
        draft.steps.append(DraftStep("test", [test], gpu=True))
