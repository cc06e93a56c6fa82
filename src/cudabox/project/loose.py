"""Projects that nvcc builds with no build files: loose sources, and mex functions."""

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

_HEADERS_OF_CPP20 = {"bit", "compare", "concepts", "numbers", "ranges", "span"}
_SETS_CPP20 = re.compile(r"(?i)(c|gnu)\+\+2[0a3]\b|(cxx|cuda)_(standard\s+|std_)2[03]\b")
_BUILD_FILES = r"(?i).*makefile.*|CMakeLists\.txt|setup\.py|.*\.(ac|am|build|cmake|lua|mk|sh)"
_OTHER_INSTRUCTIONS = r"(?i)readme.*|.*\.(bat|vcxproj|slurm|sbatch|pbs)"
_ONLY_MATLABS = ("gpu/mxGPUArray.h", "mex.hpp", "mexAdapter.hpp", "mat.h")
_MOST_UNITS = 40
# A collection of exercises may have hundreds, and a first recipe should take minutes.
_MOST_PROGRAMS = 12
_MOST_SOURCES = 60
_PYTORCHS_FLAGS = (
    "--expt-relaxed-constexpr -std=c++20 $(python -c 'import sysconfig, torch.utils.cpp_extension "
    'as e; print(*("-I" + p for p in [sysconfig.get_path("include"), *e.include_paths()]))\')'
)
# With these, a file is for another system, or is a part of another program's build.
_NOT_FOR_NVCC_ALONE = re.compile(
    r"(?i)(windows|conio|tchar|atl\w+|afx\w+|d3d\w+|dxgi\w*|mex)\.h|(torch|ATen|THC?|tensorflow)/"
)


def cuda_sources(project: ProjectFiles) -> list[Code]:
    """Return the files with kernels, or else the host code that uses the toolkit."""

    def has_kernels(code: Code) -> bool:
        return code.name.endswith(".cu") or any(
            e.has_kernels for e in project.with_includes([code])
        )

    def uses_toolkit(code: Code) -> bool:
        includes = project.foreign_includes(project.with_includes([code]))
        return any(cuda_index().header(path) for path, _ in includes)

    units = [each for each in project.units if each.name not in project.vendored]
    kinds = (
        (each for each in units if each.name.endswith(".cu")),
        filter(has_kernels, units),
        filter(uses_toolkit, units),
        filter(has_kernels, project.code.values()),  # headers, or other people's code
    )
    return next(filter(None, map(list, kinds)), [])


def _suits_nvcc(project: ProjectFiles, unit: Code) -> bool:
    includes = project.foreign_includes(project.with_includes([unit]))
    return not any(is_certain and _NOT_FOR_NVCC_ALONE.match(path) for path, is_certain in includes)


def sources_draft(
    project: ProjectFiles, sources: Sequence[Code], its_build: str | None
) -> RecipeDraft:
    """Compile each of these files by itself, and do nothing else."""
    suitable = [each for each in sources if _suits_nvcc(project, each)] or sources
    chosen = suitable[:_MOST_SOURCES]
    draft = RecipeDraft("sources", "the CUDA sources alone", project.with_includes(chosen))
    # Unrelated folders may each have a header of the same name, so each has its own flags.
    groups: dict[tuple[str, bool], list[Code]] = {}
    for each in chosen:
        top = each.name.partition("/")[0] if "/" in each.name else ""
        groups.setdefault((top, each.name.endswith(".cu")), []).append(each)
    alike: dict[str, list[str]] = {}
    for (_, is_cu), units in groups.items():
        code = project.with_includes(units)
        flags = [] if is_cu else ["-x cu"]
        flags += [*_language_flags(project, code), *_include_flags(project, code)]
        flags += [flag for flag in library_flags(project, code) if not flag.startswith("-l")]
        if any(re.match("torch/|ATen/", path) for path, _ in project.foreign_includes(code)):
            add_pytorch(project, draft)
            flags.append(_PYTORCHS_FLAGS)
        alike.setdefault(" ".join(["nvcc", *flags]), []).extend(as_path(e.name) for e in units)
    # xargs goes on after a file has failed, and fails in the end. -dc allows calls across files.
    commands = [
        f"printf '%s\\0' {' '.join(names)} | xargs -0 -P $JOBS -I{{}} "
        f"{nvcc} -arch=sm_{ONE_ARCHITECTURE} -dc {{}} -o {{}}.o"
        for nvcc, names in alike.items()
    ]
    if commands[1:]:  # a step ends at a line that fails, and the later files are to be tried too
        commands = [*(f"{each} || failed=1" for each in commands), 'test -z "${failed:-}"']
    draft.steps.append(DraftStep("build", commands))
    draft.notes.append(
        "This only compiles the files that it names, each by itself. It links and runs nothing"
        + (f", and does not test {its_build}." if its_build else ".")
    )
    if left_out := [each.name for each in sources if each not in suitable]:
        why = "need Windows, MATLAB or a Python framework"
        draft.notes.append(f"These {why}, and are left out: {listed(left_out)}.")
    return draft


