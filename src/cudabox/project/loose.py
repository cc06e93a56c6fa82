"""Projects that nvcc builds with no build files: loose sources, and mex functions."""

import json
import posixpath
import re
import shlex
from collections.abc import Sequence

from cudabox.model.environment import WORK
from cudabox.project.device_link import needs_device_link
from cudabox.project.draft import (
    ALL_ARCHITECTURES,
    DraftStep,
    RecipeDraft,
    as_command,
    as_path,
    run_step,
)
from cudabox.project.files import Code, ProjectFiles
from cudabox.project.needs import library_flags

_HEADERS_OF_CPP20 = {"bit", "compare", "concepts", "numbers", "ranges", "span"}
_ONLY_MATLABS = ("gpu/mxGPUArray.h", "mex.hpp", "mexAdapter.hpp", "mat.h")


def loose_draft(project: ProjectFiles) -> RecipeDraft:
    mains = [each for each in project.units if each.defines("main")]
    programs = {_output(project, each, ""): each for each in mains}
    draft = _draft("loose", "loose sources", project, programs, [])
    ready = {name: main for name, main in programs.items() if not main.wants_arguments}
    draft.steps += run_step(
        [as_command(name) for name in ready or programs], [] if ready else mains
    )
    if ready and (rest := [name for name in programs if name not in ready]):
        draft.notes.append(f"These seem to want arguments, and are not run: {', '.join(rest)}.")
    return draft


def mex_draft(project: ProjectFiles) -> RecipeDraft:
    entries = [each for each in project.units if each.defines("mexFunction")]
    outputs = {_output(project, each, ".mex"): each for each in entries}
    flags = ["-Xcompiler -fPIC -DMATLAB_MEX_FILE $(mkoctfile -p INCFLAGS)"]
    includes = {path for path, _ in project.foreign_includes(project.with_includes(entries))}
    shim = ["echo '#include <mex.h>' > /tmp/matrix.h  # Octave's mex.h has it all"]
    flags += ["-I/tmp"] if "matrix.h" in includes else []
    draft = _draft("mex", "a mex, with GNU Octave for MATLAB", project, outputs, flags)
    draft.packages.append("octave-dev")
    if "matrix.h" in includes:
        draft.steps[0] = DraftStep("build", [*shim, *draft.steps[0].commands], draft.steps[0].why)
    for header in sorted(includes.intersection(_ONLY_MATLABS)):
        draft.notes.append(
            f"Only MATLAB has `{header}`, so Octave cannot build this. Put an installation under "
            "`mounts`, as the manual's page on MATLAB shows."
        )
    octave, names = "octave-cli --norc --no-history", [_stem(name) for name in outputs]
    folders = dict.fromkeys(posixpath.dirname(name) for name in outputs)
    octave += "".join(f" --path {shlex.quote(f'{WORK}/{each}')}" for each in folders if each)
    loads = [f"{octave} --eval {shlex.quote(_load(name))}" for name in outputs]
    draft.steps.append(DraftStep("load", loads, "Loads it without calling it, which takes no GPU."))
    for script in project.named(r"(?i).*(test|check|demo|example).*\.m"):
        text = re.sub(r"(?m)%.*", "", project.read(script))
        words = set(re.findall(r"\w+", text))
        is_script = not re.match(r"\s*(function|classdef)\b", text)
        if is_script and words.intersection(names) and words.isdisjoint(("mex", "mexcuda", "nvcc")):
            draft.steps.append(DraftStep("test", [f"{octave} {as_path(script)}"], gpu=True))
            break
    return draft


def _stem(name: str) -> str:
    return posixpath.splitext(posixpath.basename(name))[0]


def _load(mex: str) -> str:
    name = json.dumps(_stem(mex), ensure_ascii=False)
    return f"assert(exist({name}) == 3); which({name})"


def _output(project: ProjectFiles, main: Code, suffix: str) -> str:
    stem = posixpath.splitext(main.name)[0]
    twins = [each for each in project.units if posixpath.splitext(each.name)[0] == stem]
    is_taken = twins[1:] or any(name.startswith(f"{stem}/") for name in project.modes)
    return f"{main.name}.out" if is_taken and not suffix else stem + suffix


def _draft(
    kind: str, found: str, project: ProjectFiles, outputs: dict[str, Code], flags: Sequence[str]
) -> RecipeDraft:
    entries = list(outputs.values())
    helpers = [c for c in project.units if not (c.defines("main") or c.defines("mexFunction"))]
    code = project.with_includes([*entries, *helpers])
    is_relocatable = needs_device_link(project, [*entries, *helpers])
    places = (project.find_include(each.name, path) for each in code for path in each.includes)
    folders = sorted({place[1] for place in places if place and place[1]})
    words = [
        "nvcc",
        f"-arch={ALL_ARCHITECTURES}",
        *(["-rdc=true"] if is_relocatable else []),
        *flags,
    ]
    words += [*_language_flags(code), *(f"-I{shlex.quote(each)}" for each in folders)]
    libraries = library_flags(project, code)
    words += [flag for flag in libraries if not flag.startswith("-l")]
    nvcc, others = " ".join(words), " ".join(as_path(each.name) for each in helpers)
    commands = []
    if helpers and len(entries) != 1:  # of an archive, each program takes only what it needs
        commands.append(f"{nvcc} -lib {others} -o /tmp/common.a")
        others = "/tmp/common.a"
    for output, entry in outputs.items():
        own = [nvcc, ("-shared" if kind == "mex" else ""), as_path(entry.name), others]
        own += [flag for flag in libraries if flag.startswith("-l")]
        commands.append(" ".join(filter(None, [*own, "-o", as_path(output)])))
    why = (
        "Device code calls across files or starts kernels, which takes -rdc."
        if is_relocatable
        else ""
    )
    return RecipeDraft(kind, found, code, steps=[DraftStep("build", commands, why)])


def _language_flags(code: Sequence[Code]) -> list[str]:
    includes = {path for each in code for path in each.includes}
    text = "\n".join(each.bare for each in code)
    wanted = {
        "-std=c++20": includes & _HEADERS_OF_CPP20,
        "--extended-lambda": re.search(r"\[[^\[\]]*\]\s*(__host__\s+)?__device__", text),
        "-Xcompiler -fopenmp": "omp.h" in includes or re.search(r"#\s*pragma\s+omp\b", text),
    }
    return [flag for flag, is_wanted in wanted.items() if is_wanted]
