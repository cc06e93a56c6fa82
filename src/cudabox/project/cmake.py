"""For `cudabox init`: draft the configure, build and test steps of a CMake project.

`calls` are the parsed CMake commands, and `call.needs(option)` tells that one is inside an `if` on
that option. `script` is the build files' text. A `Switch` is an option that `init --try` may flip.
"""

import itertools
import posixpath
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from cudabox.model.versions import series, version_order
from cudabox.project.device_link import needs_device_link
from cudabox.project.draft import (
    ALL_ARCHITECTURES,
    DraftStep,
    RecipeDraft,
    Start,
    Switch,
    as_path,
    is_cuda_switch,
    run_step,
    unset_architectures,
)
from cudabox.project.files import ProjectFiles
from cudabox.project.pytorch import add_pytorch
from cudabox.project.readers.cmake import CMAKE_FILES, Call, calls_from, cmake_commands, options_of

_DEBIAN_CMAKE_VERSION = (3, 25, 1)  # in debian12, the default system
_TEST_COMMANDS = ("add_test", "gtest_discover_tests", "gtest_add_tests", "catch_discover_tests")
_FIND_PYTORCH = (
    "export CMAKE_PREFIX_PATH=$(python -c 'import torch; print(torch.utils.cmake_prefix_path)')"
)
_IMPORTS_PYTORCH = re.compile(r"(?s)execute_process (?!.*ERROR_QUIET).*\bimport torch\b")
_LINKED_BY_PYTORCH = ("cublas", "cufft", "curand", "nvrtc", "nvtx")
_BACK_END_VARIABLE = re.compile(r"(?i)back_?end|model|platform|device|runtime|accelerator")
# The argument of an `include`, such as ${CMAKE_SOURCE_DIR}/cmake/config.cmake.
_SETTINGS_FILE = r"(?i)(?:\$\{\w+_SOURCE_DIR\}/)?([\w/-]*(config|settings|options)[\w-]*\.cmake)"
# BUILD_EXAMPLES or FOO_TESTS, but not FOO_NO_TESTS.
_EXAMPLES_OPTION = re.compile(
    r"(?i)(?!(.*_)?(no|disable|skip|without)_).*(example|sample|demo|test|testing|benchmark)s?$"
)


def cmake_files(project: ProjectFiles, top: str) -> list[str]:
    """Return the files of the build that starts at `top`, or none if it is only a subdirectory."""
    directory = posixpath.dirname(top)
    has_parent = any(project.file_at(str(e), "CMakeLists.txt") for e in Path(directory).parents)
    if has_parent and not any(cmake_commands(project.read(top), "project|cmake_minimum_required")):
        return []
    return project.named(CMAKE_FILES, directory)


def _back_ends(calls: list[Call]) -> dict[str, str]:
    """Return the variables that select a back end with their value for CUDA, as {"GPU": "cuda"}."""
    assigned = {e.words[0] for e in calls if e.name == "set" and e.words and "CACHE" not in e.words}
    cached = {e.words[0] for e in calls if e.name == "set" and e.words[2:4] == ["CACHE", "STRING"]}
    text = "\n".join(" ".join(each.words) for each in calls)
    found = re.findall(r"(?m)(\w+)\}? (?:STREQUAL|PROPERTY STRINGS.*) ((?i:cuda))(?: |$)", text)
    # Some builds never compare the variable. They list their back ends in calls such as
    # `register(cuda a.cu)`, and demand a choice with `if(NOT DEFINED MODEL)`.
    if offered := re.search(r"(?m)^cuda\b(?= .*\.(cuh?|[ch](pp|xx)?)\b)", text):
        found += [(name, offered[0]) for name in re.findall(r"(?m)^NOT DEFINED (\w+)$", text)]
    return {
        name: value
        for name, value in found
        if name in cached or (_BACK_END_VARIABLE.search(name) and name not in assigned)
    }


