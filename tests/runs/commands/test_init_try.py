"""`init --try` on projects that its first draft does not build."""

import functools
import http.server
import shutil
import threading

import pytest
from support import REPOSITORY

KERNEL = "__global__ void k(int *p) { *p = 1; }\nint main() { k<<<1, 1>>>(0); }\n"
PROJECTS = REPOSITORY / "tests/projects"


def init_try(project, *options, cuda=("12.9",)):
    versions = [word for each in cuda for word in ("--cuda", each)]
    return project.cudabox("init", "--try", "--json", *versions, *options)


def built(project, *options, **versions):
    """Returns the JSON, once `run` has agreed with it."""
    done = init_try(project, *options, **versions)
    assert (done.code, done.json["built"]) == (0, True), done.stderr + done.json["recipe"]
    assert (project.folder / "cudabox.yaml").read_text() == done.json["recipe"]
    allowed = done.json["command"].split()[3:]
    again = project.run("--cell", done.json["cells"][0]["id"], *allowed, recipe="cudabox.yaml")
    assert (again.code, again.cell["compiled_cuda"]) == (0, True), again.stderr
    return done.json


def costly(*values):
    return pytest.param(*values, marks=pytest.mark.thorough)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("init-header-only", "TINY_BUILD_EXAMPLES=ON"),
        ("nv-decode-header", "- cuxxfilt  # "),
        costly("configure-missing-header", "- libibverbs-dev  # "),
        costly("meson-missing-program", "- nasm  # "),
        costly("init-make-wraps-meson", "- meson  # "),
        costly("mpi-fortran", "- gfortran  # "),
        costly("init-go", "- cufft  # "),
    ],
)
def test_an_example_builds_unaided(project, name, expected):
    shutil.copytree(PROJECTS / name, project.folder, dirs_exist_ok=True)
    assert expected in built(project)["recipe"]


@pytest.mark.thorough
def test_go_from_tools_builds_c_with_the_cells_compiler(project):
    shutil.copytree(PROJECTS / "go-from-tools", project.folder, dirs_exist_ok=True)
    project.recipe("tools: [go]\nmatrix: {cuda: [12.9]}\nsteps: [{run: go build -o t .}]")
    assert project.run().code == 0


def test_the_authors_machine_is_left_behind(project):
    project.write("a.cu", KERNEL)
    project.write("unused/b.cu", "__global__ void b() {}\n")
    lines = ["TOP = /usr/local/cuda-8.0", "HOST = g++-4.8", "GPU = -arch=sm_20", "a: a.cu"]
    rule = "\t$(TOP)/bin/nvcc -ccbin $(HOST) $(GPU) a.cu -o a\n"
    project.write("Makefile", "\n".join([*lines, rule]))
    done = init_try(project)
    assert done.code == 0, done.stderr
    assert "sm_75" in (project.folder / "cudabox.adapt.patch").read_text()
    assert "no CUDA from 12.0 on builds for such old GPUs" in " ".join(
        done.json["recipe"].replace("#", "").split()
    )
    assert (done.json["exit_code"], done.json["rounds"]) == (0, done.stderr.count("round "))
    assert "not compiled: unused/b.cu" in " ".join(done.stderr.split())


def test_an_adaptation_goes_into_a_patch_beside_the_recipe(project):
    project.write("a.cu", KERNEL)
    makefile = "a: a.cu\n\t/opt/cuda-7.5/bin/nvcc -arch=sm_13 a.cu -o a\n"
    project.write("Makefile", makefile)
    found = built(project)
    assert (found["patch"], "env:" in found["recipe"]) == ("cudabox.adapt.patch", False)
    assert "+\t/usr/local/cuda/bin/nvcc -arch=sm_75" in (
        (project.folder / "cudabox.adapt.patch").read_text()
    )
    assert (project.folder / "Makefile").read_text() == makefile


