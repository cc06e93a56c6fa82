"""Reports that a build only seems to confirm, to refute or to have mended."""

import shlex
import subprocess

import pytest

MACHINE = "Cuda compilation tools, release 12.9, V12.9.86\ngcc (Debian 12.2.0-14) 12.2.0\n"
BUG = "int f(int n) {\n  return n + offset;\n}\n"
OPTIONAL_BUG = f"#ifdef FAST\n{BUG}#endif\n"
UNDECLARED = "a.cpp:2:14: error: 'offset' was not declared in this scope"
QUOTED = f"{UNDECLARED}\n    2 |   return n + offset;\n      |              ^~~~~~"
NO_INT = "uint32_t f();\n"
NO_TYPE = "a.cpp:1:1: error: 'uint32_t' does not name a type"
MAKE = "all:\n\tg++ $(CXXFLAGS) -c $(wildcard *.cpp)\n"
BY_RULE = "%.o: %.cpp\n\t@g++ $(CXXFLAGS) -c $< -o $@\n"


def write(project, files):
    for name, text in files.items():
        project.write(f"source/{name}", text)


def commit(project, files):
    write(project, files)
    git = ["git", "-C", project.folder / "source", "-c", "user.name=a", "-c", "user.email=a@b"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Edit"]):
        subprocess.run([*git, *words], check=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()


def repro(project, report, *options, files=None, source="source"):
    write(project, files or {})
    project.write("report.txt", f"{report}\n{MACHINE}")
    return project.cudabox("repro", "report.txt", "--source", source, "--json", *options).json


def thorough(*values, id):
    return pytest.param(*values, id=id, marks=pytest.mark.thorough)


@pytest.mark.parametrize(
    ("report", "files"),
    [
        pytest.param(
            f"$ make\ng++ -DFAST -c a.cpp\n{UNDECLARED}", {"a.cpp": OPTIONAL_BUG}, id="flag"
        ),
        thorough(f"$ source env.sh\n$ make\n{UNDECLARED}", {"a.cpp": OPTIONAL_BUG}, id="not-run"),
        thorough(f"$ make\n{UNDECLARED}", {"b.cpp": ""}, id="no-such-file"),
        thorough(f"{UNDECLARED}; did you mean 'offsetof'?", {"a.cpp": OPTIONAL_BUG}, id="hint"),
        thorough(
            UNDECLARED,
            {"a.cpp": '#include "a.h"\nUSE\n', "a.h": "#define USE\n#define FAST_USE offset\n"},
            id="name-from-a-macro",
        ),
        thorough(
            f"$ make\ncore/{UNDECLARED}",
            {"Makefile": f"all: core/a.o b/a.o\n{BY_RULE}", "core/a.cpp": "", "b/a.cpp": BUG},
            id="namesake",
        ),
        thorough(
            '$ make\na.cu(2): error: identifier "offset" is undefined',
            {"Makefile": "all:\n\tno-such-tool\n\tnvcc -Doffset=1 -c a.cu\n", "a.cu": BUG},
            id="defined-by-the-build",
        ),
    ],
)
def test_a_look_alike_decides_nothing(project, report, files):
    assert repro(project, report, files={"Makefile": MAKE} | files)["reproduced"] is None


@pytest.mark.thorough
def test_what_the_build_prints_is_not_the_programs_error(project):
    files = {"Makefile": "all:\n\t@echo Error: odd\n\tg++ a.cpp\n", "a.cpp": "int main() {}"}
    assert repro(project, "$ make\n$ ./a.out\nError: odd", files=files)["reproduced"] is False


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("error", "files"),
    [
        (UNDECLARED, {"Makefile": "all:\n\t@echo Building without a.cpp\n", "a.cpp": BUG}),
        (UNDECLARED, {"Makefile": "a.o:\n\tg++ -c a.cpp\n", "a.cpp": BUG, "a.o": ""}),
        (UNDECLARED, {"Makefile": "all:\n\tg++ -c a.cpp || true\n", "a.cpp": BUG}),
        (
            UNDECLARED.replace("a.cpp", "a.h"),
            {"Makefile": "all:\n\tg++ -c a.cpp\n", "a.h": "int offset;"}
            | dict.fromkeys(["a.cpp", "b.cpp"], '#include "a.h"'),
        ),
        ("tool.cpp:(.text+0x5): undefined reference to `f()'", {"Makefile": MAKE, "a.cpp": ""}),
    ],
    ids=["only-named", "old-object", "swallowed", "one-includer", "not-linked"],
)
def test_a_pass_that_left_the_failure_out_decides_nothing(project, error, files):
    assert repro(project, error, "--command", "make", files=files)["reproduced"] is None


@pytest.mark.thorough
def test_only_a_commit_that_is_seen_to_mend_it_is_named(project):
    commit(project, {"Makefile": MAKE, "a.cpp": BUG})
    commit(project, {"a.cpp": BUG.replace("n +", "1 +")})
    write(project, {"a.cpp": "#include <absent/sdk.h>\n"})
    found = repro(project, f"$ make\n{QUOTED}")
    assert (found["reproduced"], found["mended_by"]) == (True, None)
    assert "Update your copy" not in found["reply"]
    commit(project, {"a.cpp": "int f();\n"})
    found = repro(project, f"$ make\n{QUOTED}")
    assert (found["mended_by"], "source no longer has this" in found["reply"]) == (None, True)


def test_the_reply_names_the_commit_and_no_filter_runs_to_get_it(project, tmp_path):
    """Git LFS is such a filter, and asks the server that the source names."""
    settings = tmp_path / "gitconfig"
    settings.write_text(f'[filter "lfs"]\nsmudge = touch {tmp_path}/asked && cat\n')
    project.variables["GIT_CONFIG_GLOBAL"] = str(settings)
    commit(project, {"Makefile": MAKE, "a.cpp": BUG, ".gitattributes": "*.cpp filter=lfs"})
    mending = commit(project, {"a.cpp": "int f();\n"})
    found = repro(project, f"$ make\n{QUOTED}")
    assert f"Update your copy: the commit {mending} (`Edit`) has mended it." in found["reply"]
    assert not (tmp_path / "asked").exists()


NINJA = "rule cc\n  command = g++ -c $in\nbuild 0.o: cc first.cpp\nbuild a.o: cc a.cpp\n"


@pytest.mark.thorough
@pytest.mark.parametrize("command", ["make -j1", "ninja -j1"])
def test_the_saved_recipe_shows_the_error_and_has_no_useless_edit(project, command):
    makefile = "all: first.o a.o\n%.o: %.cpp\n\tg++ -c $<\n"  # no variable reaches this compiler
    files = {"Makefile": makefile, "build.ninja": NINJA, "a.cpp": BUG}
    found = repro(project, UNDECLARED, "--command", command, files=files | {"first.cpp": NO_INT})
    assert "offset" in project.cudabox(*shlex.split(found["rerun"])[1:], "--json").log()
    assert not any("to get past other errors" in each for each in found["differences"])


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("build", "step"),
    [
        ({"Makefile": f"all: first.o a.o\n{BY_RULE}"}, "reported-file"),
        ({"Makefile": f"all: CXXFLAGS = -O1\nall: a.o\n{BY_RULE}"}, "build"),
        (
            {"meson.build": "project('p', 'cpp')\nlibrary('p', 'first.cpp', 'a.cpp')"},
            "reported-file",
        ),
    ],
    ids=["make", "flags-of-the-goal", "meson"],
)
def test_the_reported_file_is_compiled_first(project, build, step):
    tool = "The Meson build system\n" if "meson.build" in build else ""
    files = build | {"a.cpp": NO_INT, "first.cpp": "int first;"}
    found = repro(project, tool + NO_TYPE, "--fix", files=files)
    assert found["tried"][0]["cell"]["failed_step"] == step
    assert "+#include <cstdint>" in found["patch"]["text"]


