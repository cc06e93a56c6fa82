"""`cudabox repro`, from captures made in other sandboxes and from pasted text."""

import shlex
import subprocess

import pytest
from round_trips import Trip, capture

STRAY = "mkdir ~/bin; ln -s $CUDA_HOME/bin/nvcc ~/bin; PATH=~/bin:$PATH"

# Each with the edit that mends its source: the file, the old text and the new.
TRIPS = {
    "toolkit": (Trip("arch-removed-sm70"), ("build.sh", "70", "80")),
    "old-toolkit": (Trip("ptx-newer-than-ptxas"), ("noop.ptx", ".version 8.7", ".version 8.0")),
    "compiler": (Trip("gcc-too-new"), ("build.sh", "nvcc $NVCCFLAGS -c", "g++ -E -x c++")),
    "component": (Trip("nvtx-header-moved"), ("main.cpp", "<nvToolsExt", "<nvtx3/nvToolsExt")),
    "link": (Trip("cannot-find-lcuda"), ("build.sh", "lib64", "lib64/stubs")),
    "load": (Trip("libcudart-not-found"), ("build.sh", "-lcudart", "-lcudart_static")),
    "second-toolkit": (Trip("older-cudart-loaded"), ("build.sh", "enable-new", "disable-new")),
    "compile-flags": (
        Trip("arch-too-new-sm100", {"NVCCFLAGS": "-fopenmp"}),
        ("build.sh", "-gencode arch=compute_100,code=sm_100 $NVCCFLAGS", "-E"),
    ),
    "link-flags": (
        Trip("libcudart-not-found", {"LDFLAGS": "-Wl,-rpath,$CUDA_HOME/lib64 -lnone"}),
        ("build.sh", "$LDFLAGS -lcudart", "-lcudart_static"),
    ),
    "stray-nvcc": (
        Trip("arch-too-new-sm100", keys={"cuda": "12.9"}, before=STRAY),
        ("build.sh", "nvcc -gencode", "$CUDA_HOME/bin/nvcc -E -gencode"),
    ),
}


@pytest.fixture(autouse=True)
def without_ubuntu(project, server):
    """The results must not depend on what a public registry serves."""
    server.otherwise = [404]
    project.variables["CUDABOX_REGISTRY_MIRROR"] = server.url


def repro(project, *arguments, report="report.txt"):
    return project.cudabox("repro", report, "--json", *arguments)


def rerun(project, done):
    return project.cudabox(*shlex.split(done.json["rerun"])[1:], "--json")


@pytest.mark.parametrize(("trip", "edit"), TRIPS.values(), ids=TRIPS)
def test_round_trip(project, trip, edit):
    capture(project, trip)
    done = repro(project, "--source", "source")
    assert (done.code, done.json["reproduced"], done.json["differences"]) == (0, True, [])
    name, old, new = edit
    file = project.folder / "source" / name
    file.write_text(file.read_text().replace(old, new))
    done = repro(project, "--source", "source")
    assert (done.code, done.json["reproduced"]) == (1, False)
    assert [each["outcome"] for each in done.json["tried"]] == ["passed"]


def test_a_toolkit_that_the_loader_knows(project):
    trip = Trip("libcudart-not-found", keys={"setup": "image"}, run="./app && ls it-broke")
    capture(project, trip)
    done = repro(project, "--source", "source")
    assert (done.json["reproduced"], done.json["tried"][0]["cell"]["toolchain"]["setup"]) == (
        True,
        "image",
    )
    assert "it-broke" in rerun(project, done).log()


MAIN = "#include <cuda.h>\nint main() { return cuInit(0); }\n"
LINK_REPORT = """\
    It does not link

    $ g++ -I/opt/cuda-12.4/include /home/me/app/main.cpp -L/opt/cuda-12.4/lib64 -lcudart
    main.cpp:(.text+0xa): undefined reference to `cuInit'

    | NVIDIA-SMI 570.86     Driver Version: 570.86     CUDA Version: 12.8     |
    Cuda compilation tools, release 12.4, V12.4.131
    I am on Debian 12.
    """


