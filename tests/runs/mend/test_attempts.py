"""Tries with real build tools. Each compiler's call is counted from a note that it leaves."""

import json
import re
from contextlib import ExitStack
from pathlib import Path

import pytest
from support import SHARED_CACHE

from cudabox.commands.sessions import open_recipe
from cudabox.context.cancellation import Stop
from cudabox.context.progress import Observer
from cudabox.mend.trials import Trials
from cudabox.runner.plan.request import Request, accept

MAKEFILE = """\
app: a.o b.o c.o main.o
\t$(CXX) -o $@ $^ $(LDLIBS)
"""
CMAKE_LISTS = """\
cmake_minimum_required(VERSION 3.18)
project(app CXX)
add_executable(app a.cpp b.cpp c.cpp main.cpp)
"""
MESON_BUILD = "project('app', 'cpp')\nexecutable('app', 'a.cpp', 'b.cpp', 'c.cpp', 'main.cpp')\n"
TOOLS = ["cmake=3", "meson", "ninja", "python", "pip", "setuptools", "wheel"]
BUILDS = {
    "make": ["make"],
    "cmake": ["mkdir build && cd build && cmake .. && make"],
    "cmake in two steps": ["cmake -B build", "cmake --build build"],
    "cmake and ninja": ["cmake -G Ninja -B build", "cmake --build build -j1"],
    "ninja": ["cmake -G Ninja -B build && ninja -j1 -C build"],
    "meson": ["meson setup build", "meson compile -j1 -C build"],
}


def source(name, body="return 0;"):
    return f'#pragma message("compiled " "{name}")\nint {name}() {{ {body} }}\n'


class Search:
    """Tries the project's files as they are now."""

    def __init__(self, project, stack):
        self.project, self.stack, self.trials = project, stack, None
        self.flags = {"cache": SHARED_CACHE, "engine": project.variables["CUDABOX_ENGINE"]}
        for name in ("a", "b", "c", "main"):
            project.write(f"{name}.cpp", source(name))
        project.write("Makefile", MAKEFILE)

    def attempt(self, *steps, **keys):
        steps = [each if isinstance(each, dict) else {"run": each} for each in steps]
        named = [{"name": f"step{number}", **each} for number, each in enumerate(steps)]
        path = self.project.recipe(json.dumps({"matrix": {"cuda": "12.9"}, "steps": named, **keys}))
        request = Request(path, flags=self.flags | {"gpus": "none"})
        if self.trials is None:
            self.session, first = self.stack.enter_context(open_recipe(request, Observer(), Stop()))
            self.trials = Trials(self.session, first, "test")
        self.work = self.session.workload(accept(request))
        return self.trials.attempt(self.work)


