"""`tools` from conda-forge and `pip` from an index on loopback, in real sandboxes."""

import itertools
import json
import textwrap

import pytest
import yaml
from python_indexes import Index, zipped_sdist
from registries import unique_name
from support import DOCKER_IF_THOROUGH

CMAKE = """
    cmake_minimum_required(VERSION 3.28)
    project(demo CXX)
    find_package(CUDAToolkit REQUIRED)
    find_package(Python REQUIRED COMPONENTS Interpreter Development)
    find_package(CURL)
    find_library(UV uv)
    message("found ${CUDAToolkit_BIN_DIR} ${Python_VERSION_MINOR} ${Python_INCLUDE_DIRS}")
    message("incidental ${CURL_FOUND} ${UV}")
"""
EXTENSION = """
    #include <Python.h>
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "demo"};
    PyMODINIT_FUNC PyInit_demo(void) { return PyModule_Create(&module); }
"""
SETUP = """
    from setuptools import Extension, setup
    setup(name="demo", ext_modules=[Extension("demo", ["demo.c"])])
"""
LOOK = (
    "for each in nvcc gcc ld tar cmake hello pip; do command -v $each; done; hello; cmake --version"
)
FOUND = [
    "/usr/local/cuda/bin/nvcc",
    *(f"/usr/bin/{each}" for each in ("gcc", "ld", "tar")),
    *(f"/opt/cudabox/tools/commands/{each}" for each in ("cmake", "hello", "pip")),
    "greeter 1",
]


@pytest.fixture
def index(server):
    """Its wheels bring programs and a library that must not be taken for the cell's."""
    index = Index(server)
    index.add("greeter", "1", needs=["rival", "setuptools"], scripts=["hello", "nvcc", "cmake"])
    index.add("rival", "1", scripts=["tar"], files={"nvidia/lib/libcudart.so.12": ""})
    return index


def write_recipe(project, index, *commands, cuda="12.9", **keys):
    fields = {
        "tools": ["cmake=3.28", "ninja", "python=$PY"],
        "pip": {"index": index.url, "requirements": ["greeter"]},
        "matrix": {"cuda": cuda, "py": "3.12"},
        "steps": [{"run": each} for each in commands or [LOOK]],
    }
    project.recipe(json.dumps(fields | keys))


def run(project, *options):
    done = project.run("--allow", "network", *options)
    assert done.statuses == ["passed"], done.cell["reason"] or done.stdout
    return done


@DOCKER_IF_THOROUGH
def test_builds_find_the_tools_and_nothing_that_came_along(on_each_engine, index):
    project = on_each_engine
    project.write("CMakeLists.txt", CMAKE)
    project.write("python/demo.c", EXTENSION)
    project.write("python/setup.py", SETUP)
    install = "pip install --no-build-isolation --no-index ./python"
    use = "python -c 'import demo, greeter'; pip check; test ! -w /opt/cudabox/tools/bin"
    write_recipe(project, index, LOOK, "cmake -G Ninja -B build", install, use)
    done = run(project)
    assert done.log(step=0).splitlines()[:8] == FOUND
    assert "cmake version 3.28" in done.log(step=0)
    assert "found /usr/local/cuda/bin 12 /opt/cudabox/tools/include/python3.12" in done.log(step=1)
    assert "incidental FALSE UV-NOTFOUND" in done.log(step=1)
    toolchain = done.cell["toolchain"]
    assert "CUDA libraries of its own (rival 1)" in toolchain["notes"][0]
    assert "both `tools` and `pip` have cmake" in toolchain["notes"][-1]
    parts = done.json["toolchains"][toolchain["id"]]
    assert [each["name"] for each in parts["pip"]["packages"]] == ["greeter", "rival", "setuptools"]
    assert "cmake" in [each["name"] for each in parts["tools"]["packages"]]


def test_a_lock_holds_them_and_serves_offline(project, index):
    write_recipe(project, index)
    assert project.cudabox("lock", "recipe.yaml", "--allow", "network").code == 0
    text = (project.folder / "recipe.lock").read_text()
    assert "://" not in text
    assert "127.0.0.1" not in text
    [wheels] = yaml.safe_load(text)["pip"].values()
    assert wheels[0]["file"] == "greeter-1-py3-none-any.whl"
    index.add("greeter", "2")
    index.server.requests.clear()
    assert run(project, "--locked", "--offline").log().splitlines()[:8] == FOUND
    assert not index.server.requests
    assert project.run("--allow", "network", "--locked", "--set", "py=3.13").code == 2