def _options_for_cuda_source(calls: list[Call], off: list[str]) -> list[str]:
    """Return the fewest of the `off` options that must be on for some .cu file to be built."""
    cuda_calls = (call for call in calls if any(word.endswith(".cu") for word in call.words))
    guards = ([name for name in off if call.needs(name)] for call in cuda_calls)
    return min(guards, key=len, default=[])


def cmake_options(calls: list[Call], script: str) -> list[str]:
    """Return the -D options that turn the CUDA build on."""
    settings = [f"{name}={value}" for name, value in _back_ends(calls).items()]
    if settings:
        if "CMAKE_CUDA_COMPILER" in script:  # a build with many back ends may not search for nvcc
            settings.append("CMAKE_CUDA_COMPILER=nvcc")
        setters = r"set|option|foreach|list|string|macro|function|\w+_process"
        settings += unset_architectures(script, rf"(?i)\b({setters})\s*\([^$)]*\bNAME\b")
    off = [name for name, is_on in options_of(calls).items() if not is_on]
    wanted = [name for name in off if is_cuda_switch(name)]
    wanted += _options_for_cuda_source(calls, [name for name in off if name not in wanted])
    return [f"-D{each}" for each in (*settings, *(f"{name}=ON" for name in wanted))]


def _settings_with_cuda(project: ProjectFiles, calls: list[Call], top: str) -> Iterator[str]:
    """Yield the commands that turn CUDA on in a file such as config.cmake, which overrides -D."""
    for call in calls:
        if (path := call.enters) and (included := re.fullmatch(_SETTINGS_FILE, call.words[0])):
            off = re.findall(r"(?im)^set *\( *(\w+) +(?:OFF|FALSE|NO|0) *\)", project.script(path))
            place = posixpath.join(call.folder, included[1])
            source, target = (as_path(posixpath.relpath(e, top or ".")) for e in (path, place))
            if names := "|".join(filter(is_cuda_switch, off)):
                if source != target:  # the user is meant to copy an example there
                    yield f"cp {source} {target}"
                yield rf"sed -i -E 's/^(set *\( *({names}) +)\w+/\1ON/I' {target}"


def cmake_drafts(project: ProjectFiles, start: Start) -> Iterator[RecipeDraft]:
    calls = calls_from(project, start.top)
    plain = _draft(project, start.new_draft(), calls, [])
    yield plain
    # A library of templates may have all its kernels in its examples and tests.
    if flags := [e.word for e in plain.switches if _EXAMPLES_OPTION.match(e.name) and not e.is_on]:
        yield _draft(project, start.new_draft(", with its examples and tests"), calls, flags)