@pytest.mark.thorough
@pytest.mark.parametrize("setuptools", ["setuptools<70", "setuptools"])
def test_a_script_may_install_the_package(project, setuptools):
    setup = (
        "from setuptools import setup, Extension\n"
        "setup(name='e', install_requires=['absent'], ext_modules=[Extension('e', ['a.cpp'])])"
    )
    script = "set -e\npython setup.py build develop\npython setup.py install\n"
    files = {"setup.py": setup, "make.sh": script, "a.cpp": NO_INT}
    files["pyproject.toml"] = f"[build-system]\nrequires = ['{setuptools}']"
    found = repro(project, f"$ sh make.sh\n{NO_TYPE}", "--fix", files=files)
    assert found["patch"]["next_error"] is None


@pytest.mark.thorough
def test_a_patch_is_given_where_only_the_link_fails_and_applies_from_the_top(project):
    files = {"lib/a.cpp": NO_INT, "lib/b.cpp": "int g(); int main() { return g(); }"}
    commit(project, files | {"lib/Makefile": "all:\n\t@g++ a.cpp b.cpp\n"})
    found = repro(project, f"$ make\n{NO_TYPE}", "--fix", source="source/lib")
    assert "undefined reference" in found["patch"]["next_error"]
    assert "`git apply --directory=lib fix.patch`" in found["reply"]
    command = ["git", "apply", "--directory=lib", project.folder / found["patch"]["file"]]
    subprocess.run(command, cwd=project.folder / "source", check=True)