def test_a_tool_that_cannot_be_had_is_not_the_projects_failure(project):
    project.recipe("""
        tools: [ninja, $TOOL]
        matrix:
          cuda: 12.9
          tool: [cmkae, cmake=2.1, ninja=1.10]
        steps: [{run: ninja --version, check: {contains: '1.10'}}]
    """)
    done = project.run()
    assert (done.code, done.statuses) == (3, ["error", "error", "passed"])
    typo, version, _ = (cell["reason"] for cell in done.cells.values())
    assert "recipe.yaml:1" in typo
    assert "did you mean `cmake`?" in typo
    assert "3.28" in version


@pytest.mark.thorough
def test_a_lock_gives_the_same_toolchain_from_an_empty_cache(project, index, tmp_path):
    write_recipe(project, index)
    assert project.cudabox("lock", "recipe.yaml", "--allow", "network").code == 0
    first = run(project, "--locked").cell["toolchain"]
    index.add("greeter", "2")
    project.use_own_cache(tmp_path / "cache")
    preview = project.run("--allow", "network", "--locked", "--dry-run").json
    assert "greeter 1" in [each["name"] for each in preview["downloads"]]
    assert run(project, "--locked").cell["toolchain"] == first
    assert "tools" in project.cudabox("cache").stdout


@pytest.mark.thorough
def test_fix_adds_the_cmake_that_a_project_requires(project):
    project.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.28)\nproject(demo NONE)\n")
    project.recipe("tools: [cmake=3.24]\nmatrix: {cuda: 12.9}\nsteps: [{run: cmake -B build}]\n")
    done = project.cudabox("fix", "recipe.yaml", "--json", "--write", "fixed.yaml")
    assert done.json["fixes"][0]["change"] == {"tools": ["cmake=3.28"]}
    assert project.run(recipe="fixed.yaml").statuses == ["passed"]


@pytest.mark.thorough
def test_on_this_machines_own_system(project, index):
    project.variables["CUDABOX_ENGINE"] = "bubblewrap"
    write_recipe(project, index, os="host")
    assert run(project, "--allow", "host").log().splitlines()[4:8] == FOUND[4:]


@pytest.mark.thorough
@pytest.mark.parametrize("setup", ["bare", "as-shipped"])
def test_on_an_image(on_each_engine, index, registry, setup):
    name = f"{unique_name()}/nvidia/cuda"
    registry.push_cuda(f"{name}:12.4.1-devel-debian12")
    write_recipe(on_each_engine, index, cuda="12.4.1", setup=setup)
    done = run(on_each_engine, "--image", f"{registry.host}/{name}:{{cuda}}-devel-debian12")
    assert done.log().splitlines()[:8] == FOUND


def test_toolchains_share_their_python_and_a_wheel_with_its_bytecode(project, index):
    index.add("other", "1")
    look = (
        "python -c 'import greeter as g, os, sys; print(*(os.stat(f).st_ino for f in (g.__file__, "
        "g.__cached__, sys.executable)))'"
    )
    pip = {"index": index.url, "requirements": ["greeter", "${MORE:-}"]}
    write_recipe(
        project, index, look, tools=[], pip=pip, matrix={"cuda": 12.9, "more": [None, "other"]}
    )
    done = project.run("--allow", "network")
    assert done.statuses == ["passed"] * 2, done.stderr
    first, second = done.cells.values()
    assert first["toolchain"]["id"] != second["toolchain"]["id"]
    assert done.log(first) == done.log(second)