def test_the_newest_cuda_stays_where_only_an_older_one_builds(project):
    project.write("a.cu", KERNEL)
    project.write("Makefile", "a: a.cu\n\tnvcc -arch=sm_70 a.cu -o a\n")
    done = init_try(project, cuda=("12.9", "13.2"))
    assert (done.code, done.json["cuda"], done.json["patch"]) == (0, ["12.9", "13.2"], None)
    assert [cell["status"] for cell in done.json["cells"]] == ["built", "failed"]
    assert "cudabox fix cudabox.yaml --cell cuda=13.2" in done.stderr


def test_the_newest_cuda_is_taken_where_the_older_fails(project):
    project.write("a.cu", "double4_32a since_cuda_13;\n" + KERNEL)
    project.write("Makefile", "a: a.cu\n\tnvcc a.cu -o a\n")
    found = built(project, cuda=("13.2", "12.9"))
    assert (found["cuda"], found["cells"][0]["id"]) == (["12.9", "13.2"], "cuda=13.2")
    assert (found["cells"][1]["id"], found["cells"][1]["status"]) == ("cuda=12.9", "failed")


def test_a_build_that_cannot_be_mended_gives_the_best_draft_and_1(project):
    project.write("a.cu", "void gone();\nvoid f() { gone(); }\n" + KERNEL)
    project.write("Makefile", "GPU = sm_20\na: a.cu\n\tnvcc -arch=$(GPU) a.cu -o a\n")
    done = init_try(project, "--kind", "make")
    assert (done.code, done.json["built"]) == (1, False), done.stderr
    assert "sm_75" in (project.folder / "cudabox.adapt.patch").read_text()
    assert "gone" in done.json["cells"][0]["diagnosis"]["evidence"][0]


def test_the_network_is_asked_for_once_a_build_needs_it(project, tmp_path_factory):
    served = tmp_path_factory.mktemp("served")
    (served / "a.cu").write_text(KERNEL)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        lists = f"""
            cmake_minimum_required(VERSION 3.20)
            file(DOWNLOAD http://127.0.0.1:{server.server_port}/a.cu /work/got.cu STATUS status)
            if(NOT status MATCHES "^0;")
              message(FATAL_ERROR "${{status}}")
            endif()
            project(demo CUDA)
            add_library(a got.cu own.cu)
        """
        project.write("CMakeLists.txt", lists)
        project.write("own.cu", "__global__ void own() {}\n")
        refused = init_try(project)
        assert refused.json["kind"] == "sources", refused.stderr
        assert "network:" not in refused.json["recipe"]
        assert "--allow network" in " ".join(refused.json["left"])
        assert built(project, "--force", "--allow", "network")["recipe"].count("network:") == 1
        # Once it has the network, the build may still fail, and then for its own reason.
        project.write("own.cu", "int x = nope;\n")
        broken = init_try(project, "--force", "--allow", "network", "--kind", "cmake")
        assert (broken.code, "nope" in broken.stdout) == (1, True), broken.stderr
        server.shutdown()


def test_what_compiles_is_compiled_where_the_build_cannot_be_mended(project):
    project.write("a.cu", KERNEL)
    project.write("b c.cu", "int x = nope;\n")
    project.write("build.sh", 'echo "give a GPU model"\ntest -n "$1"\nnvcc -arch=$1 *.cu\n')
    found = built(project, cuda=("12.9", "13.2"))
    assert found["kind"] == "sources"
    assert "The project's own build still fails" in found["left"][0]
    assert "left out: b c.cu" in " ".join(found["recipe"].replace("#", "").split())


def test_files_that_need_a_library_which_cannot_be_had_are_left_out(project):
    project.write("a.cu", KERNEL)
    project.write("common.h", "#include <lab/private.h>\n")
    for name in "bc":
        project.write(f"{name}.cu", '#include "common.h"\n')
    done = init_try(project, "--kind", "sources")
    assert done.code == 0, done.stderr
    assert "not compiled: b.cu and c.cu" in " ".join(done.stderr.split()).replace(",", " and")


def test_no_other_toolkit_is_tried_for_a_script_that_wants_an_argument(project):
    project.write("a.cu", KERNEL)
    project.write("build.sh", 'echo "give a model"\ntest -n "$1"\nnvcc -arch=$1 a.cu\n')
    done = init_try(project, "--kind", "script", cuda=("12.9", "13.2"))
    assert (done.code, done.json["rounds"]) == (1, 1), done.stderr


