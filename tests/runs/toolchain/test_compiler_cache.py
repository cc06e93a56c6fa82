"""`compiler-cache: true` saves compiles, and changes no result."""

import hashlib
import json
import os
import random
import re
import subprocess

import pytest
from support import DOCKER_IF_THOROUGH, REPOSITORY

# A sandbox numbers its own processes, and a wrapper that serves a compile starts none.
TELL = """
tell() {
    local before=$(echo $BASHPID)
    "$@" || return
    local after=$(echo $BASHPID)
    if ((after - before == 2)); then echo "was served"; else echo "was compiled"; fi
}
"""
PROGRAM = """
    #include <cstdio>
    #include "config.h"
    __global__ void kernel(int *out) { *out = 1; }
    int main() {
    #ifndef __CUDA_ARCH__
        printf("value %d\\n", VALUE);
    #endif
    }
"""


def recipe(project, matrix, *steps, name="recipe.yaml", **keys):
    fields = {"source": "src", "compiler-cache": True, "matrix": {"cuda": "12.9"} | matrix}
    steps = [{"run": each} if isinstance(each, str) else each for each in steps]
    steps = [each | {"run": TELL + each["run"]} for each in steps]
    project.write(name, json.dumps(fields | {"steps": steps} | keys))


def last_lines(done):
    return [done.log(cell).splitlines()[-1] for cell in done.cells.values()]


def told(done):
    """For each cell, whether each `tell` of its last step was served or compiled."""
    assert set(done.statuses) == {"passed"}, [done.log(cell) for cell in done.cells.values()]
    return [" ".join(re.findall(r"(?m)^was (\w+)$", done.log(e))) for e in done.cells.values()]


@pytest.fixture
def sources(project):
    project.write("src/a.cu", PROGRAM)
    project.write("src/b.cpp", "int b() { return 1; }")
    project.write("src/config.h", f"#define VALUE 1 // {(project.folder / 'unique').read_text()}")


@DOCKER_IF_THOROUGH
def test_variants_of_a_link_compile_once(on_each_engine, sources):
    project = on_each_engine
    build = "tell $CUDA_HOME/bin/nvcc -c a.cu; tell g++ -c b.cpp; nvcc a.o b.o $LDFLAGS"
    recipe(project, {"ldflags": ["-lm", "-ldl"]}, build)
    done = project.run()
    assert told(done) == ["compiled compiled", "served served"]
    for cell in done.cells.values():
        [step] = cell["steps"]
        assert (step["compiled_cuda"], step["compiled_sources"]) == (True, ["a"])
    assert told(project.run("--set", "ldflags=-lrt")) == ["served served"]
    assert told(project.run("--cell", "ldflags=-lm", "--no-cache")) == ["compiled compiled"]


def test_toolkits_that_run_together_make_a_shared_object_once(project, sources):
    project.write("src/slow.cpp", "#include <regex>\nstd::regex pattern;")
    project.write("src/own.c", "#include <cuda.h>\nint version = CUDA_VERSION;")
    build = "tell g++ -I$CUDA_HOME/include -c slow.cpp; tell gcc -I$CUDA_HOME/include -c own.c"
    recipe(project, {"cuda": ["12.4", "12.9"]}, build)
    assert sorted(told(project.run("--jobs", "2"))) == ["compiled compiled", "served compiled"]


def test_it_is_private_to_the_recipe_and_off_for_repeat_and_metrics(project, sources):
    twice = "tell g++ -c b.cpp; tell g++ -c b.cpp"
    for name in ("recipe.yaml", "other.yaml"):
        recipe(project, {}, f"{twice} # {name}", name=name)
        assert told(project.run(recipe=name)) == ["compiled served"]
    assert told(project.run("--repeat", "2")) == ["compiled compiled"]
    recipe(project, {}, {"run": f"{twice}; echo took 1", "metrics": {"time": r"took (\d+)"}})
    assert told(project.run()) == ["compiled compiled"]


def test_a_fix_is_proved_without_it(project, sources):
    project.write("src/b.cpp", "#include <cuda.h>")
    recipe(project, {}, "test ! -e /opt/cudabox/compiled; g++ $CXXFLAGS -c b.cpp")
    assert project.cudabox("fix", "recipe.yaml", "--json", "--write", "fixed.yaml").json["fixes"]
    assert "compiler-cache: true" in (project.folder / "fixed.yaml").read_text()