def test_pasted_text_from_standard_input_to_a_reply(project):
    project.write("main.cpp", MAIN)
    with project.write(".cudabox/report.txt", LINK_REPORT).open() as report:
        arguments = ["repro", "-", "--source", ".", "--write", "new/cell.yaml", "--reply", "r.md"]
        done = project.finish(project.start(*arguments, stdin=report))
    assert done.code == 0, done.stderr
    reply = (project.folder / "r.md").read_text()
    assert done.stdout.endswith(reply)
    assert reply.startswith("**Reproduced**")
    assert all(each in reply for each in ("-lcuda", "driver 570.86", "so not the compiler"))
    assert str(project.folder) not in reply
    assert "cuInit" in project.run("--allow", "path", recipe="new/cell.yaml").log()


def test_a_recipes_open_axes_are_tried_and_its_known_failure_is_named(project):
    project.write("main.cpp", MAIN)
    project.write("report.txt", "With CUDA 12.4:\n/usr/bin/ld: cannot find -lcuda")
    project.recipe("""
        matrix: {cuda: 12.9, libraries: {stubs: -L$CUDA_HOME/lib64/stubs, plain: -L/usr/lib}}
        steps:
          - {name: compile, sees: [], run: g++ -I$CUDA_HOME/include -c main.cpp}
          - {name: link, run: g++ main.o $LIBRARIES -lcuda}
          - {run: ./a.out, gpu: true}
        known-failures: [{when: {libraries: plain}, step: link, reason: no stubs}]
        """)
    done = project.cudabox("repro", "report.txt", "--recipe", "recipe.yaml")
    assert done.code == 0
    assert "libraries=stubs: no GPU" in done.stdout
    assert all(each in done.stdout for each in ("known   no stubs", "assumed that the recipe's"))
    built = repro(project, "--recipe", "recipe.yaml", "--cell", "libraries=stubs")
    assert (built.code, built.json["reproduced"]) == (1, False)


def test_what_the_sandbox_lacks_is_supplied_and_another_failure_is_shown(project):
    project.write("main.cpp", f"#include <nvtx3/nvToolsExt.h>\n{MAIN}")
    project.write(
        "build.sh", "g++ -I$CUDA_HOME/include main.cpp -lcuda && echo 'a: error: b' && false"
    )
    project.write("report.txt", 'CUDA 12.9\nmain.cu(2): error: expected a ";"')
    done = repro(project, "--source", ".")
    assert (done.code, done.json["reproduced"]) == (1, None)
    assert [(e["outcome"], e["error"]) for e in done.json["tried"]] == [
        ("different", "a: error: b")
    ]
    assert "a: error: b" in done.json["reply"]


@pytest.mark.parametrize(
    ("said", "command", "reason"),
    [
        ("It is slow.", "true", "no error"),
        ("CUDA driver version is insufficient", "./needs-driver", "GPU"),
        ("ValueError: the sum is wrong", "./needs-driver", "GPU"),
        ("ValueError: the sum is wrong", "sleep 600", "out of time"),
    ],
)
def test_what_cannot_be_told(project, said, command, reason):
    project.write("needs-driver", "echo CUDA driver version is insufficient; false").chmod(0o755)
    project.write("report.txt", f"CUDA 12.9\n{said}")
    timeout = ["--timeout", "0.2s"] * ("sleep" in command)
    done = repro(project, "--source", ".", "--command", command, *timeout)
    assert (done.code, done.json["reproduced"]) == (1, None)
    assert reason in done.json["reason"]


def test_our_own_fault_is_no_verdict(project, tmp_path):
    project.use_own_cache(tmp_path / "empty")
    project.write("main.cpp", MAIN)
    project.write("report.txt", LINK_REPORT)
    done = repro(project, "--source", ".", "--offline")
    assert (done.code, done.json["reproduced"], bool(done.json["error"])) == (3, None, True)
    read = repro(project, "--dry-run", "--offline")
    assert (read.code, read.json["environment"]["cuda"]) == (0, "12.4")


