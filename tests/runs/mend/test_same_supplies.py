"""`explain`, `init`, `fix` and `repro` give one answer for each kind of missing thing."""

import json

import pytest
import yaml

MAIN = "__global__ void k() {}\nint main() {}\n"
CMAKE = "cmake_minimum_required(VERSION 3.18)\nproject(a CUDA)\n"


def made_by(command, include=""):
    return {"Makefile": f"a: a.cu\n\t{command}\n", "a.cu": f"{include}\n{MAIN}"}


# For each kind: the project, the packages that its build has already, and the one right answer.
LACKS = {
    "header": (made_by("nvcc -c a.cu", "#include <xxhash.h>"), [], "packages", "libxxhash-dev"),
    "header-in-a-subfolder": (
        made_by("nvcc -c a.cu", "#include <stb_image.h>"),
        [],
        "packages",
        "libstb-dev",
    ),
    "header-of-a-component": (
        made_by("nvcc -c a.cu", "#include <nv_decode.h>"),
        [],
        "components",
        "cuxxfilt",
    ),
    "library": (made_by("nvcc a.cu -lxxhash"), [], "packages", "libxxhash-dev"),
    "program": (made_by("xxd -i a.cu > a.h && nvcc -c a.cu"), [], "packages", "xxd"),
    "pkg-config": (
        made_by("pkg-config --libs libxxhash && nvcc -c a.cu"),
        ["pkg-config"],
        "packages",
        "libxxhash-dev",
    ),
    "cmake": (
        {
            "CMakeLists.txt": f"{CMAKE}find_package(cxxopts REQUIRED)\nadd_executable(a a.cu)\n",
            "a.cu": MAIN,
        },
        ["cmake"],
        "packages",
        "libcxxopts-dev",
    ),
}
LATER_FAULT = "later.c:1:2: error: #error the reported fault"


@pytest.mark.parametrize(("files", "had", "key", "name"), LACKS.values(), ids=LACKS)
def test_all_four_name_the_same_provider(project, server, files, had, key, name):
    server.otherwise = [404]  # so that repro does not depend on what a public registry serves
    project.variables["CUDABOX_REGISTRY_MIRROR"] = server.url
    for path, text in files.items():
        project.write(f"source/{path}", text)
    build = "make" if "Makefile" in files else "cmake -B build"
    recipe = {"source": "source", "packages": had, "matrix": {"cuda": "12.9"}}
    project.recipe(json.dumps(recipe | {"steps": [{"name": "build", "run": build}]}))

    project.write("build.log", project.run().log())
    explained = project.cudabox("explain", "build.log", "--json")
    assert f"`{key}: [{name}]`" in explained.json["diagnoses"][0]["advice"]

    fixed = project.cudabox("fix", "recipe.yaml", "--json")
    assert fixed.json["fixes"][0]["change"][key] == [name]

    project.write("source/later.c", "#error the reported fault\n")
    project.write("report.txt", f"CUDA 12.9\n{LATER_FAULT}\n")
    command = f"{build} && gcc -c later.c"
    done = project.cudabox(
        "repro", "report.txt", "--json", "--source", "source", "--command", command
    )
    assert done.json["reproduced"], done.stderr
    assert name in yaml.safe_load((project.folder / done.json["recipe"]).read_text())[key]

    assert project.cudabox("init", "source", "--cuda", "12.9").code == 0
    assert name in yaml.safe_load((project.folder / "source/cudabox.yaml").read_text())[key]