def test_the_same_known_error_in_another_file_is_not_the_reported_one(project):
    sound = f"#include <cstdint>\n{NO_INT}"
    files = {"Makefile": f"all: b.o\n{BY_RULE}", "a.cpp": sound, "b.cpp": NO_INT}
    found = repro(project, f"$ make\n{NO_TYPE}", "--fix", files=files)
    assert (found["reproduced"], found["patch"]) == (None, None)
    found = repro(project, NO_TYPE, "--command", "make", files=files)
    assert found["reproduced"] is None
    assert "in another file here" in found["reason"]


@pytest.mark.thorough
def test_the_build_goes_on_past_that_other_file(project):
    many = "".join(f"uint32_t f{number}();\n" for number in range(60))
    files = {"Makefile": f"all: b.o a.o\n{BY_RULE}", "a.cpp": NO_INT, "b.cpp": many}
    found = repro(project, f"$ make\n{NO_TYPE}", files=files)
    assert (found["reproduced"], found["tried"][-1]["error"][:8]) == (True, "a.cpp:1:")


@pytest.mark.parametrize(
    ("command", "files"),
    [
        pytest.param(f'make; echo "{UNDECLARED}"; false', {}, id="echo"),
        thorough("make && cat old.log && false", {"old.log": UNDECLARED}, id="cat"),
        thorough("sh show.sh", {"show.sh": f'echo "{UNDECLARED}"; false'}, id="script"),
    ],
)
def test_a_command_that_only_prints_the_error_reproduces_nothing(project, command, files):
    files = files | {"Makefile": MAKE, "a.cpp": "int offset;"}
    found = repro(project, f"$ {command}\n{UNDECLARED}", files=files)
    assert found["reproduced"] is None
    assert "may only print the error" in found["tried"][0]["why"]


@pytest.mark.thorough
def test_a_header_that_c_includes_gets_the_c_header(project):
    files = {"Makefile": MAKE, "a.h": f"// caf\xe9\n{NO_INT}"}
    files |= dict.fromkeys(["a.cpp", "example.c"], '#include "a.h"\n')
    write(project, files)
    (project.folder / "source/a.h").write_bytes(files["a.h"].encode("latin-1"))
    found = repro(project, f"$ make\n{NO_TYPE.replace('a.cpp', 'a.h')}", "--fix")
    assert "+#include <stdint.h>" in found["patch"]["text"]
    assert "Ask a maintainer for the patch" in found["reply"]  # it is not UTF-8


@pytest.mark.thorough
def test_a_guessed_build_does_not_speak_for_a_command_that_stopped_short(project):
    write(project, {"Makefile": "all:\n\tnvcc -c a.cu\n", "a.cu": "__global__ void k() {}\n"})
    project.write("report.txt", 'CUDA 9.1\n$ make absent\na.cu(1): error: expected a ";"')
    options = ["--source", "source", "--set", "cuda=12.9", "--json"]
    reason = project.cudabox("repro", "report.txt", *options).json["reason"]
    assert "the step `command` fails with another error" in reason
    assert "in a build that is only a guess, the failure does not appear" in reason


def test_the_command_that_cudabox_writes_for_a_loose_file_is_no_suspect(project):
    error = 'a.cu(2): error: identifier "offset" is undefined'
    assert repro(project, error, files={"a.cu": BUG, "app.sln": ""})["reproduced"] is True


def test_a_build_that_misses_nvcc_on_a_sound_machine_is_itself_at_fault(project):
    files = {"Makefile": "all:\n\t$(CUDA_HOEM)/bin/nvcc -c a.cu\n", "a.cu": ""}
    found = repro(project, "$ make\nmake: /bin/nvcc: No such file or directory", files=files)
    assert (found["reproduced"], found["supposed"]) == (True, None)
    assert found["diagnosis"]["kind"] == "project"
    assert "the build's own files" in found["reply"]
    assert "Install the CUDA toolkit" not in found["reply"]


@pytest.mark.parametrize(
    ("objects", "verdict"), [({"old.o": "x"}, None), thorough({}, False, id="none")]
)
def test_a_link_error_may_come_of_objects_in_the_source(project, objects, verdict):
    report = "$ make\n/usr/bin/ld: a.o: in function `main':\na.cpp:(.text+0x5): "
    report += "undefined reference to `helper()'"
    code = "void helper() {}\nint main() { helper(); }\n"
    files = {"Makefile": "app: a.cpp\n\tg++ a.cpp -o app\n", "a.cpp": code, **objects}
    assert repro(project, report, files=files)["reproduced"] is verdict