def test_whatever_changes_the_object_is_in_the_key(project, sources):
    variants = {
        "plain": ":",
        "host-only": "echo '#define VALUE 2' > config.h",
        "by-variable": ": > config.h; export NVCC_APPEND_FLAGS=-DVALUE=3",
        "other-value": ": > config.h; export NVCC_APPEND_FLAGS=-DVALUE=4",
        "by-its-shell": ": > config.h; export NVCC_APPEND_FLAGS='-Xcompiler -DVALUE=$N' N=5",
        "other-in-shell": ": > config.h; export NVCC_APPEND_FLAGS='-Xcompiler -DVALUE=$N' N=6",
        "bad-flag": "export NVCC_APPEND_FLAGS=--no-such-flag",
        "hidden-header": "mkdir first; (cat /usr/include/stdio.h; echo '#error') > first/cstdio",
        "linked-nvcc": "mkdir bin; ln -s $CUDA_HOME/bin/nvcc bin; PATH=/work/bin:$PATH",
        "no-tmp": "export TMPDIR=/nowhere",
    }
    build = 'eval "$CHANGE"; nvcc -Ifirst -MD -MF a.d -c a.cu -o a.o; grep -q config.h a.d'
    variants = {name: text.replace("$N", "$$N") for name, text in variants.items()}
    recipe(project, {"change": variants}, f"{build}; nvcc a.o; ./a.out")
    done = project.run()
    assert done.statuses == ["passed"] * 6 + ["failed"] * 4
    assert last_lines(done)[:6] == [f"value {n}" for n in range(1, 7)]


def test_what_cannot_be_repeated_is_compiled_each_time(project):
    project.write("src/a.c", "int a;")
    for macro in ("DATE", "TIME", "TIMESTAMP"):
        project.write(f"src/{macro}.c", f"#define JOIN(a, b) a##b\nchar *a = JOIN(__, {macro}__);")
    project.write("src/newer.c", '#pragma GCC dependency "a.c"')
    project.write("src/native", "-march=native")
    project.write("src/bin/as", '#!/bin/sh\nexec /usr/bin/as "$@"').chmod(0o755)
    commands = [
        *(f"tell gcc -c {name}.c" for name in ("DATE", "TIME", "TIMESTAMP", "newer")),
        *(f"tell gcc -c a.c {each}" for each in ("-march=native", "@native", "-Bbin")),
        *(f"tell gcc -c a.c {each}" for each in ("--coverage", "-ftime-report", "-o /dev/null")),
        "tell gcc -c -x c - -o a.o < a.c",
        "DEPENDENCIES_OUTPUT=a.d tell gcc -c a.c",
        "PATH=/work/bin:$PATH tell gcc -c a.c",
        "(ulimit -v 4000000; tell gcc -c a.c)",
    ]
    recipe(project, {}, "\n".join(2 * commands))
    assert told(project.run()) == [" ".join(["compiled"] * 2 * len(commands))]


def test_a_damaged_entry_is_a_miss_and_a_failure_keeps_its_status(project, sources):
    script = """
        tell g++ -c b.cpp; mv b.o first.o
        for entry in /opt/cudabox/compiled/*/*; do
            printf damage | dd of=$entry bs=1 seek=$(($(stat -c %s $entry) - 300)) conv=notrunc
        done
        tell g++ -c b.cpp; cmp b.o first.o
        tell g++ -c b.cpp
        printf '#!/bin/sh\\nexit 7' > as; chmod +x as
        g++ -B. -pass-exit-codes -c b.cpp || test $? = 7
    """
    recipe(project, {}, script)
    assert told(project.run()) == ["compiled compiled served"]


def test_an_output_that_another_command_changes_is_not_stored(project):
    project.write("src/a.c", "".join(f"int f{n}(int a) {{ return a * {n}; }}" for n in range(3000)))
    # The compiler has written its dependency file before the assembler starts.
    script = """
        for spoil in 'rm a.d' 'echo other > a.d'; do
            gcc -MD -c a.c -DSPOIL=${#spoil} &
            until [ -s a.d ]; do :; done; eval "$spoil"; wait; rm -f a.d a.o
            gcc -MD -c a.c -DSPOIL=${#spoil}; grep a.c a.d; rm a.d a.o
        done
    """
    recipe(project, {}, script)
    assert project.run().statuses == ["passed"]