def compiling_only(command: str, made: Collection[str], log: str) -> tuple[str, list[str]]:
    """Cut a command of `sources_draft` down by the files that it tried and has not `made`.

    Returns the new command, and the files that it leaves out.
    """
    # xargs gives up if nvcc exits with 255, as after an error of ptxas. Of the files without an
    # object, only a line's first is then known to have been tried.
    most = 1 if re.search(r"xargs: .*(status 255|by signal)", log) else None
    lines, left_out = [], []
    for line in (each for each in command.splitlines() if not each.startswith("#")):
        printing, pipe, nvcc = line.partition(" | xargs ")
        names = shlex.split(printing)[2:] if pipe else []
        left_out += [each for each in names if f"{posixpath.normpath(each)}.o" not in made][:most]
        if not pipe:
            lines.append(line)
        elif kept := [each for each in names if each not in left_out]:
            lines.append(f"printf '%s\\0' {shlex.join(kept)}{pipe}{nvcc}")
    return "\n".join([STAND_IN_MARK, *lines]), left_out


def loose_drafts(
    project: ProjectFiles, towards: str | None, is_stand_in: bool
) -> Iterator[RecipeDraft]:
    """Yield a build of all the sources, and one of a folder if several have CUDA programs.

    As a stand-in for a build that the project has, the first is only for a small program.
    """
    units = [each for each in project.units if each.name not in project.vendored]
    kernels = [each for each in units if each.name.endswith(".cu")]
    # Kernels in other files than .cu take flags that only `sources_draft` gives.
    if not units or (not kernels and any(each.has_kernels for each in project.code.values())):
        return
    kernels_suit = all(_suits_nvcc(project, each) for each in kernels)
    is_small_program = len(units) <= _MOST_UNITS and any(e.defines("main") for e in units)
    if kernels_suit and (is_small_program or not is_stand_in):
        yield _loose_draft(project, units, "loose sources")
    programs = (each for each in kernels if each.defines("main") and _suits_nvcc(project, each))
    folders = [posixpath.dirname(each.name) for each in programs]
    if len(set(folders)) > 1:
        near = posixpath.dirname(towards) if towards else None
        folder = max(folders, key=lambda each: (each == near, folders.count(each)))
        own = [each for each in units if posixpath.dirname(each.name) == folder]
        yield _loose_draft(project, own, f"the loose sources in {folder or 'the top folder'} alone")


def _loose_draft(project: ProjectFiles, units: Sequence[Code], found: str) -> RecipeDraft:
    mains = [each for each in units if each.defines("main")]
    chosen = sorted(mains, key=lambda each: not each.name.endswith(".cu"))[:_MOST_PROGRAMS]
    programs = {_output(project, each, ""): each for each in mains if each in chosen}
    draft = _draft("loose", found, project, units, programs, [])
    if len(chosen) < len(mains):
        draft.notes.append(f"This builds {len(chosen)} of {len(mains)} programs, to save time.")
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
    shim = ["echo '#include <mex.h>' > /tmp/matrix.h"]  # Octave's mex.h has it all
    flags += ["-I/tmp"] if "matrix.h" in includes else []
    found = "a mex, with GNU Octave for MATLAB"
    draft = _draft("mex", found, project, project.units, outputs, flags)
    draft.packages.append("octave-dev")
    if "matrix.h" in includes:
        draft.steps[0] = DraftStep("build", [*shim, *draft.steps[0].commands], draft.steps[0].why)
    for header in sorted(includes.intersection(_ONLY_MATLABS)):
        draft.notes.append(
            f"Only MATLAB has `{header}`, so Octave cannot build this. Put an installation under "
            "`mounts`, as the manual's page on MATLAB shows."
        )
    octave, names = "octave-cli --norc --no-history", [Path(name).stem for name in outputs]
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


