"""What build files take for granted about their author's machine."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from cudabox.knowledge.cuda_index import cuda_index
from cudabox.knowledge.gpus import architectures
from cudabox.model.environment import CUDA_HOME
from cudabox.model.versions import version_order
from cudabox.project.draft import ALL_ARCHITECTURES, DraftStep, Limit, RecipeDraft, as_path
from cudabox.project.files import ProjectFiles
from cudabox.project.needs import linked_libraries

# The oldest that every CUDA from 12 on builds for.
_FALLBACK = 75
_OLDEST_CUDA = "12.0"

_TOOLKIT_VARIABLE = r"CUDA_?(?:TOOLKIT_?)?(?:INSTALL_?)?(?:PATH|ROOT(?:_DIR)?|DIR|BASE|HOME|PREFIX)"
_TOOLKIT_PATH = re.compile(
    r"(?:(?<![\w)}./@-])|(?<=-[IL]))/(?:usr/local|usr/lib|opt|apps?|sw|cm|software)"
    r"(?:/[\w.+-]+)*?/(?i:cuda)(?:[-_]?\d[\d.]*)?(?:/\d[\d.]*)?(?![\w.-])"
)
_ARCHITECTURE = re.compile(r"(?<![A-Za-z0-9])(?:sm|compute)_(\d{2,3})(?!\d)")
# A line that sets a variable such as CMAKE_CUDA_ARCHITECTURES or SMS. Both sed and Python read it.
_SETTING = r"(CUDA_?ARCH\w*|GPU_?ARCH\w*|\bSMS?|\bARCH|\bCOMPUTE\w*)[ \t:?+=\"]+"


def adapt(project: ProjectFiles, draft: RecipeDraft) -> None:
    """Sets variables where that will do, and otherwise edits the sandbox's copy."""
    scripts = {name: project.script(name) for name in (*draft.scripts, *draft.generated)}
    _set_variables(project, draft, "\n".join(scripts[name] for name in draft.scripts))
    edits: dict[tuple[str, str], list[str]] = {}
    for name, script in scripts.items():
        for edit in dict.fromkeys(_edits(script)):
            edits.setdefault(edit, []).append(posixpath.relpath(name, draft.directory or "."))
        for number in _architectures(script):
            known = architectures()[number]
            if not _is_gone(number):
                draft.limits.append(Limit(f"`sm_{number}`", known.first, _after(known.last)))
    commands = [
        f"sed -i -E {shlex.quote(command)} {' '.join(map(as_path, names))}"
        for (command, _), names in edits.items()
    ]
    if commands:
        reasons = "; ".join(dict.fromkeys(reason for _, reason in edits))
        why = f"This edits the sandbox's copy only: {reasons}."
        draft.steps.insert(0, DraftStep("adapt", commands, why))


def _after(last: str | None) -> str | None:
    return f"{version_order(last)[0]}.{version_order(last)[1] + 1}" if last else None


def _is_gone(number: int) -> bool:
    last = architectures()[number].last
    return last is not None and version_order(last) < version_order(_OLDEST_CUDA)


def _listed(script: str) -> Iterator[int]:
    for _, values in re.findall(
        rf"{_SETTING}((?:\d{{2,3}}(?:[af]|-\w+)?[ ;\"]*)+)(?![\w.])", script
    ):
        yield from map(int, re.findall(r"\d+", values))


def _architectures(script: str) -> list[int]:
    return sorted({*map(int, _ARCHITECTURE.findall(script)), *_listed(script)} & {*architectures()})