@pytest.mark.parametrize(
    "engine_name", ["bubblewrap", pytest.param("proot", marks=pytest.mark.thorough)], indirect=True
)
def test_builds_may_keep_the_compilers_path(on_each_engine, sources):
    script = """
        found=$(command -v gcc); mkdir bin
        printf '#!/bin/sh\\nexec %s "$@"' $found > bin/gcc; chmod +x bin/gcc
        PATH=/work/bin:/usr/bin gcc -c b.cpp
        cp $found renamed; ./renamed --version | grep Free
        $(dirname $found)/ar r b.a b.o
    """
    recipe(on_each_engine, {}, {"run": script, "timeout": "1m"})
    assert on_each_engine.run().statuses == ["passed"]


@pytest.mark.thorough
def test_clangs_precompiled_header_is_never_served(project):
    project.write("src/a.h", "int a;")
    project.write("src/a.c", "int b;")
    script = """
        for time in 1 2; do
            touch -d @$time a.h
            tell cc -c -x c-header a.h -o a.pch; tell cc -include-pch a.pch -c a.c; tell cc -c a.c
        done
    """
    recipe(project, {"clang": "19"}, script)
    assert told(project.run()) == ["compiled compiled compiled compiled compiled served"]


def test_it_is_keyed_on_the_toolchain_and_cmake_still_finds_it(project, sources):
    project.write("src/config.h", "#define VALUE __CUDACC_VER_MINOR__")
    project.write(
        "src/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.18)\nproject(a CXX CUDA)\n"
        "find_package(CUDAToolkit REQUIRED)\nadd_executable(a a.cu b.cpp)",
    )
    steps = ("cmake -B out -DCMAKE_CUDA_ARCHITECTURES=80", "cmake --build out; out/a")
    recipe(project, {"cuda": ["12.4", "12.9"]}, *steps, packages="cmake")
    assert last_lines(project.run()) == ["value 4", "value 9"]


@pytest.mark.thorough
def test_it_notices_an_assembler_that_comes_into_the_prefix(project, sources):
    build = "tell nvcc -c a.cu; tell nvcc -c a.cu"
    assembler = "mkdir $PREFIX/bin; cp /usr/bin/as $PREFIX/bin"
    recipe(project, {}, f"{build}; {assembler}; {build}")
    assert told(project.run("--no-cache")) == ["compiled served compiled compiled"]


# Each source depends on one thing that a cache might overlook.
SOURCES = {
    "plain.c": "int plain(void) { int unused; return 1; }",
    "toolkit.c": "#include <cuda.h>\nint version = CUDA_VERSION;",
    "presence.c": "#if __has_include(<cuda_fp4.h>)\nint has_fp4;\n#endif",  # from CUDA 12.8 on
    "compiler.c": "char version[] = __VERSION__;",
    "header.c": '#include "value.h"\nint value = VALUE;',
    "optional.c": "#define NAME <optional.h>\n#if __has_include(NAME)\nint has_it;\n#endif",
    "binary.c": 'asm(".incbin \\"blob\\"");',
    "once.c": '#include "once/a.h"\n#include "once/b.h"',
    "macro.c": "int macro = MACRO;",
}
# Each makes one of a few states, by $n, so that earlier states come back.
CHANGES = [
    'echo "#define VALUE $n" > late/value.h',
    'echo "#define VALUE 1\nstatic int /* $(seq -s, $n) */ unused;" > late/value.h',
    "rm -f early/value.h; ((n == 1)) || echo '#define VALUE 7' > early/value.h",
    "rm -f late/optional.h; ((n == 1)) || touch late/optional.h",
    "rm -f late/value.h.gch; ((n == 1)) || gcc -g -x c-header other.h -o late/value.h.gch",
    "ln -sfn folder$n linked",
    "echo $n > blob",
    "touch -d @$n once/b.h",
    "echo -DMACRO=$n > options",
    "printf '*cpp:\\n+ -UMACRO -DMACRO=%d\\n' $n > specs",
    "export CPATH=folder$n",
]
FLAGS = ["-Iearly -Ilate", "-isystem linked -Ilate", "-idirafter late -specs=specs"]
START = """
    mkdir early late once folder1 folder2
    echo '#define VALUE 8' > folder1/value.h; echo '#define VALUE 9' > folder2/value.h
    echo '#define VALUE 10' > other.h; echo '#define VALUE 1' > late/value.h
    printf '#pragma once\\nint once = 1;\\n' | tee once/a.h > once/b.h; touch -d @1 once/?.h
    echo 0 > blob; echo -DMACRO=0 > options; printf '*cpp:\\n+ -DSPECS\\n' > specs
    show() {
        rm -f out.o out.d; echo "$*"
        tell "$@" -c -o out.o -MD -MF out.d || { echo "failed with $?"; return; }
        # nvcc writes its process's number into the symbols.
        if [ $1 = nvcc ]; then objcopy -O binary -j .data -j .nv_fatbin out.o; fi
        sha256sum out.o out.d
    }
"""