def test_sources_as_windows_reads_them(project):
    project.write("demo.sln", "")
    project.write("lib/parts/One.h", '#include "two.h"\n')
    project.write("lib/parts/two.h", "int two;\n")
    project.write("Math.h", "#error not the system's\n")
    includes = ["<parts\\One.h>", '"THREE.h"', "<sys\\types.h>", '"math.h"']
    project.write("three.h", "int three;\n")
    lines = "".join(f"#include {each}\n" for each in includes)
    lines += '#include <Windows.h>\n#include "stdafx.h"\n#include "../../common/four.h"\n'
    project.write("four.h", "int four;\n")
    code = f"{lines}int sum = two + three + four;\n{KERNEL}"
    (project.folder / "a.cu").write_text(code, "utf-16")
    done = init_try(project)
    assert (done.code, done.json["rounds"]) == (0, 1), done.stderr


@pytest.mark.parametrize(("include", "name"), [("<other.h>", "other"), ('"time.h"', "own")])
def test_a_projects_header_does_not_hide_the_systems(project, include, name):
    project.write("include/time.h", "int own;\n")
    project.write("include/other.h", "int other;\n")
    code = f"#include <ctime>\n#include {include}\nstd::tm now;\nint copy = {name};\n"
    project.write("a.cu", code + KERNEL)
    done = init_try(project, "--kind", "sources")
    assert (done.code, done.json["rounds"]) == (0, 1), done.stderr


def test_words_that_only_visual_cpp_knows(project):
    exported = 'extern "C" __declspec(dllexport) void __stdcall f() {}\n'
    exported += "struct Box { int Box::size() { return 1; } };\n"
    project.write("a.cu", f"{exported}unsigned __int64 wide;\nfloat most = FLT_MAX;\n{KERNEL}")
    done = init_try(project, "--kind", "sources")
    assert done.code == 0, done.stderr


def test_a_draft_that_builds_at_once_is_built_once(project):
    project.write("a.cu", KERNEL)
    project.write("Makefile", "a: a.cu\n\tnvcc a.cu -o a\n")
    done = init_try(project)
    assert (done.code, "from clean" in done.stderr) == (0, False), done.stderr


def test_an_option_that_blocks_configuring_is_switched_off(project):
    project.write("a.cu", KERNEL)
    lists = """
        cmake_minimum_required(VERSION 3.20)
        project(demo CUDA)
        option(FAST "" ON)
        option(MANAGED "" ON)
        if(FAST)
          add_compile_options(-O2)
        endif()
        if(MANAGED)
          include(build/generated.cmake)
        endif()
        add_executable(a a.cu)
    """
    project.write("CMakeLists.txt", lists)
    recipe = init_try(project).json["recipe"]
    assert ("-DMANAGED=OFF" in recipe, "FAST" in recipe) == (True, False)


@pytest.mark.thorough
def test_the_headers_of_the_samples_are_supplied(project):
    project.write("a.cu", "#include <helper_cuda.h>\n#include <helper_math.h>\n" + KERNEL)
    project.write("Makefile", "a: a.cu\n\tnvcc -I/usr/local/cuda/samples/common/inc a.cu -o a\n")
    assert built(project)["kind"] == "make"


@pytest.mark.thorough
def test_an_extension_that_a_script_builds_as_it_runs(project):
    script = f"""
        import torch
        from torch.utils.cpp_extension import load_inline
        load_inline("demo", "", cuda_sources={KERNEL.splitlines()[0]!r}, functions=[])
        torch.ones(1).cuda()
    """
    project.write("run.py", script)
    assert built(project, "--downloads", "none", cuda=("13.2",))["kind"] == "jit"