def test_a_dry_run_lists_what_cannot_be_had(project):
    project.write(
        "report.txt", "$ make; touch ran\nCUDA 7.5 and gcc 4.9 on OS X 10.11, driver 352.39"
    )
    assert repro(project, "--dry-run", "--source", ".").code == 2  # as a run would
    project.write("Makefile", "all:")
    done = repro(project, "--dry-run", "--source", ".")
    assert (done.code, done.json["reproduced"], done.json["tried"]) == (0, None, [])
    assert [done.json["environment"][each] for each in ("cuda", "gcc", "os", "driver")] == [
        *("7.5", "4.9", "macOS 10.11", "352.39")
    ]
    listed = "\n".join(done.json["differences"])
    assert all(each in listed for each in ("7.5 cannot be had", "gcc 4.9", "macOS 10.11 cannot"))
    assert not (project.folder / ".cudabox").exists()


def test_a_reports_commands_and_text_stay_in_their_places(project, tmp_path):
    outside = tmp_path / "outside"
    project.variables["PRIVATE"] = "of-this-machine"
    error = "ValueError: ``` <img src=x> @everyone \x1b]0;title\x07\x9b31m"
    project.write("fail.sh", f"echo '{error}'; env; touch {outside}; false")
    project.write(
        "report.txt", f'CUDA 12.9\nexport CFLAGS="$PRIVATE`touch {outside}`"\n$ sh fail.sh\n{error}'
    )
    done = project.cudabox("repro", "report.txt", "--source", ".")
    assert done.code == 0
    assert not outside.exists()
    assert not {"\x1b", "\x9b", "\x07"} & set(done.stdout + done.stderr)
    assert "````text\n$ sh fail.sh\nValueError: ```" in done.stdout
    [log] = project.folder.glob(".cudabox/runs/*/logs/*")
    assert "CFLAGS=" in log.read_text()
    assert "of-this-machine" not in log.read_text()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["report.txt"], "--source"),
        (["missing.txt", "--dry-run"], "cannot read the report"),
        (["report.txt", "--source", "missing"], "not a folder"),
        (["report.txt", "--source", "."], "--command"),
        (["report.txt", "--source", ".", "--timeout", "soon"], "--timeout"),
        (["report.txt", "--source", ".", "--write", "report.txt"], "an input"),
    ],
)
def test_wrong_usage(project, arguments, said):
    project.write("report.txt", "CUDA 12.9")
    done = project.cudabox("repro", *arguments, "--json")
    assert (done.code, said in done.json["error"]) == (2, True)


def test_a_fix_is_verified_and_goes_into_the_reply(project):
    project.write("main.cpp", MAIN)
    project.write("build.sh", "g++ -I$CUDA_HOME/include main.cpp $LDFLAGS $LDLIBS")
    project.write("report.txt", "CUDA 12.9\nmain.o: undefined reference to `cuInit'")
    done = repro(project, "--source", ".", "--fix")
    assert (done.code, done.json["reproduced"]) == (0, True)
    assert "the reported error is gone, and every step passes" in done.json["reply"]
    assert "-lcuda" in done.json["reply"]
    assert done.json["reply"] in done.stderr
    assert project.run("--allow", "path", recipe=done.json["fix"]["written"]).statuses == ["passed"]


def test_a_program_that_is_only_run_is_built_first_and_may_exit_with_0(project):
    project.write("Makefile", "app:\n\techo 'echo ValueError: 3 is odd' > app; chmod +x app\n")
    project.write("report.txt", "CUDA 12.9\n$ ./app\nValueError: 3 is odd")
    done = repro(project, "--source", ".")
    assert (done.json["reproduced"], "exits with 0" in done.json["reason"]) == (True, True)
    assert any("taken from the source" in each for each in done.json["differences"])


def test_another_version_than_the_reporters_gives_no_verdict(project):
    project.write("source/main.cu", "int main() {}")
    project.write(
        "report.txt",
        """\
        With CUDA 10.2:
        $ nvcc main.cu
        main.cu(1): error: identifier "gone" is undefined
    """,
    )
    done = repro(project, "--source", "source")
    assert (done.code, done.json["reproduced"]) == (1, None)
    assert done.json["passed_over"] == [{"label": "CUDA 10.2", "why": "it cannot be had here"}]
    assert {each["why"] for each in done.json["tried"]} == {"the reported failure did not appear"}