def random_build(seed, rounds):
    """Return a script that changes things and compiles, and prints all that comes of it."""
    chance = random.Random(seed)
    lines = [START, "show nvcc -w kernel.cu", "show nvcc -w kernel.cu"]
    changes = CHANGES * rounds
    chance.shuffle(changes)
    flags = chance.sample(FLAGS, 2)
    for change in changes:
        lines.append(f"n={chance.randint(1, 2)}; {change}")
        common = f"-g -Wall @options {chance.choice(flags)} -I$CUDA_HOME/include"
        lines += [f"show gcc {common} {name}" for name in SOURCES]
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("rounds", "compilers"),
    [
        (1, [{"gcc": "12"}, {"gcc": "13"}]),
        pytest.param(
            6, [{"gcc": "12"}, {"gcc": "13"}, {"clang": "19"}], marks=pytest.mark.thorough
        ),
    ],
)
def test_random_builds_give_the_same_with_and_without_it(project, rounds, compilers):
    for name, text in SOURCES.items():
        project.write(f"src/{name}", text + "\n")
    project.write("src/kernel.cu", "int minor = __CUDACC_VER_MINOR__; __global__ void k() {}")
    rows = [{"cuda": "12.4"} | compilers[0], *({"cuda": "12.9"} | each for each in compilers)]
    matrix = {"rows": {f"row{n}": row for n, row in enumerate(rows)}}
    script = random_build(int(os.environ.get("CUDABOX_TEST_SEED", "0")), rounds)
    logs = {}
    for is_cached in (False, True):
        fields = {"source": "src", "compiler-cache": is_cached, "matrix": matrix}
        project.recipe(json.dumps(fields | {"steps": [{"run": TELL + script}]}))
        done = project.run("--no-cache")
        assert set(done.statuses) == {"passed"}
        logs[is_cached] = [done.log(cell) for cell in done.cells.values()]
    for plain, cached in zip(logs[False], logs[True], strict=True):
        # With no wrapper, clang is one process, and so looks as if it were served.
        assert re.sub(r"was \w+", "", cached) == re.sub(r"was \w+", "", plain)
        assert cached.count("was served") > cached.count("was compiled") / 2
    assert len(set(logs[False])) == len(rows)


def test_its_digest_is_blake2b(tmp_path):
    (tmp_path / "main.c").write_text(
        '#include "digest.h"\nchar text[1000];\nint main() { memset(text, 120, sizeof text);\n'
        'for (int n = 0; n < 1000; n++) puts(named_by("", digest_of(text, n))); }'
    )
    include = REPOSITORY / "images/compiler-cache"
    subprocess.run(["gcc", "-O2", "-I", include, "main.c"], cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "a.out"], text=True).split()
    digests = (hashlib.blake2b(b"x" * n, digest_size=32).hexdigest() for n in range(1000))
    assert printed == [f"/{each}" for each in digests]


def test_the_tries_of_init_are_served_and_not_taken_for_failures(project):
    for n in range(20):
        project.write(f"host{n}.c", f"int host{n};")
    project.write("k.cu", "__global__ void k() {}\nint main() { k<<<1, 1>>>(); }")
    project.write("tell.sh", TELL + 'tell "$@"')
    rules = "%.o: %.c\n\tbash tell.sh gcc -c $<\n"
    objects = " ".join(f"host{n}.o" for n in range(20))
    project.write("Makefile", f"k: k.cu {objects}\n\tnvcc $^ -o k\n{rules}")
    done = project.cudabox("init", "--try", "--json", "--cuda", "12.4", "--cuda", "12.9")
    assert done.json["built"]
    assert "compiler-cache: true" in done.json["recipe"]
    assert done.log(done.json["cells"][-1], step=0).count("was served") == 20