def test_the_time_runs_out(project):
    project.write("a.cu", KERNEL)
    project.write("Makefile", "a: a.cu\n\tsleep 600\n\tnvcc a.cu -o a\n")
    done = init_try(project, "--time", "3s", "--kind", "make")
    assert done.code == 1
    assert done.json["left"] == ["The time for a Make project ran out. --time gives more."]
    assert "run: make" in (project.folder / "cudabox.yaml").read_text()


def test_it_stops_before_a_download_that_is_too_large(project, tmp_path_factory):
    project.use_own_cache(tmp_path_factory.mktemp("cache"))
    project.write("a.cu", KERNEL)
    done = init_try(project, "--downloads", "1MB")
    assert (done.code, done.json["rounds"]) == (1, 0)
    assert done.json["left"][0].endswith("--downloads 1MB --force --downloads 2GB")


@pytest.mark.parametrize(
    ("source", "command", "said"),
    [
        ("int x = nope;", "nvcc -c b.cu; true", "failed to compile b.cu"),
        ("void f(); int main() { f(); }", "nvcc b.cu || true", "failed to link"),
        costly('__global__ void b() { asm("nope;"); }', "-nvcc -c b.cu", "exits with 0, but"),
    ],
)
def test_a_build_that_hides_a_failure_has_not_built(project, source, command, said):
    project.write("a.cu", KERNEL)
    project.write("b.cu", source)
    project.write("Makefile", f"all:\n\t{command}\n\tnvcc -c a.cu\n")
    done = init_try(project, "--kind", "make")
    assert (done.code, done.json["built"]) == (1, False), done.stderr
    assert said in " ".join(done.stderr.split())
    assert project.run(recipe="cudabox.yaml").statuses == ["failed"]


def test_a_compile_that_fails_in_silence_is_seen(project):
    project.write("a.cu", KERNEL)
    project.write("b.cu", "int x = nope;\n")
    project.write("c.cu", KERNEL)
    project.write("Makefile", "all:\n\tnvcc -c b.cu 2>/dev/null; nvcc -M c.cu; nvcc -c a.cu\n")
    done = init_try(project, "--kind", "make")
    assert (done.code, done.json["cells"][0]["steps"][0]["failed_sources"]) == (1, ["b.cu"])
    assert "failed to build b.cu" in " ".join(done.json["notes"])


@pytest.mark.thorough
def test_a_script_with_the_line_ends_of_windows(project):
    project.write("a.cu", KERNEL)
    (project.folder / "build.sh").write_bytes(b"#!/bin/sh\r\nnvcc -arch=sm_30 a.cu -o a\r\n")
    assert built(project)["kind"] == "script"


@pytest.mark.thorough
def test_a_test_of_the_compiler_does_not_stand_in_for_the_project(project):
    project.write("cmake/half.cu", KERNEL)
    project.write("solver.cu", "__global__ void k() { nope; }\n")
    project.write("CMakeLists.txt", "try_compile(OK t ${CMAKE_SOURCE_DIR}/cmake/half.cu)\n")
    assert init_try(project, "--kind", "sources").code == 1


@pytest.mark.parametrize("flags", ["-arch=sm_20", costly("--no-such-flag"), costly("-o bin/b")])
def test_a_failure_that_the_build_hides_is_mended(project, flags):
    project.write("a.cu", KERNEL)
    project.write("b.cu", KERNEL)
    project.write("Makefile", f"all:\n\t-nvcc {flags} b.cu\n\tnvcc -c a.cu\n")
    found = built(project)
    assert (found["kind"], found["cells"][0]["steps"][0]["compiled_sources"]) == (
        "make",
        ["a", "b"],
    )


@pytest.mark.parametrize("is_generated", [False, True])
def test_a_probe_alone_leads_to_the_next_way(project, is_generated):
    probe = "__global__ void p() {} int main() { p<<<1, 1>>>(); }"
    project.write("a.cu", KERNEL)
    if not is_generated:
        project.write("p.cu", probe)
    writes = f"echo '{probe}' > p.cu\n" * is_generated
    project.write("build.sh", f"{writes}nvcc p.cu -o p\nif false; then nvcc a.cu; fi\n")
    done = init_try(project)
    assert (done.code, done.json["kind"]) == (0, "loose"), done.stderr
    assert "a" in done.json["cells"][0]["steps"][0]["compiled_sources"]


