"""CMake projects."""

import itertools
import posixpath
import re
import shlex
from collections.abc import Iterator

from cudabox.model.versions import series, version_order
from cudabox.project.device_link import needs_device_link
from cudabox.project.draft import (
    ALL_ARCHITECTURES,
    MAY_SKIP_CUDA,
    DraftStep,
    RecipeDraft,
    is_cuda_switch,
    run_step,
)
from cudabox.project.files import ProjectFiles

CMAKE_FILES = r"CMakeLists\.txt|(?!cmake_install|CTestTestfile).*\.cmake"
_DEFAULT_SYSTEMS_CMAKE = (3, 25, 1)
_ENABLES = "(project|enable_language|find_package)"
_OFF = ("OFF", "FALSE", "NO", "0")
_TESTS = ("add_test", "gtest_discover_tests", "gtest_add_tests", "catch_discover_tests")


def _commands(script: str) -> Iterator[tuple[str, list[str]]]:
    for name, arguments in re.findall(r'(?m)^\s*(\w+)\s*\(((?:"[^"]*"|[^()"])*)', script):
        yield name.lower(), [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', arguments)]


def _switches(script: str) -> dict[str, bool]:
    """Return each option, and whether it is on by default or may be."""
    found = {}
    for name, words in _commands(script):
        if name in ("option", "cmake_dependent_option") and words:
            found[words[0]] = bool(words[2:]) and words[2].upper() not in _OFF
        elif name == "set" and words[2:4] == ["CACHE", "BOOL"]:
            found[words[0]] = words[1].upper() not in _OFF
    return found


def _choices_of_cuda(script: str) -> dict[str, str]:
    """Return the cached texts, such as a back end's name, that the build compares with `cuda`."""
    texts = {
        w[0] for name, w in _commands(script) if name == "set" and w[2:4] == ["CACHE", "STRING"]
    }
    compared = re.findall(r'(\w+)\}?"?\s+STREQUAL\s+"?((?i:cuda))\b"?\s*\)', script)
    return {name: value for name, value in compared if name in texts}


def cmake_options(project: ProjectFiles, draft: RecipeDraft) -> list[str]:
    """Return the options that turn the CUDA build on."""
    script = "\n".join(map(project.script, draft.scripts))
    choices = [f"-D{name}={value}" for name, value in _choices_of_cuda(script).items()]
    off = (name for name, is_on in _switches(script).items() if is_cuda_switch(name) and not is_on)
    return [*choices, *(f"-D{name}=ON" for name in off)]


def _without_what_is_off(script: str) -> str:
    """Return the script less the branches of options that stay off."""
    off = {name for name, is_on in _switches(script).items() if not (is_on or is_cuda_switch(name))}
    kept, is_dead = [], list[bool]()
    for line in script.splitlines():
        found = re.match(r"(?i)\s*(if|elseif|else|endif)\s*\(\s*(?:\$\{)?(\w*)(.*)", line)
        if found and found[1].lower() != "if":
            is_dead = is_dead[:-1]
        if found and found[1].lower() != "endif":
            is_off = found[2] in off and " OR " not in found[3]
            is_dead.append(is_off and found[1].lower() != "else")
        kept += [] if any(is_dead) else [line]
    return "\n".join(kept)


def cmake_draft(project: ProjectFiles, draft: RecipeDraft) -> None:
    script = "\n".join(map(project.script, draft.scripts))
    used = {name for name, _ in _commands(script)}
    _choose_cmake(project, draft)
    # A build folder that is already there remembers another machine's paths and compilers.
    names = itertools.chain(["build"], (f"build-{n}" for n in itertools.count(2)))
    build = next(n for n in names if posixpath.join(draft.directory, n) not in project.modes)
    words = ["cmake", "-S", ".", "-B", build]
    if not re.search(r"CUDA_ARCH|-gencode|-arch\b|--gpu-arch|--generate-code", script):
        words.append(f"-DCMAKE_CUDA_ARCHITECTURES={ALL_ARCHITECTURES}")
    if not re.search(r"SEPARABLE|-rdc|relocatable", script) and needs_device_link(
        project, draft.code
    ):
        words.append("-DCMAKE_CUDA_SEPARABLE_COMPILATION=ON")
    words += cmake_options(project, draft)
    has_switch = _choices_of_cuda(script) or any(map(is_cuda_switch, _switches(script)))
    # An indented command is most likely under an `if`.
    if not has_switch and not re.search(rf"(?im)^{_ENABLES}\s*\([^)]*\bCUDA", script):
        draft.notes.append(MAY_SKIP_CUDA)
    live = _without_what_is_off(script)
    downloads = bool(re.search(r"\b(GIT_REPOSITORY|URL\s+\"?https?:|CPMAddPackage)", live))
    if downloads:
        draft.packages += ["git", "ca-certificates"]
    draft.steps += [
        DraftStep("configure", [" ".join(words)], network=downloads),
        DraftStep(
            "build",
            [f"cmake --build {build} --parallel $JOBS"],
            network=downloads and "externalproject_add" in used,
        ),
    ]
    if used.intersection(_TESTS) and re.search(r"(?i)enable_testing|include\s*\(\s*CTest", script):
        ctest = f"ctest --test-dir {build} --output-on-failure --no-tests=error"
        draft.steps.append(DraftStep("test", [ctest], gpu=True))
    elif "OUTPUT_NAME" not in script:
        programs = list(_programs(project, draft.directory, "", ""))
        runs = [shlex.quote(f"{build}/{each}") for each in programs]
        if re.search("RUNTIME_OUTPUT_DIRECTORY|EXECUTABLE_OUTPUT_PATH", script):
            find = '"$(find /work -type f -executable -name {} -print -quit)"'
            runs = [find.format(posixpath.basename(each)) for each in programs]
        draft.steps += run_step(runs, [each for each in draft.code if each.defines("main")])


def _choose_cmake(project: ProjectFiles, draft: RecipeDraft) -> None:
    top = project.script(posixpath.join(draft.directory, "CMakeLists.txt"))
    least = re.search(r"(?i)cmake_minimum_required\s*\(\s*VERSION\s+(\d+(?:\.\d+)*)", top)
    if least and version_order(least[1]) > _DEFAULT_SYSTEMS_CMAKE:
        draft.tools.append(f"cmake={series(least[1])}")
    else:
        draft.packages.append("cmake")


def _programs(project: ProjectFiles, top: str, below: str, title: str) -> Iterator[str]:
    """Yield the programs that are built whatever the options."""
    name, depth = posixpath.join(top, below, "CMakeLists.txt"), 0
    for command, words in _commands(project.script(name)) if name in project.names else ():
        depth += command in ("if", "function", "macro", "foreach")
        depth -= command in ("endif", "endfunction", "endmacro", "endforeach")
        first = words[0].replace("${PROJECT_NAME}", title) if words else ""
        is_left_out = {"EXCLUDE_FROM_ALL", "IMPORTED", "ALIAS"}.intersection(words)
        if depth or is_left_out or not re.fullmatch(r"\w[\w./ +-]*", first) or ".." in first:
            continue
        if command == "project":
            title = first
        elif command in ("add_executable", "cuda_add_executable"):
            yield posixpath.join(below, first)
        elif command == "add_subdirectory" and not words[1:]:
            yield from _programs(project, top, posixpath.join(below, first), title)