def test_a_try_that_stops_short_of_the_failure_gives_no_verdict(project):
    project.write("source/main.cu", "#include <theirs/alone.h>\nint main() {}")
    project.write(
        "report.txt",
        """\
        With CUDA 12.9:
        $ nvcc main.cu
        main.cu:(.text+0x10): undefined reference to `cuInit'
    """,
    )
    done = repro(project, "--source", "source")
    assert (done.json["reproduced"], done.json["tried"][0]["conclusive"]) == (None, False)


def test_a_failure_that_no_toolkit_can_cause_is_not_retried_on_others(project):
    project.write("source/main.cu", "#include <theirs/alone.h>\nint main() {}")
    project.write("report.txt", "$ nvcc main.cu\nmain.o: undefined reference to `cuInit'")
    done = repro(project, "--source", "source")
    assert (done.json["reproduced"], len(done.json["tried"])) == (None, 1)
    assert "no toolkit changes" in done.json["passed_over"][0]["why"]


@pytest.mark.thorough
@pytest.mark.parametrize(
    "error", ["SyntaxError: Missing parentheses in call to 'print'", "Error compiling Cython file:"]
)
def test_an_error_in_python_source_leads_to_no_other_toolkit_nor_a_question_of_it(project, error):
    project.write("source/Makefile", f'all:\n\t@echo "{error}"; false\n')
    project.write("report.txt", "$ make\nmain.o: undefined reference to `cuInit'")
    found = repro(project, "--source", "source").json
    assert {each["error"] for each in found["tried"]} == {error}
    assert len({each["cell"]["toolchain"]["cuda"] for each in found["tried"]}) == 1
    assert (found["reproduced"], "nvcc --version" in found["reply"]) == (None, False)


def test_no_package_is_supplied_that_has_what_the_reporter_misses(project):
    project.write("source/main.c", "int main() {}")
    missing = "other.c:1:10: fatal error: zlib.h: No such file or directory"
    project.write("report.txt", f"CUDA 12.9\n$ gcc main.c -lz\n{missing}")
    [tried] = repro(project, "--source", "source").json["tried"]
    assert ("-lz" in tried["error"], tried["earlier"]) == (True, [])


CLOCK = "int main() {\n    cudaDeviceProp card;\n    return card.memoryClockRate / 1000;\n}\n"
CLOCK_REPORT = """\
    It does not compile on CUDA 13.0

    clock.cu(3): error: class "cudaDeviceProp" has no member "memoryClockRate"
        return card.memoryClockRate / 1000;
                    ^
    """


def test_an_earlier_error_is_got_past(project):
    project.write("source/clock.cu", CLOCK)
    project.write("source/first.c", "int broken = ;")
    makefile = "all: first.o clock.o\nclock.o:\n\tnvcc -arch=sm_53 -c clock.cu\n"
    project.write("source/Makefile", makefile)
    project.write("report.txt", CLOCK_REPORT)
    done = repro(project, "--source", "source")
    assert (done.code, done.json["reproduced"]) == (0, True)
    assert any("to get past other errors" in each for each in done.json["differences"])
    assert "memoryClockRate" in rerun(project, done).log()


def test_a_build_that_leaves_the_file_out_gives_no_verdict(project):
    project.write("source/clock.cu", "int main() {}")
    project.write("source/other.cu", "__global__ void k() {}")
    project.write("report.txt", CLOCK_REPORT)
    done = repro(project, "--source", "source", "--command", "nvcc -c other.cu")
    assert (done.json["reproduced"], "compiled clock.cu" in done.json["reason"]) == (None, True)
    done = repro(project, "--source", "source", "--command", "nvcc -c clock.cu")
    assert done.json["reproduced"] is False