def _load(mex: str) -> str:
    name = json.dumps(Path(mex).stem, ensure_ascii=False)
    return f"assert(exist({name}) == 3); which({name})"


def _output(project: ProjectFiles, main: Code, suffix: str) -> str:
    stem = posixpath.splitext(main.name)[0]
    twins = [each for each in project.units if posixpath.splitext(each.name)[0] == stem]
    is_taken = twins[1:] or any(name.startswith(f"{stem}/") for name in project.modes)
    return f"{main.name}.out" if is_taken and not suffix else stem + suffix


def _draft(
    kind: str,
    found: str,
    project: ProjectFiles,
    units: Sequence[Code],
    outputs: dict[str, Code],
    flags: Sequence[str],
) -> RecipeDraft:
    entries = list(outputs.values())
    helpers = [c for c in units if not (c.defines("main") or c.defines("mexFunction"))]
    code = project.with_includes([*entries, *helpers])
    rdc = ["-rdc=true"] if needs_device_link(project, [*entries, *helpers]) else []
    words = ["nvcc", f"-arch={ALL_ARCHITECTURES}", *rdc, *flags]
    words += [*_language_flags(project, code), *_include_flags(project, code)]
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
    why = "Device code calls across files or starts kernels, which takes -rdc." if rdc else ""
    return RecipeDraft(kind, found, code, steps=[DraftStep("build", commands, why)])


def _include_flags(project: ProjectFiles, code: Sequence[Code]) -> list[str]:
    needs_angles: dict[str, bool] = {}  # for each folder, whether an include in <> leads there
    for each in code:
        for path in each.includes:
            if (place := project.find_include(each.name, path)) and (folder := place[1]):
                is_angled = f"<{path}>" in each.text and not SYSTEM_HEADER.fullmatch(path)
                needs_angles[folder] = needs_angles.get(folder, False) or is_angled
    # Under -I, a project's time.h would take the place of the system's in every other header.
    hiding = {posixpath.dirname(each) or "." for each in project.named(SYSTEM_HEADER.pattern)}
    flags = []
    for folder, is_angled in sorted(needs_angles.items()):
        late = "-Xcompiler -idirafter," if is_angled else "-Xcompiler -iquote,"
        flags.append((late if folder in hiding else "-I") + shlex.quote(folder))
    return flags


def given_value(project: ProjectFiles, macro: str) -> str | None:
    """Return the first number or word that a build file or the README gives this macro."""
    names = [*project.named(_BUILD_FILES), *project.named(_OTHER_INSTRUCTIONS)]
    text = "\n".join(map(project.script, names))
    for variable, word in re.findall(rf"(?:[-/]D|\b){macro}=(?:\$[({{]?(\w+)|([\w.+-]+))", text):
        # As make, the shell or CMake sets it.
        setting = re.search(rf"(?:\b{variable} *[:?]?= *|\( *{variable} +)\"?([\w.+-]+)", text)
        if value := word or (setting and setting[1]):
            return str(value)
    return None


def _language_flags(project: ProjectFiles, code: Sequence[Code]) -> list[str]:
    includes = {path for each in code for path in each.includes}
    text = "\n".join(each.bare for each in code)
    build = "\n".join(map(project.script, project.named(_BUILD_FILES)))
    wanted: dict[str, object] = {
        "-std=c++20": includes & _HEADERS_OF_CPP20 or _SETS_CPP20.search(build),
        "--extended-lambda": re.search(r"\[[^\[\]]*\]\s*(__host__\s+)?__device__", text),
        "-Xcompiler -fopenmp": "omp.h" in includes or re.search(r"#\s*pragma\s+omp\b", text),
    }
    for macro in open_macros(code):
        turns_cuda_on = is_cuda_switch(macro.name) or macro.brings_kernels
        wanted[f"-D{macro.name}"] = turns_cuda_on and re.search(rf"\bD?{macro.name}\b", build)
    return [flag for flag, is_wanted in wanted.items() if is_wanted]
