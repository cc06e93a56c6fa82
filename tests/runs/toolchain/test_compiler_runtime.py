"""A compiler's programs load with its runtime libraries, as they do on a distribution."""

import pytest
from drivers import install_driver
from support import DOCKER_IF_THOROUGH

HELLO = '#include <iostream>\nextern "C" void hello() { std::cout << "hello\\n"; }\n'
MAIN = 'extern "C" void hello(); int main() { hello(); }\n'
OPENS = """
    #include <dlfcn.h>
    int main() { ((void (*)(void))dlsym(dlopen("./hello.so", RTLD_NOW), "hello"))(); }
"""
# An atomic of this size needs libatomic.
PARALLEL = """
    struct Large { long a[4]; } one, other;
    int main() {
        #pragma omp parallel
        __atomic_store(&one, &other, __ATOMIC_SEQ_CST);
    }
"""


def write_sources(project):
    for name, text in {"hello.cpp": HELLO, "main.cpp": MAIN, "opens.c": OPENS}.items():
        project.write(name, text)


@DOCKER_IF_THOROUGH
def test_programs_and_plugins_load_with_no_rpath_and_no_loader_path(on_each_engine):
    write_sources(project := on_each_engine)
    project.write("parallel.c", PARALLEL)
    project.recipe("""
        matrix:
          cuda: 12.9
          rows: {old: {gcc: 9}, new: {gcc: 14}, clang: {clang: 19}}
        steps:
          - run: |
              nvcc hello.cpp main.cpp -o plain
              c++ -flto hello.cpp main.cpp -o optimised
              c++ -shared -fPIC hello.cpp -o hello.so && cc opens.c -ldl -o opens
              c++ -fsanitize=undefined hello.cpp main.cpp -o sanitized
              cc -fsanitize=address parallel.c -latomic -o links-only
              cc -fopenmp parallel.c -latomic -o parallel
              for program in plain opens sanitized parallel; do env -i ./$program; done
              if readelf -d plain hello.so sanitized | grep PATH; then false; fi
            check: {contains: "hello\\nhello\\nhello\\n"}
    """)
    done = project.run()
    assert done.statuses == ["passed"] * 3, done.stderr


def test_a_static_program_has_threads_and_atomics(project):
    project.write("threads.cpp", "#include <thread>\nint main() { std::thread([] {}).join(); }")
    project.write("parallel.c", PARALLEL)
    project.recipe("""
        matrix: {cuda: 12.9, gcc: [9, 13]}
        steps:
          - run: |
              c++ -static -pthread threads.cpp; ./a.out
              cc -static-pie -fPIE -fopenmp parallel.c -latomic; ./a.out
    """)
    done = project.run()
    assert done.statuses == ["passed"] * 2, done.stderr


def test_an_older_gcc_leaves_the_systems_libraries_and_a_newer_one_brings_its_own(project):
    project.recipe("""
        matrix: {cuda: 12.9, gcc: [9, 13]}
        steps: [{run: 'basename $(realpath /usr/lib/*-linux-gnu/libstdc++.so.6)'}]
    """)
    done = project.run()
    loaded = [done.log(cell).strip() for cell in done.cells.values()]
    assert loaded == ["libstdc++.so.6.0.30", "libstdc++.so.6.0.32"]


def test_a_recipe_can_keep_the_systems_older_libstdcxx(project):
    write_sources(project)
    project.recipe("""
        components: [$LIBRARY]
        matrix: {cuda: 12.9, gcc: 13, library: ["", system-libstdcxx]}
        steps: [{run: g++ hello.cpp main.cpp && ./a.out}]
    """)
    done = project.run()
    assert done.statuses == ["passed", "failed"], done.stderr
    assert "GLIBCXX_3.4.32" in done.json["cells"][1]["diagnosis"]["evidence"][0]


def test_repro_takes_the_older_libstdcxx_only_for_a_report_of_that_failure(project):
    write_sources(project)
    start = "CUDA 12.9 and gcc 13\n$ g++ hello.cpp main.cpp && ./a.out\n./a.out: "
    too_old = "/lib/libstdc++.so.6: version `GLIBCXX_3.4.32' not found (required by ./a.out)"
    other = "symbol lookup error: ./a.out: undefined symbol: hello"
    for error, is_reproduced in {too_old: True, other: False}.items():
        project.write("report.txt", start + error)
        done = project.cudabox("repro", "report.txt", "--source", ".", "--json")
        assert done.json["reproduced"] is is_reproduced, done.stderr


@pytest.mark.parametrize("options", [[], ["--set", "os=host"]], ids=["as-built", "on-host"])
def test_a_bundle_carries_the_newer_libraries(project, tmp_path, options):
    write_sources(project)
    project.recipe("""
        matrix: {cuda: 12.9, gcc: 13}
        steps:
          - run: g++ hello.cpp main.cpp
          - {run: ./a.out, gpu: true, check: {contains: hello}}
    """)
    install_driver(project, tmp_path)
    assert project.run("--bundle", tmp_path / "a.bundle").statuses == ["built"]
    done = project.cudabox("resume", tmp_path / "a.bundle", "--json", *options)
    assert done.statuses == ["passed"], done.stderr