def test_errors_that_a_makefile_swallows_are_mended(project):
    project.write("a.cu", KERNEL)
    project.write("Makefile", "all:\n\t-nvcc -arch=sm_20 -c a.cu\n")
    done = init_try(project)
    assert (done.code, done.json["kind"]) == (0, "make"), done.stderr
    assert "compiles no CUDA, after: nvcc fatal" in " ".join(done.stderr.split())


@pytest.mark.thorough
def test_a_static_library_gives_way_to_the_shared_one(project):
    project.write("a.cu", KERNEL)
    project.write("Makefile", "a: a.cu\n\tnvcc a.cu -lnvrtc_static -o a\n")
    done = init_try(project)
    assert (done.code, done.json["kind"], done.json["rounds"]) == (0, "make", 2), done.stderr
    assert "this toolkit has no libnvrtc_static.a" in " ".join(done.stderr.split())
    assert "-lnvrtc -o" in (project.folder / "cudabox.adapt.patch").read_text()


def test_nvcc_alone_gets_the_macro_that_declares_a_name(project):
    choice = "#ifdef D3Q19\n#define N 19\n#elif defined(D3Q27)\n#define N 27\n#endif\n"
    project.write("a.cu", f"{choice}int w[N][TILE];\n{KERNEL}")
    project.write("README.md", "Give nvcc `-DTILE=32`.\n")
    done = init_try(project, "--kind", "sources")
    assert (done.code, done.json["rounds"]) == (0, 2), done.stderr
    assert ("-DD3Q19" in done.json["recipe"], "-DTILE=32" in done.json["recipe"]) == (True, True)
    assert "project's own code" not in " ".join(done.stderr.split())


def test_run_does_not_blame_the_project_for_the_command_that_init_wrote(project):
    project.write("a.cu", f"int w[TILE];\n{KERNEL}")
    project.cudabox("init", "--cuda", "12.9")
    said = project.run(recipe="cudabox.yaml").cell["diagnosis"]
    assert (said["kind"], "cudabox's own nvcc command" in said["cause"]) == ("unknown", True)


def test_a_folder_for_the_output_is_made(project):
    project.write("a.cu", KERNEL)
    project.write("Makefile", "a:\n\tnvcc -c a.cu -o obj/a.o\n\tnvcc obj/a.o -o out/bin/a\n")
    done = init_try(project)
    assert (done.code, done.json["kind"]) == (0, "make"), done.stderr


def test_cu_files_of_host_code_alone_count(project):
    project.write("a.cu", "int main() { return cudaDeviceSynchronize(); }\n")
    project.write("Makefile", "a: a.cu\n\tnvcc a.cu -o a\n")
    done = init_try(project)
    assert (done.code, done.json["kind"], done.json["rounds"]) == (0, "make", 1), done.stderr


@pytest.mark.thorough
def test_a_package_stands_in_for_an_empty_submodule(project):
    project.write(".gitmodules", '[submodule "gflags"]\n\tpath = gflags\n')
    project.write("a.cu", f"#include <gflags/gflags.h>\n{KERNEL}")
    project.write("Makefile", "a.o: a.cu\n\tnvcc -Igflags/include -c a.cu\n")
    done = init_try(project, "--kind", "make")
    assert (done.code, done.json["packages"]) == (0, ["libgflags-dev"]), done.stderr
    assert "stands in for an empty submodule" in " ".join(done.json["notes"])


def test_a_file_is_left_out_only_after_it_was_tried(project):
    project.write("one/bad.cu", "int x = nope;\n")
    project.write("two/include/own.h", "int own;\n")
    project.write("two/good.cu", f'#include "own.h"\n{KERNEL}')
    done = init_try(project, "--kind", "sources")
    assert done.code == 0, done.stderr
    assert "left out: one/bad.cu." in " ".join(done.json["recipe"].replace("#", "").split())
    assert done.json["cells"][0]["steps"][0]["compiled_sources"] == ["good"]