def test_a_line_that_a_commit_took_out_is_reproduced_before_it(project):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org"]
    project.write("source/Makefile", "all:\n\tnvcc -c clock.cu\n")
    for text, subject in ((CLOCK, "Start"), ("int main() {}", "Drop the clock")):
        project.write("source/clock.cu", text)
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", subject]):
            subprocess.run([*git, *words], cwd=project.folder / "source", check=True)
    project.write("report.txt", CLOCK_REPORT)
    done = repro(project, "--source", "source", "--fix")
    assert (done.code, done.json["reproduced"], done.json["fix"]) == (0, True, None)
    assert [each["outcome"] for each in done.json["tried"]] == ["same", "passed", "passed"]
    assert done.json["reason"].startswith("before the commit")


def test_cmake_compiles_only_the_reported_file_and_code_that_is_left_out_proves_nothing(project):
    lists = "cmake_minimum_required(VERSION 3.18)\nproject(p CUDA C)\n"
    project.write("source/CMakeLists.txt", f"{lists}add_executable(p broken.c clock.cu)")
    project.write("source/broken.c", "int broken = ;")
    project.write("report.txt", CLOCK_REPORT)
    for text, expected in ((f"#ifdef TIMING\n{CLOCK}#endif", None), ("int main() {}", False)):
        project.write("source/clock.cu", text)
        done = repro(project, "--source", "source")
        assert done.json["reproduced"] is expected
        assert "the reported file compiles" in done.json["reason"]


@pytest.mark.parametrize(("system", "expected"), [("Debian 12", False), ("Windows 11", None)])
def test_a_pass_says_nothing_of_another_system(project, system, expected):
    project.write("source/main.cpp", "int main() {}")
    said = "$ g++ main.cpp\nmain.o: undefined reference to `cuInit'"
    project.write("report.txt", f"CUDA 12.9 on {system}\n{said}")
    assert repro(project, "--source", "source").json["reproduced"] is expected


def test_a_script_that_swallows_the_error_does_not_hide_it(project):
    project.write("source/main.cpp", MAIN)
    project.write("source/build.sh", "g++ -I$CUDA_HOME/include main.cpp\necho done\n")
    project.write("report.txt", "CUDA 12.9\n$ sh build.sh\nmain.o: undefined reference to `cuInit'")
    done = repro(project, "--source", "source")
    assert done.json["reproduced"] is True
    assert [each["conclusive"] for each in done.json["tried"]] == [False, True]


@pytest.mark.thorough
@pytest.mark.parametrize("typed", ["cmake .. && make", "cmake -B out 2>&1\n$ cmake --build out"])
def test_a_typed_cmake_build_compiles_the_reported_file_first_too(project, typed):
    lists = "cmake_minimum_required(VERSION 3.18)\nproject(p C)\nadd_library(p first.c a.c)"
    project.write("source/CMakeLists.txt", lists)
    project.write("source/first.c", "#error this takes an hour")
    project.write("source/a.c", "int a = gone;")
    error = "a.c:1:9: error: 'gone' undeclared here (not in a function)"
    project.write("report.txt", f"CUDA 12.9\n$ {typed}\n{error}")
    [tried] = repro(project, "--source", "source").json["tried"]
    assert (tried["outcome"], tried["earlier"]) == ("same", [])


def test_a_compiler_that_the_reporter_lacks_takes_one_build_and_gets_its_advice(project):
    project.write("source/Makefile", "all:\n\tg++ -c a.cpp\n")
    project.write("source/a.cpp", "int a;")
    project.write("report.txt", "$ make\ngcc: error trying to exec 'cc1plus': execvp: No such file")
    found = repro(project, "--source", "source").json
    assert (found["reproduced"], len(found["tried"])) == (None, 1)
    assert "Install that gcc with its g++" in found["reply"]
    assert "type nvcc gcc g++" in found["question"]


@pytest.mark.thorough
def test_errors_in_a_header_of_the_reported_file_need_no_going_on(project):
    project.write("source/clock.cu", f'{CLOCK}#include "more.h"\n')
    project.write("source/more.h", "int more = misspelt;\n")
    project.write("source/Makefile", "clock.o: clock.cu\n\tnvcc -arch=sm_53 -c clock.cu\n")
    project.write("report.txt", CLOCK_REPORT)
    found = repro(project, "--source", "source").json
    assert found["reproduced"] is True
    assert not any("goes on past" in each for each in found["differences"])
