"""A search sees each compile and link that fails, whatever the build does to hide it."""

import json

import pytest

SOURCES = {
    "k.cu": "__global__ void k() {}\n",
    "bad.cu": "int x = nope;\n",
    "bad.cpp": "int x = nope;\n",
    "tool.c": "int main() { return nope; }\n",
    "lost.c": "void lost(); int main() { lost(); }\n",
    "ok.c": "int main() {}\n",
}
# Each script, and the files that it fails in.
HOST_BUILDS = {
    "g++ -pipe -c bad.cpp": ["bad.cpp"],
    "env -i /usr/bin/gcc tool.c -o tool": ["tool.c"],
    "$(gcc -dumpmachine)-gcc -c tool.c": ["tool.c"],
    "gcc -c lost.c; gcc lost.o": ["lost.c"],
    "gcc -c lost.c -olater.o; ld later.o": ["lost.c"],
    "mkdir b; cp bad.cpp b; cd b; g++ -c bad.cpp; rm bad.cpp": ["bad.cpp"],
    "seq 1000 >made.c; gcc -c made.c": ["made.c"],
    "mkfifo never.h; timeout -s KILL 1 gcc -include never.h -c ok.c; rm never.h": ["ok.c"],
    "gcc -c lost.c; echo lost.o >objects; gcc @objects": ["lost.c"],
    "gcc -c lost.c; echo 'int v;' >version.c; gcc lost.o version.c": ["lost.c"],
    "g++ -Dnope=1 -c bad.cpp; g++ -c bad.cpp": ["bad.cpp"],
    "gcc -MM -include absent.h ok.c": ["ok.c"],
    "gcc -MM -include absent.h ok.c; gcc -c ok.c": [],
    "g++ -c bad.cpp || g++ -Dnope=1 -c bad.cpp": [],
    "echo 'void lost() {}' >found.c; gcc -c lost.c found.c; gcc lost.o || gcc lost.o found.o": [],
    "gcc -E nowhere.c tool.c; gcc tool.c -o /dev/null": [],
    "cd $(mktemp -d); echo nope >tool.c; gcc tool.c": [],
    "cp /bin/false clang-format; ./clang-format ok.c": [],
    "echo 'int main() { _exit(0); }' | gcc -include unistd.h -xc - -o ld.lld; ./ld.lld ok.c": [],
    "echo nope >t.c; gcc t.c": [],
    "seq 1000 >conftest.c; gcc -c conftest.c; rm conftest.c": [],
    "seq 1000 >/tmp/long.c; gcc -c /tmp/long.c": [],
    "cp lost.c conftest.c; gcc -c conftest.c; gcc conftest.o": [],
}
CUDA_BUILDS = {
    "nvcc -c k.cu; nvcc -arch=sm_35 -c bad.cu": ["bad.cu"],
    "nvcc -ptx k.cu -o one.txt; nvcc -ptx bad.cu -o two.txt": ["bad.cu"],
    "for a in 35 80; do nvcc -cubin -arch=sm_$a k.cu -o k$a.cubin; done": ["k.cu"],
    "nvcc -arch=sm_35 -c k.cu || nvcc -c k.cu": [],
}


def steps_of_a_search(project, scripts, cuda="13.2", **keys):
    """Return the records of these steps, from a `fix` that finds nothing to try after them."""
    for name, text in SOURCES.items():
        project.write(name, text)
    steps = [{"name": f"s{n}", "run": each} for n, each in enumerate([*scripts, "false"])]
    project.recipe(json.dumps({"matrix": {"cuda": cuda}, "steps": steps, **keys}))
    done = project.cudabox("fix", "recipe.yaml", "--json", "--keep-toolchain", "--tries=1")
    assert done.json["cell"]["steps"][-1]["status"] == "failed", done.stderr
    return done.json["cell"]["steps"][:-1]


def check(project, builds, **keys):
    hidden = [f"(set +e; {each}) >/dev/null 2>&1 || true; rm -f *.o" for each in builds]
    steps = steps_of_a_search(project, hidden, **keys)
    assert dict(zip(builds, (each["failed_sources"] for each in steps), strict=True)) == builds


def test_hidden_failures_of_gcc_and_nvcc(project):
    check(project, HOST_BUILDS | CUDA_BUILDS)


def test_each_engine_has_the_watcher(on_each_engine):
    check(on_each_engine, {"gcc -c ok.c; gcc -c tool.c": ["tool.c"]})


@pytest.mark.thorough
def test_hidden_failures_of_clang(project):
    builds = {"clang -c ok.c; clang++ -c bad.cpp": ["bad.cpp"], "clang lost.c": ["lost.c"]}
    check(project, builds, matrix={"cuda": "12.4", "clang": 19})


def test_sanitizers_pass_and_fail_as_they_do_unwatched(project):
    scripts = [
        """echo 'char *__asan_default_options() { return "detect_leaks=0"; }' >options.c; """
        "gcc -fsanitize=address ok.c options.c -o first; ./first",
        "gcc -fsanitize=address -shared -fPIC ok.c -o liba.so; "
        "gcc ok.c -Wl,--no-as-needed $PWD/liba.so -o late; ./late 2>log || true; "
        "grep 'does not come first' log",
    ]
    assert [each["status"] for each in steps_of_a_search(project, scripts)] == ["passed"] * 2


def test_a_step_that_lists_libraries_runs_again_unwatched(project):
    [step] = steps_of_a_search(project, ["gcc tool.c || ldd /bin/sh | awk '/cudabox/ {exit 1}'"])
    assert (step["status"], step["failed_sources"]) == ("passed", ["tool.c"])


def test_a_pass_that_was_not_watched_is_no_proof(project):
    builds = {"gcc -c tool.c": ["tool.c"]}
    check(project, builds)
    [cell] = project.run("--no-cache").cells.values()
    assert cell["steps"][0]["failed_sources"] == []
    check(project, builds)


def test_reading_a_response_file_loses_nothing_that_the_step_installed(project):
    install = "echo ok.c >inputs; gcc @inputs -o $PREFIX/tool"
    steps = steps_of_a_search(project, [install, "$PREFIX/tool"])
    assert [each["status"] for each in steps] == ["passed", "passed"]