def _draft(
    project: ProjectFiles, draft: RecipeDraft, calls: list[Call], extra_flags: list[str]
) -> RecipeDraft:
    script = "\n".join(map(project.script, draft.scripts))
    _choose_cmake(project, draft)
    # Take a path that the project lacks: an old build folder remembers another machine's compilers.
    names = itertools.chain(["build"], (f"build-{n}" for n in itertools.count(2)))
    build = next(n for n in names if posixpath.join(draft.directory, n) not in project.modes)
    words = ["cmake", "-S", ".", "-B", build]
    if not re.search(r"CUDA_ARCH|-gencode|-arch\b|--gpu-arch|--generate-code", script):
        words.append(f"-DCMAKE_CUDA_ARCHITECTURES={ALL_ARCHITECTURES}")
    sets_rdc = re.search(r"SEPARABLE|-rdc|relocatable", script)
    if not sets_rdc and needs_device_link(project, draft.code):
        words.append("-DCMAKE_CUDA_SEPARABLE_COMPILATION=ON")
    flags = [*cmake_options(calls, script), *extra_flags]
    options = {name: on or f"-D{name}=ON" in flags for name, on in options_of(calls).items()}
    prepare = list(dict.fromkeys(_settings_with_cuda(project, calls, draft.directory)))
    configure = draft.takes_switches = " ".join([*words, *flags])
    for name, is_on in options.items():
        if not is_cuda_switch(name):
            places = frozenset(call.place for call in calls if call.needs(name))
            draft.switches.append(
                Switch(name, is_on, f"-D{name}={'OFF' if is_on else 'ON'}", places)
            )
    off = [name for name, is_on in options.items() if not is_on]
    active = [call for call in calls if not any(map(call.needs, off))]
    if any(call.name == "find_package" and call.words[:1] == ["Torch"] for call in active):
        add_pytorch(project, draft)
        draft.components += _LINKED_BY_PYTORCH
        prepare.insert(0, _FIND_PYTORCH)
    elif any(_IMPORTS_PYTORCH.match(" ".join([e.name, *e.words])) for e in active):
        add_pytorch(project, draft)
    if any("GIT_REPOSITORY" in call.words or call.name == "cpmaddpackage" for call in active):
        draft.packages += ["git", "ca-certificates"]
        draft.reasons |= dict.fromkeys(["git", "ca-certificates"], "the build may clone")
        draft.notes.append(
            "The build may download. If it does, give that step `network: fetch`. "
            "`cudabox init --try` finds out."
        )
    draft.steps.append(DraftStep("configure", [*prepare, configure]))
    draft.steps.append(DraftStep("build", [f"cmake --build {build} --parallel $JOBS"]))
    has_tests = any(call.name in _TEST_COMMANDS for call in active)
    if has_tests and re.search(r"(?i)enable_testing|include\s*\(\s*CTest", script):
        ctest = f"ctest --test-dir {build} --output-on-failure --no-tests=error"
        draft.steps.append(DraftStep("test", [ctest], gpu=True))
    elif "OUTPUT_NAME" not in script:  # with that property, the programs' names are unknown
        programs = list(_programs(calls, draft.directory))
        runs = [shlex.quote(f"{build}/{each}") for each in programs]
        if re.search("RUNTIME_OUTPUT_DIRECTORY|EXECUTABLE_OUTPUT_PATH", script):
            find = '"$(find /work -type f -executable -name {} -print -quit)"'
            runs = [find.format(shlex.quote(posixpath.basename(each))) for each in programs]
        draft.steps += run_step(runs, [each for each in draft.code if each.defines("main")])
    return draft


def _choose_cmake(project: ProjectFiles, draft: RecipeDraft) -> None:
    top = project.script(posixpath.join(draft.directory, "CMakeLists.txt"))
    minimum = re.search(r"(?i)cmake_minimum_required\s*\(\s*VERSION\s+(\d+(?:\.\d+)*)", top)
    if minimum and version_order(minimum[1]) > _DEBIAN_CMAKE_VERSION:
        draft.tools.append(f"cmake={series(minimum[1])}")
    else:
        draft.packages.append("cmake")


def _programs(calls: list[Call], top: str) -> Iterator[str]:
    """Yield the programs that are always built, as paths within the build folder."""
    project_name, skipped_folders = "", list[str]()
    for call in (each for each in calls if each.words and not each.blocks):
        name = call.words[0].replace("${PROJECT_NAME}", project_name)
        path = posixpath.relpath(posixpath.join(call.folder, name) or ".", top or ".")
        if call.name == "project":
            project_name = name
        elif call.name == "add_subdirectory" and len(call.words) > 1:
            skipped_folders.append(f"{path}/")  # it has EXCLUDE_FROM_ALL or another build folder
        elif call.name in ("add_executable", "cuda_add_executable"):
            is_built = {"EXCLUDE_FROM_ALL", "IMPORTED", "ALIAS"}.isdisjoint(call.words)
            is_literal = re.fullmatch(r"\w[\w./ +-]*", path)
            if is_built and is_literal and not path.startswith(tuple(skipped_folders)):
                yield path