def test_a_requirements_file_and_a_source_distribution(project, index):
    files = {"setup.py": textwrap.dedent(SETUP), "demo.c": textwrap.dedent(EXTENSION)}
    index.add("demo", "0.0.0", tag=None, needs=["greeter"], files=files)
    project.write("base/more.txt", "demo \\\n  >=0  # built\n-e .\n")
    text = f"--extra-index-url {index.url}\r\n-r base/more.txt\r\n"
    (project.folder / "requirements.txt").write_bytes(text.encode("utf-16"))
    write_recipe(
        project,
        index,
        "python -c 'import demo, greeter'",
        tools=["python=$PY"],
        pip=["-r requirements.txt"],
    )
    assert "demo 0.0.0" in run(project).cell["toolchain"]["tools"]
    project.write("requirements.txt", "numpy\nmachine host password secret\n")
    done = project.run()
    assert (done.code, "requirements.txt:2" in done.stderr) == (2, True)
    assert "secret" not in done.stderr


BUILT_APART = {
    "pyproject.toml": '[build-system]\nrequires = ["arrays>=2", "tensors", "helper"]\n',
    "setup.py": """
import arrays, helper, tensors, undeclared, setuptools
open("built.py", "w").write(f"WITH = {arrays.VERSION}, {tensors.VERSION}")
setuptools.setup(name="built", version="1", py_modules=["built"])
""",
}


def test_a_source_distribution_is_built_in_its_own_environment_which_a_lock_pins(project, index):
    index.add("built", "1", tag=None, files=BUILT_APART)
    plain = "import setuptools; setuptools.setup(name='helper', version='1', py_modules=['helper'])"
    helper = zipped_sdist("helper", "1", files={"setup.py": plain, "helper.py": ""})
    index.link("helper", "helper-1.zip", helper)
    for name, version in itertools.product(("arrays", "tensors", "undeclared"), "12"):
        index.add(name, version)
    look = "python -c 'import arrays, built; print(arrays.VERSION, built.WITH)'; ! pip show helper"
    pip = {"index": index.url, "requirements": ["built", "arrays<2", "tensors<2", "undeclared"]}
    write_recipe(project, index, look, tools=["python=$PY"], pip=pip)
    assert project.cudabox("lock", "recipe.yaml", "--allow", "network").code == 0
    index.add("arrays", "3")
    pins = yaml.safe_load((project.folder / "recipe.lock").read_text())["pip"]
    names = [[f"{each['name']} {each['version']}" for each in files] for files in pins.values()]
    assert names[1:] == [["arrays 2", "helper 1", "tensors 1"], []]
    assert run(project, "--locked").log().splitlines()[0] == "1 (2, 1)"


def test_a_released_lock_has_a_builds_packages_among_the_cells(project, index):
    setup = "import tool, setuptools; setuptools.setup(name='older', version='1')"
    files = {"pyproject.toml": '[build-system]\nrequires = ["tool"]\n', "setup.py": setup}
    index.add("older", "1", tag=None, files=files)
    index.add("tool", "1")
    pip = {"index": index.url, "requirements": ["older"]}
    write_recipe(
        project, index, "python -c 'import tool; tool.main()'", tools=["python=$PY"], pip=pip
    )
    assert project.cudabox("lock", "recipe.yaml", "--allow", "network").code == 0
    lock = yaml.safe_load((project.folder / "recipe.lock").read_text())
    (question, own), (_, of_build) = lock["pip"].items()
    lock["pip"] = {question: own + of_build}
    project.write("recipe.lock", yaml.safe_dump(lock))
    index.add("tool", "2")
    assert run(project, "--locked").log().strip() == "tool 1"


def test_a_source_distribution_that_does_not_build_is_not_the_projects_failure(project, index):
    index.add("broken", "1", tag=None, files={"setup.py": "raise SystemExit('no')"})
    write_recipe(project, index, "true", pip={"index": index.url, "requirements": ["broken"]})
    done = project.run("--allow", "network")
    assert (done.code, "could not build broken-1.tar.gz" in done.cell["reason"]) == (3, True)


def test_bisect_walks_the_versions_that_an_axis_chooses(project, index):
    for version in "1234":
        index.add("walked", version)
    pip = {"index": index.url, "requirements": ["walked==$WALKED"]}
    check = "python -c 'import walked; assert walked.VERSION < \"3\"'"
    write_recipe(project, index, check, tools=[], pip=pip, matrix={"cuda": 12.9, "walked": "1"})
    ends = ["--axis", "walked", "--good", "1", "--bad", "4", "--allow", "network", "--json"]
    found = project.cudabox("bisect", "recipe.yaml", *ends).json
    assert (found["last_good"], found["first_bad"]) == ("2", "3")
