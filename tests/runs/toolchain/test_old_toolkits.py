"""CUDA 12.0 from conda-forge, components from the wheels of CUDA 12, and CUDA 11 from Debian."""

import json

import pytest
import yaml

THRUST = """
    #include <cuda.h>
    #include <thrust/device_vector.h>
    #include <thrust/reduce.h>
    __global__ void k(int *p) { *p = 1; }
    int main() {
        cuInit(0);
        thrust::device_vector<int> v(1);
        k<<<1, 1>>>(v.data().get());
        return thrust::reduce(v.begin(), v.end());
    }
"""
TEXTURE = "texture<float, 1> t;\n__global__ void k(float *p) { *p = tex1Dfetch(t, 0); }\n"


def recipe(project, cuda, run=":", **keys):
    project.recipe(json.dumps({"matrix": {"cuda": cuda}, "steps": [{"run": run}]} | keys))


def toolkit_of(done):
    [parts] = done.json["toolchains"].values()
    return parts["toolkit"]


@pytest.mark.parametrize(
    ("cuda", "source", "gcc"),
    [
        ("11.2", "debian", "gcc 10."),
        ("11.8", "debian", "gcc 11."),
        ("12.0", "conda-forge", "gcc 12."),
    ],
)
def test_a_kernel_with_thrust_builds(project, cuda, source, gcc):
    project.write("a.cu", THRUST)
    recipe(project, cuda, "nvcc a.cu -lcuda")
    done = project.run()
    assert done.statuses == ["passed"], done.stderr
    toolchain = done.cell["toolchain"]
    assert (toolchain["nvcc"][:4], toolchain["compiler"][:7]) == (cuda, gcc)
    assert toolkit_of(done)["source"] == source
    assert any("Thrust" in note for note in toolchain["notes"]) == (source == "debian")


def test_a_component_that_conda_forge_may_lack_is_of_the_same_release(project):
    project.write("a.cu", '#include <nvToolsExt.h>\nint main() { nvtxMarkA("here"); }')
    run = "nvcc a.cu -lnvToolsExt && LD_LIBRARY_PATH=$CUDA_HOME/lib64 ./a.out"
    recipe(project, "12.1", run, components=["nvtx"])
    assert project.cudabox("lock", "recipe.yaml").code == 0
    done = project.run("--locked", "--offline")
    assert done.statuses == ["passed"], done.stderr
    toolkit = toolkit_of(done)
    assert {p["version"] for p in toolkit["packages"] if "nvtx" in p["name"]} == {"12.1.105"}
    has_wheel = any(each["file"].endswith(".whl") for each in toolkit["packages"])
    [pinned] = yaml.safe_load((project.folder / "recipe.lock").read_text())["toolkits"].values()
    assert pinned["source"] == toolkit["source"] == "conda-forge" + " + wheels" * has_wheel


def test_libraries_from_the_wheels_link_as_conda_forges_do(project):
    project.write(
        "a.cpp",
        """
        #include <nvJitLink.h>
        #include <nvml.h>
        int main() { return nvmlInit() + nvJitLinkDestroy(nullptr); }
        """,
    )
    recipe(project, "12.0", "nvcc a.cpp -lnvidia-ml -lnvJitLink", components=["nvml", "nvjitlink"])
    done = project.run()
    assert done.statuses == ["passed"], done.log()
    assert all(each["version"].startswith("12.0") for each in toolkit_of(done)["packages"])


@pytest.mark.parametrize(
    ("span", "versions", "is_noted"),
    [
        ("<=12.1", ["12.0", "12.1"], True),
        (">=11.8,<=12.0", ["11.8", "12.0"], False),
        ("<12", ["11.2", "11.8"], False),
    ],
)
def test_a_range_has_debians_toolkits_only_if_it_asks_for_them(project, span, versions, is_noted):
    recipe(project, span)
    done = project.run("--dry-run")
    assert [cell["axes"]["cuda"] for cell in done.json["cells"]] == versions
    assert ("leaves out CUDA 11.2 and 11.8" in done.stderr) == is_noted


def test_a_mirror_without_debians_toolkits_breaks_no_range(project, server):
    recipe(project, ">=11,<=12.0", os="host")
    project.variables["CUDABOX_DEBIAN_MIRROR"] = server.url
    done = project.run("--dry-run", "--allow", "host")
    assert [cell["axes"]["cuda"] for cell in done.json["cells"]] == ["12.0"]
    assert done.stderr.count("doing without Debian's packages of CUDA") == 1


@pytest.mark.thorough
@pytest.mark.parametrize("cuda", ["11.2", "11.8"])
def test_debians_toolkit_has_only_the_named_components(project, cuda):
    project.write("a.cu", "#include <nvrtc.h>\nint main() { int v; return nvrtcVersion(&v, &v); }")
    run = """
        test -z "$(find $CUDA_HOME/ -xtype l -o -name '*cublas*')"
        nvcc a.cu -lnvrtc
        LD_LIBRARY_PATH=$CUDA_HOME/lib64 ./a.out
        compute-sanitizer --version
        cuobjdump --list-elf a.out
    """
    recipe(project, cuda, run, components=["nvrtc", "sanitizer", "cuobjdump"])
    done = project.run()
    assert done.statuses == ["passed"], done.log()
    recipe(project, cuda, "nvcc a.cu -lnvrtc")
    assert "nvrtc" in project.run().cell["diagnosis"]["advice"]


@pytest.mark.thorough
def test_a_texture_reference_bisects_to_cuda_12(project):
    project.write("a.cu", TEXTURE)
    recipe(project, "12.4", "nvcc -c a.cu")
    done = project.cudabox("bisect", "recipe.yaml", "--good", "11.2", "--bad", "12.4", "--json")
    assert (done.code, done.json["last_good"], done.json["first_bad"]) == (0, "11.8", "12.0")
    [boundary] = done.json["boundaries"]
    assert boundary["diagnosis"]["rule"] == "texture-references"


@pytest.mark.thorough
def test_repro_takes_the_reporters_cuda_11(project):
    project.variables["CUDABOX_REGISTRY_MIRROR"] = "none"
    project.write("source/a.cu", "int main() {}")
    project.write(
        "report.txt",
        """\
        With CUDA 11.2:
        $ nvcc -arch=sm_89 a.cu
        nvcc fatal   : Value 'sm_89' is not defined for option 'gpu-architecture'
        """,
    )
    done = project.cudabox("repro", "report.txt", "--source", "source", "--json")
    assert done.json["reproduced"] is True, done.stdout
    assert [each["cell"]["toolchain"]["cuda"] for each in done.json["tried"]] == ["11.2.2"]