def _edits(script: str) -> Iterator[tuple[str, str]]:
    """Commands for sed, each with its reason."""
    moved = f"the toolkit is at {CUDA_HOME}"
    for path in sorted({*_TOOLKIT_PATH.findall(script)} - {CUDA_HOME}, key=lambda p: (-len(p), p)):
        pattern = re.sub(r"[.+]", r"\\\g<0>", path)
        yield f"s#{pattern}#{CUDA_HOME}#g", moved
    # Where a build only asks whether this one exists, the answer must stay no.
    if re.search(
        pattern := r"(^\s*@?|=\s*|CUDA_COMPILER\s+.?)/usr(/local)?/bin/nvcc", script, re.M
    ):
        yield rf"s#{pattern}#\1{CUDA_HOME}/bin/nvcc#", moved
    for name, path in re.findall(rf"(?m)^\s*({_TOOLKIT_VARIABLE})\s*:?=\s*(/\S*)\s*$", script):
        if not _TOOLKIT_PATH.fullmatch(path.rstrip("/")):
            yield rf"s#^(\s*{name}\s*:?=\s*)/\S*#\1{CUDA_HOME}#", moved
    if re.search(pattern := r"\b(gcc|g\+\+)-[0-9][0-9.]*", script):
        yield rf"s/{pattern}/\1/g", "the matrix chooses the compiler"
    native = rf"(\barch[= ]+|gpu-architecture[= ]+|{_SETTING})native\b".replace('\\"', '"')
    if re.search(native, script):
        yield rf"s/{native}/\1{ALL_ARCHITECTURES}/g", "`native` needs a GPU, and a build has none"
    if re.search(r"nvidia-smi .*compute_cap.*noheader", script):
        query, answer = "nvidia-smi( +(--?[a-z][a-z0-9_=,-]*|[0-9]+))+", f"echo {_FALLBACK / 10}"
        yield f"/compute_cap/s/{query}/{answer}/", "a build has no GPU to ask nvidia-smi about"
    no_gpu = "a build has no GPU for PyTorch to find"
    if "torch.cuda.is_available()" in script and not re.search(r"FORCE_CUDA", script):
        yield r"s/torch\.cuda\.is_available\(\)/True/g", no_gpu
    if "torch.cuda.get_device_capability(" in script:
        yield r"s/torch\.cuda\.get_device_capability\([^()]*(\(\))?\)/(8, 0)/g", no_gpu
    gone = "|".join(str(number) for number in _architectures(script) if _is_gone(number))
    why = f"no CUDA from {_OLDEST_CUDA} on builds for such old GPUs"
    if gone and re.search(pattern := rf"(sm|compute)_({gone})\b", script):
        yield rf"s/{pattern}/\1_{_FALLBACK}/g", why
    if gone and any(str(number) in gone.split("|") for number in _listed(script)):
        setting = _SETTING.replace('\\"', '"')
        yield rf"/{setting}/s/\b({gone})\b/{_FALLBACK}/g", why


def _set_variables(project: ProjectFiles, draft: RecipeDraft, script: str) -> None:
    used = re.findall(rf"\$(?:ENV)?[({{]?({_TOOLKIT_VARIABLE})\b", script)
    for name in sorted(set(used) - {"CUDA_HOME"}):
        is_its_own = re.search(rf"(?m)^\s*{name}\s*:?=", script)
        if f"$ENV{{{name}}}" in script if draft.kind == "cmake" else not is_its_own:
            draft.env[name] = "$CUDA_HOME"
    index = cuda_index()
    libraries = {e.place for name in linked_libraries(script) if (e := index.library(name))}
    if draft.kind != "cmake" and draft.scripts and draft.pytorch is None:
        host_code = project.with_includes(
            c for c in draft.code if c.name.endswith((".c", ".cpp", ".cc"))
        )
        includes = (index.header(path) for path, _ in project.foreign_includes(host_code))
        if any(includes) and not re.search(r"(?i)cuda\S*/include|cuda\w*_?inc", script):
            draft.env["CPATH"] = "$CUDA_HOME/include"
    # CMake finds its own targets, but not what is given to it as a plain name.
    if libraries and (draft.kind != "cmake" or _names_libraries_plainly(script)):
        draft.env["LIBRARY_PATH"] = "$CUDA_HOME/lib64:$CUDA_HOME/lib64/stubs"
    shared = libraries - {"cuda", "nvidia-ml"} or draft.components
    if (
        shared
        and draft.pytorch is None
        and (draft.kind in ("mex", "python") or any(step.gpu for step in draft.steps))
    ):
        draft.env["LD_LIBRARY_PATH"] = "$CUDA_HOME/lib64"


def _names_libraries_plainly(script: str) -> bool:
    plain = linked_libraries(re.sub(r"CUDA::\w+|\$\{\w+\}", "", script))
    return any(map(cuda_index().library, plain))