@pytest.fixture
def search(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    with ExitStack() as stack:
        yield Search(project, stack)


def log_of(trial):
    ran = (step for step in trial.record.steps if step.log and not step.cached)
    return "".join(Path(step.log).read_text() for step in ran)


def compiled(trial):
    return sorted(re.findall(r"#pragma message: compiled (\w+)", log_of(trial)))


@pytest.mark.parametrize("build", BUILDS)
def test_a_try_shows_every_error_and_the_next_compiles_only_what_changed(search, build):
    project, keys = search.project, {} if build == "make" else {"tools": TOOLS}
    project.write("CMakeLists.txt", CMAKE_LISTS)
    project.write("meson.build", MESON_BUILD)
    project.write("a.cpp", source("a", "return first;"))
    project.write("c.cpp", source("c", "return second;"))
    first = search.attempt(*BUILDS[build], **keys)
    assert (first.record.status, compiled(first)) == ("failed", ["a", "b", "c", "main"])

    # libresolv is in every system, and no compiler links it unasked.
    project.write("a.cpp", source("a"))
    project.write("c.cpp", 'extern "C" int ns_get16(int);\n' + source("c", "return ns_get16(0);"))
    second = search.attempt(*BUILDS[build], **keys)
    assert (second.record.diagnosis.phase, compiled(second)) == ("link", ["a", "c"])

    keys["env"] = {"LDFLAGS": "-Wl,--no-as-needed -lresolv", "LDLIBS": "-lresolv"}
    third = search.attempt(*BUILDS[build], **keys)
    assert (third.record.status, compiled(third), third.needs_proof) == ("passed", [], True)

    proof = search.trials.prove(search.work, third)
    assert (proof.record.status, compiled(proof)) == ("passed", ["a", "b", "c", "main"])
    assert not proof.needs_proof


def test_a_flag_that_make_ignores_starts_clean(search):
    search.project.write("b.cpp", "#ifdef WITH_B\n" + source("b") + "#endif\n")
    search.project.write("main.cpp", "int b();\n" + source("main", "return b();"))
    assert search.attempt("make").record.status == "failed"
    trial = search.attempt("make", env={"CXXFLAGS": "-DWITH_B"})
    assert (trial.record.status, compiled(trial)) == ("passed", ["a", "b", "c", "main"])


def test_a_further_package_keeps_the_objects_and_another_toolkit_does_not(search):
    search.project.write("a.cpp", "#include <zlib.h>\n" + source("a"))
    search.attempt("make")
    trial = search.attempt("make", packages=["zlib1g-dev"])
    assert (trial.record.status, compiled(trial)) == ("passed", ["a"])
    assert search.attempt("make").record.status == "failed"
    assert compiled(search.attempt("make", matrix={"cuda": "12.4"})) == ["b", "c", "main"]


def test_a_changed_header_reaches_files_whose_makefile_does_not_know_of_it(search):
    project = search.project
    project.write("inner.h", "int twice() { return 0; }\n")
    project.write("outer.h", '#include "inner.h"\n')
    for name in "ab":
        project.write(f"{name}.cpp", '#include "outer.h"\n' + source(name))
    assert "multiple definition" in log_of(search.attempt("make"))
    project.write("inner.h", "inline int twice() { return 0; }\n")
    trial = search.attempt("make")
    assert (trial.record.status, compiled(trial)) == ("passed", ["a", "b"])


def test_an_old_object_never_stands_in_for_a_compile_that_failed(search):
    assert search.attempt("make").record.status == "passed"
    search.project.write("a.cpp", source("a", "return unknown;"))
    for _ in range(2):
        trial = search.attempt("make")
        assert (trial.record.status, compiled(trial)) == ("failed", ["a"])


def test_a_script_that_cannot_run_twice_in_one_folder_runs_from_clean(search):
    script = "ln -s Makefile link\nmake"
    search.project.write("a.cpp", source("a", "return unknown;"))
    search.attempt(script)
    search.project.write("a.cpp", source("a"))
    trial = search.attempt(script)
    assert (trial.record.status, compiled(trial)) == ("passed", ["a", "b", "c", "main"])


def test_a_pass_that_only_keeping_going_gave_fails_its_proof(search):
    search.project.write("a.cpp", source("a", "return unknown;"))
    trial = search.attempt("make &>/dev/null || test -e b.o")
    assert trial.record.status == "passed"
    assert search.trials.prove(search.work, trial).record.status == "failed"


def test_a_failed_proof_makes_the_next_try_start_clean(search):
    search.project.write("a.cpp", source("a", "return unknown;"))
    search.project.write("b.cpp", source("b", "register int n = 0; return n;"))
    search.attempt("make", env={"CXXFLAGS": "-std=c++14 -pedantic-errors"})
    search.project.write("a.cpp", source("a"))
    newer = {"CXXFLAGS": "-std=c++17 -pedantic-errors"}
    trial = search.attempt("make", env=newer)
    assert trial.record.status == "passed"
    assert search.trials.prove(search.work, trial).record.status == "failed"
    assert search.attempt("make", env=newer).record.status == "failed"


def test_tries_leave_nothing_in_the_step_cache_and_share_unchanged_steps(search):
    search.project.write("a.cpp", source("a", "return unknown;"))
    search.attempt("date >generated", "make")
    again = search.attempt("date >generated", "make")
    assert [step.cached for step in again.record.steps] == [True, False]
    assert compiled(again) == ["a"]
    plain = search.project.run()
    assert plain.cached() == [False, False]
    assert "compiled b" not in plain.log()  # a plain run stops at its first error


def test_cuda_that_an_earlier_try_compiled_still_counts(on_each_engine, search):
    search.project.write("k.cu", "__global__ void k() {}\n")
    search.project.write("Makefile", "all: k.o a.o\nk.o: k.cu\n\tnvcc -c k.cu\n")
    search.project.write("a.cpp", source("a", "return unknown;"))
    step = {"run": "make", "check": {"compiles-cuda": True}}
    search.attempt(step)
    search.project.write("a.cpp", source("a"))
    trial = search.attempt(step)
    assert (trial.record.status, trial.record.compiled_cuda) == ("passed", True)
    assert "nvcc" not in log_of(trial)


@pytest.mark.thorough
def test_cargo_keeps_going(search):
    search.project.write("Cargo.toml", '[workspace]\nmembers = ["one", "two"]\n')
    for name in ("one", "two"):
        search.project.write(f"{name}/Cargo.toml", f'[package]\nname = "{name}"\nversion = "1.0.0"')
        search.project.write(f"{name}/src/lib.rs", f"pub fn f() {{ no_{name}() }}")
    log = log_of(search.attempt("cargo build -j1", tools=["rust"]))
    assert "no_one" in log
    assert "no_two" in log


@pytest.mark.thorough
def test_an_extension_of_pytorch_keeps_going_and_continues(search):
    setup = """
        from setuptools import setup
        from torch.utils.cpp_extension import BuildExtension, CppExtension

        extension = CppExtension("demo", ["a.cpp", "b.cpp", "c.cpp"])
        setup(name="demo", ext_modules=[extension], cmdclass={"build_ext": BuildExtension})
    """
    search.project.write("setup.py", setup)
    search.project.write("a.cpp", source("a", "return unknown;"))
    install = "pip install --verbose --no-build-isolation --no-deps ."
    keys = {"pip": ["torch==2.10.0", "ninja", "numpy"], "env": {"MAX_JOBS": "1"}}
    assert set(compiled(search.attempt(install, **keys))) == {"a", "b", "c"}
    search.project.write("a.cpp", source("a"))
    trial = search.attempt(install, **keys)
    assert (trial.record.status, compiled(trial)) == ("passed", ["a"])
