"""For `cudabox init`: draft builds that call nvcc directly, and use no build file of the project.

`loose_drafts` links and runs each program, `mex_draft` builds MATLAB mex functions with Octave,
and `sources_draft`, the last resort, only compiles. A unit is a source that no other includes.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from cudabox.knowledge.cuda_index import cuda_index
from cudabox.model.environment import WORK
from cudabox.model.wording import listed
from cudabox.project.device_link import needs_device_link
from cudabox.project.draft import (
    ALL_ARCHITECTURES,
    ONE_ARCHITECTURE,
    STAND_IN_MARK,
    DraftStep,
    RecipeDraft,
    as_command,
    as_path,
    is_cuda_switch,
    run_step,
)
from cudabox.project.files import SYSTEM_HEADER, Code, ProjectFiles
from cudabox.project.macros import open_macros
from cudabox.project.needs import library_flags
from cudabox.project.pytorch import add_pytorch

_CPP20_HEADERS = {"bit", "compare", "concepts", "numbers", "ranges", "span"}
_SETS_CPP20 = re.compile(r"(?i)(c|gnu)\+\+2[0a3]\b|(cxx|cuda)_(standard\s+|std_)2[03]\b")
_BUILD_FILES = r"(?i).*makefile.*|CMakeLists\.txt|setup\.py|.*\.(ac|am|build|cmake|lua|mk|sh)"
_OTHER_INSTRUCTIONS = r"(?i)readme.*|.*\.(bat|vcxproj|slurm|sbatch|pbs)"
_MATLAB_ONLY_HEADERS = ("gpu/mxGPUArray.h", "mex.hpp", "mexAdapter.hpp", "mat.h")
_MOST_UNITS = 40  # in a small program
# A collection of exercises may have hundreds, and a first recipe should take minutes.
_MOST_PROGRAMS = 12
_MOST_SOURCES = 60
_PYTORCH_FLAGS = (
    "--expt-relaxed-constexpr -std=c++20 $(python -c 'import sysconfig, torch.utils.cpp_extension "
    'as e; print(*("-I" + p for p in [sysconfig.get_path("include"), *e.include_paths()]))\')'
)
# A file that includes one of these headers needs Windows, MATLAB or a Python framework.
_NOT_FOR_NVCC_ALONE = re.compile(
    r"(?i)(windows|conio|tchar|atl\w+|afx\w+|d3d\w+|dxgi\w*|mex)\.h|(torch|ATen|THC?|tensorflow)/"
)


def cuda_sources(project: ProjectFiles) -> list[Code]:
    """Return the files to compile as CUDA: the first of four selections that is not empty."""

    def has_kernels(code: Code) -> bool:
        reached = project.with_includes([code])
        return code.name.endswith(".cu") or any(each.has_kernels for each in reached)

    def uses_toolkit(code: Code) -> bool:
        includes = project.foreign_includes(project.with_includes([code]))
        return any(cuda_index().header(path) for path, _ in includes)

    units = [each for each in project.units if each.name not in project.vendored]
    return (
        [each for each in units if each.name.endswith(".cu")]
        or list(filter(has_kernels, units))
        or list(filter(uses_toolkit, units))
        or list(filter(has_kernels, project.code.values()))  # headers, or vendored code
    )


def _unsuited_to_nvcc(project: ProjectFiles) -> set[str]:
    """Return the files that include, directly or not, a header that nvcc alone cannot supply."""
    direct = (
        code.name
        for code in project.code.values()
        for path, is_certain in project.foreign_includes([code])
        if is_certain and _NOT_FOR_NVCC_ALONE.match(path)
    )
    return set(project.with_includers(direct))


def sources_draft(
    project: ProjectFiles, sources: Sequence[Code], untested_build: str | None
) -> RecipeDraft:
    """Draft a step that compiles each file by itself. `untested_build` is named in its note."""
    unsuited = _unsuited_to_nvcc(project)
    suitable = [each for each in sources if each.name not in unsuited] or sources
    chosen = suitable[:_MOST_SOURCES]
    draft = RecipeDraft("sources", "the CUDA sources alone", project.with_includes(chosen))
    # Each top-level folder gets its own flags, since two may have headers of the same name.
    groups: dict[tuple[str, bool], list[Code]] = {}  # by that folder, and whether they are .cu
    for each in chosen:
        top = each.name.partition("/")[0] if "/" in each.name else ""
        groups.setdefault((top, each.name.endswith(".cu")), []).append(each)
    files_by_command: dict[str, list[str]] = {}
    for (_, is_cu), units in groups.items():
        code = project.with_includes(units)
        flags = [] if is_cu else ["-x cu"]
        flags += [*_language_flags(project, code), *_include_flags(project, code)]
        flags += [flag for flag in library_flags(project, code) if not flag.startswith("-l")]
        if any(re.match("torch/|ATen/", path) for path, _ in project.foreign_includes(code)):
            add_pytorch(project, draft)
            flags.append(_PYTORCH_FLAGS)
        nvcc = " ".join(["nvcc", *flags])
        files_by_command.setdefault(nvcc, []).extend(as_path(each.name) for each in units)
    # xargs goes on after a file has failed, and fails in the end. -dc allows calls across files.
    commands = [
        f"printf '%s\\0' {' '.join(names)} | xargs -0 -P $JOBS -I{{}} "
        f"{nvcc} -arch=sm_{ONE_ARCHITECTURE} -dc {{}} -o {{}}.o"
        for nvcc, names in files_by_command.items()
    ]
    if len(commands) > 1:  # a failing line would end the step before the later files are tried
        commands = [*(f"{each} || failed=1" for each in commands), 'test -z "${failed:-}"']
    draft.steps.append(DraftStep("build", commands))
    draft.notes.append(
        "This only compiles the files that it names, each by itself. It links and runs nothing"
        + (f", and does not test {untested_build}." if untested_build else ".")
    )
    if left_out := [each.name for each in sources if each not in suitable]:
        why = "need Windows, MATLAB or a Python framework"
        draft.notes.append(f"These {why}, and are left out: {listed(left_out)}.")
    return draft


def compiling_only(command: str, objects: Collection[str], log: str) -> tuple[str, list[str]]:
    """Remove from a command of `sources_draft` the files that failed to yield their `objects`.

    Return the new command, and the files that were removed.
    """
    # xargs gives up if nvcc exits with 255, as after an error of ptxas. Of a line's files without
    # an object, only the first is then known to have been tried.
    has_given_up = re.search(r"xargs: .*(status 255|by signal)", log)
    lines, removed = [], []
    for line in (each for each in command.splitlines() if not each.startswith("#")):
        printf, pipe, nvcc = line.partition(" | xargs ")
        if not pipe:
            lines.append(line)
            continue
        names = shlex.split(printf)[2:]
        failed = [name for name in names if f"{posixpath.normpath(name)}.o" not in objects]
        removed += failed[:1] if has_given_up else failed
        if kept := [name for name in names if name not in removed]:
            lines.append(f"printf '%s\\0' {shlex.join(kept)}{pipe}{nvcc}")
    return "\n".join([STAND_IN_MARK, *lines]), removed


def loose_drafts(
    project: ProjectFiles, towards: str | None, is_stand_in: bool
) -> Iterator[RecipeDraft]:
    """Yield a build of all sources and, if several folders have CUDA programs, one of one folder.

    That folder is the one of the file `towards`, or else the one with the most programs. If the
    project has a build of its own (`is_stand_in`), only a small program is built as a whole.
    """
    units = [each for each in project.units if each.name not in project.vendored]
    kernels = [each for each in units if each.name.endswith(".cu")]
    # Kernels in other files than .cu take flags that only `sources_draft` gives.
    if not units or (not kernels and any(each.has_kernels for each in project.code.values())):
        return
    unsuited = _unsuited_to_nvcc(project)
    kernels_suit = unsuited.isdisjoint(each.name for each in kernels)
    is_small_program = len(units) <= _MOST_UNITS and any(e.defines("main") for e in units)
    if kernels_suit and (is_small_program or not is_stand_in):
        yield _loose_draft(project, units, "loose sources")
    programs = (each for each in kernels if each.defines("main") and each.name not in unsuited)
    folders = [posixpath.dirname(each.name) for each in programs]
    if len(set(folders)) > 1:
        near = posixpath.dirname(towards) if towards else None
        folder = max(folders, key=lambda each: (each == near, folders.count(each)))
        units = [each for each in units if posixpath.dirname(each.name) == folder]
        yield _loose_draft(
            project, units, f"the loose sources in {folder or 'the top folder'} alone"
        )


def _loose_draft(project: ProjectFiles, units: Sequence[Code], title: str) -> RecipeDraft:
    mains = [each for each in units if each.defines("main")]
    chosen = sorted(mains, key=lambda each: not each.name.endswith(".cu"))[:_MOST_PROGRAMS]
    programs = {_output_name(project, each, ""): each for each in mains if each in chosen}
    draft = _linking_draft("loose", title, project, units, programs, [])
    if len(chosen) < len(mains):
        draft.notes.append(f"This builds {len(chosen)} of {len(mains)} programs, to save time.")
    runnable = [name for name, main in programs.items() if not main.wants_arguments]
    if not runnable:  # the step is then written as a comment, for the user to add the arguments
        draft.steps += run_step(list(map(as_command, programs)), mains)
        return draft
    draft.steps += run_step(list(map(as_command, runnable)), [])
    if rest := [name for name in programs if name not in runnable]:
        draft.notes.append(f"These seem to want arguments, and are not run: {', '.join(rest)}.")
    return draft


def mex_draft(project: ProjectFiles) -> RecipeDraft:
    entries = [each for each in project.units if each.defines("mexFunction")]
    outputs = {_output_name(project, each, ".mex"): each for each in entries}
    flags = ["-Xcompiler -fPIC -DMATLAB_MEX_FILE $(mkoctfile -p INCFLAGS)"]
    includes = {path for path, _ in project.foreign_includes(project.with_includes(entries))}
    flags += ["-I/tmp"] if "matrix.h" in includes else []
    title = "a mex, with GNU Octave for MATLAB"
    draft = _linking_draft("mex", title, project, project.units, outputs, flags)
    draft.packages.append("octave-dev")
    if "matrix.h" in includes:  # Octave declares in mex.h what MATLAB has in matrix.h
        shim = "echo '#include <mex.h>' > /tmp/matrix.h"
        draft.steps[0] = DraftStep("build", [shim, *draft.steps[0].commands], draft.steps[0].why)
    for header in sorted(includes.intersection(_MATLAB_ONLY_HEADERS)):
        draft.notes.append(
            f"Only MATLAB has `{header}`, so Octave cannot build this. Put an installation under "
            "`mounts`, as the manual's page on MATLAB shows."
        )
    functions = [Path(name).stem for name in outputs]
    folders = dict.fromkeys(posixpath.dirname(name) for name in outputs)
    paths = "".join(f" --path {shlex.quote(f'{WORK}/{each}')}" for each in folders if each)
    octave = f"octave-cli --norc --no-history{paths}"
    quoted = (json.dumps(name, ensure_ascii=False) for name in functions)
    checks = (f"assert(exist({name}) == 3); which({name})" for name in quoted)  # 3: a mex file
    loads = [f"{octave} --eval {shlex.quote(check)}" for check in checks]
    draft.steps.append(DraftStep("load", loads, "Loads it without calling it, which takes no GPU."))
    # As a test, run the first script that calls one of the functions and does not compile it.
    for script in project.named(r"(?i).*(test|check|demo|example).*\.m"):
        text = re.sub(r"(?m)%.*", "", project.read(script))
        words = set(re.findall(r"\w+", text))
        is_script = not re.match(r"\s*(function|classdef)\b", text)
        compiles = words.intersection(("mex", "mexcuda", "nvcc"))
        if is_script and words.intersection(functions) and not compiles:
            draft.steps.append(DraftStep("test", [f"{octave} {as_path(script)}"], gpu=True))
            break
    return draft


def _output_name(project: ProjectFiles, main: Code, suffix: str) -> str:
    """Name a program after its source: `a`, or `a.cu.out` if there is an a.cpp or a folder a."""
    stem = posixpath.splitext(main.name)[0]
    twins = [each for each in project.units if posixpath.splitext(each.name)[0] == stem]
    clashes = len(twins) > 1 or any(name.startswith(f"{stem}/") for name in project.modes)
    return f"{main.name}.out" if clashes and not suffix else stem + suffix


def _linking_draft(
    kind: str,
    title: str,
    project: ProjectFiles,
    units: Sequence[Code],
    outputs: dict[str, Code],
    flags: Sequence[str],
) -> RecipeDraft:
    """Draft a step that links each output from its source and the units with no entry point."""
    entries = list(outputs.values())
    helpers = [c for c in units if not (c.defines("main") or c.defines("mexFunction"))]
    code = project.with_includes([*entries, *helpers])
    rdc = ["-rdc=true"] if needs_device_link(project, [*entries, *helpers]) else []
    words = ["nvcc", f"-arch={ALL_ARCHITECTURES}", *rdc, *flags]
    words += [*_language_flags(project, code), *_include_flags(project, code)]
    libraries = library_flags(project, code)
    words += [flag for flag in libraries if not flag.startswith("-l")]
    nvcc, common = " ".join(words), " ".join(as_path(each.name) for each in helpers)
    commands = []
    if helpers and len(entries) != 1:  # from an archive, each program links only what it needs
        commands.append(f"{nvcc} -lib {common} -o /tmp/common.a")
        common = "/tmp/common.a"
    for output, entry in outputs.items():
        link = [nvcc, ("-shared" if kind == "mex" else ""), as_path(entry.name), common]
        link += [flag for flag in libraries if flag.startswith("-l")]
        commands.append(" ".join(filter(None, [*link, "-o", as_path(output)])))
    why = "Device code calls across files or starts kernels, which takes -rdc." if rdc else ""
    return RecipeDraft(kind, title, code, steps=[DraftStep("build", commands, why)])


def _include_flags(project: ProjectFiles, code: Sequence[Code]) -> list[str]:
    needs_angles: dict[str, bool] = {}  # for each folder, whether an #include <...> leads there
    for each in code:
        for path in each.includes:
            _, folder = project.find_include(each.name, path) or (None, None)
            if folder:
                is_angled = f"<{path}>" in each.text and not SYSTEM_HEADER.fullmatch(path)
                needs_angles[folder] = needs_angles.get(folder, False) or is_angled
    # A folder with a header such as time.h must not get -I, or it would shadow the system's.
    shadowing = {posixpath.dirname(each) or "." for each in project.named(SYSTEM_HEADER.pattern)}
    flags = []
    for folder, is_angled in sorted(needs_angles.items()):
        safe_flag = "-Xcompiler -idirafter," if is_angled else "-Xcompiler -iquote,"
        flags.append((safe_flag if folder in shadowing else "-I") + shlex.quote(folder))
    return flags


def given_value(project: ProjectFiles, macro: str) -> str | None:
    """Return the first number or word that a build file or the README gives this macro."""
    names = [*project.named(_BUILD_FILES), *project.named(_OTHER_INSTRUCTIONS)]
    text = "\n".join(map(project.script, names))
    for variable, word in re.findall(rf"(?:[-/]D|\b){macro}=(?:\$[({{]?(\w+)|([\w.+-]+))", text):
        # For -DMACRO=$(SIZE), look for `SIZE = 8` or CMake's `set(SIZE 8)`.
        setting = re.search(rf"(?:\b{variable} *[:?]?= *|\( *{variable} +)\"?([\w.+-]+)", text)
        if value := word or (setting and setting[1]):
            return str(value)
    return None


def _language_flags(project: ProjectFiles, code: Sequence[Code]) -> list[str]:
    includes = {path for each in code for path in each.includes}
    text = "\n".join(each.bare for each in code)
    build = "\n".join(map(project.script, project.named(_BUILD_FILES)))
    wanted: dict[str, object] = {
        "-std=c++20": includes & _CPP20_HEADERS or _SETS_CPP20.search(build),
        "--extended-lambda": re.search(r"\[[^\[\]]*\]\s*(__host__\s+)?__device__", text),
        "-Xcompiler -fopenmp": "omp.h" in includes or re.search(r"#\s*pragma\s+omp\b", text),
    }
    for macro in open_macros(code):  # define those that turn CUDA on, if a build file names them
        turns_cuda_on = is_cuda_switch(macro.name) or macro.brings_kernels
        wanted[f"-D{macro.name}"] = turns_cuda_on and re.search(rf"\bD?{macro.name}\b", build)
    return [flag for flag, is_wanted in wanted.items() if is_wanted]
