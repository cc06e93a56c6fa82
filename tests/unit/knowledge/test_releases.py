"""The tables of what goes with what, and the advice that is made of them."""

import io
import re
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import cudabox
from cudabox.analysis.diagnosis.diagnose import diagnose, explain_log, rules_with
from cudabox.analysis.diagnosis.witness import Witness
from cudabox.fetch.wheels import configured_index, project_files
from cudabox.knowledge.cuda_index import cuda_index
from cudabox.knowledge.gpus import architecture_of_gpu, architectures, driver_of, msvc_versions
from cudabox.knowledge.releases import library_file, library_of_file, releases_for, tables
from cudabox.logs.log import Log
from cudabox.model.components import COMPONENTS
from cudabox.model.versions import version_order

# What advice names by hand, and the tables have not read. The thorough test asks the index.
OTHER_PACKAGES = ("bitsandbytes", "cmake", "triton-windows", "mkl<2024.1")
NAMES_A_PACKAGE = re.compile(
    r"(?:pip install(?: -[\w-]+)* '?|\bwheel (?=[a-z]+-)|(?=nvidia-\w+-cu\d|cupy-cuda))"
    r"([a-z][\w-]+)"
)


def explained(text):
    return explain_log(Log(io.BytesIO(text.encode())), rules_with([]))[0]


def requirements():
    wheels = {each for file in tables()["files"].values() for each in file["wheels"].values()}
    frameworks = {each["requirement"] for rows in tables()["frameworks"].values() for each in rows}
    return [Requirement(each) for each in sorted({*wheels, *frameworks, *OTHER_PACKAGES})]


def test_advice_names_no_package_that_the_tables_lack():
    source = Path(cudabox.__file__).parent
    texts = [each.read_text() for each in (source / "analysis/diagnosis").rglob("*.py")]
    texts += [(source / "knowledge/data/status_causes.yaml").read_text()]
    texts += [(source / "knowledge/data/known_names.yaml").read_text()]
    texts += [f"{rule.advice} {rule.installers} {rule.windows}" for rule in rules_with([])]
    named = {name for text in texts for name in NAMES_A_PACKAGE.findall(text)}
    assert {"nvidia-cudnn-cu12", "jax"} <= named
    assert named <= {each.name for each in requirements()}


@pytest.mark.thorough
def test_the_index_has_every_package_that_advice_can_name(store):
    index, wanted = configured_index(store.context.settings), requirements()
    files = {
        name: project_files(store.context, index, name) for name in {each.name for each in wanted}
    }
    for each in wanted:
        assert list(each.specifier.filter(file.version for file in files[each.name])), each


def test_the_sonames_agree_with_those_that_were_read_from_the_libraries():
    compared = 0
    for file, row in tables()["files"].items():
        name = library_of_file(file)
        if "cuda" in row and ".so" in file and cuda_index().library(name):
            first, last = map(version_order, row["cuda"])
            for cuda in cuda_index().versions_with_soname(name, file):
                compared += 1
                assert first <= version_order(cuda) <= last, (file, cuda)
    assert compared > 100


@pytest.mark.parametrize(
    ("file", "product", "wheel"),
    [
        ("libcudart.so.10.1", "CUDA 10.1", ""),
        ("cudart64_110.dll", "CUDA 11.0 to 11.8", "`nvidia-cuda-runtime-cu11`"),
        ("libcufft.so.11", "CUDA 12.0 to 12.9", "`nvidia-cufft-cu12`"),
        ("libnvToolsExt.so.1", "CUDA 9.2 to 12.8", "`nvidia-nvtx-cu12==12.8.*`"),
        ("libcudnn_ops_infer.so.8", "cuDNN 8", "`nvidia-cudnn-cu12==8.*`"),
        ("libnccl.so.2", "NCCL 2", "`nvidia-nccl-cu12==2.*`"),
        ("libnvinfer.so.10", "TensorRT 10", "`tensorrt==10.*`"),
        ("nvinfer.dll", "TensorRT", ""),
        ("libcublas.so.99", "the CUDA toolkit", ""),
    ],
)
def test_a_file_leads_to_what_has_it(file, product, wheel):
    assert (library_file(file).product, library_file(file).wheel_for("12.4")) == (product, wheel)


def test_a_soname_of_many_toolkits_is_not_put_down_to_one():
    said = explained("OSError: libcurand.so.10: cannot open shared object file: No such file")
    assert "CUDA 10.1 to 13." in said.cause


def test_advice_names_the_release_for_the_toolkit_that_is_there():
    said = explained(
        "RuntimeError: The detected CUDA version (12.1) mismatches the version that was used to "
        "compile PyTorch (11.8)."
    )
    assert "`torch==2.4.*` for CUDA 12.1" in said.advice


@pytest.mark.parametrize(("gpu", "wanted"), [("GTX 1080", "`torch==2.7.*`"), ("RTX 5080", "2.8 ")])
def test_advice_names_the_releases_that_have_the_gpu(gpu, wanted):
    said = explained(f"NVIDIA {gpu} is not compatible with the current PyTorch installation.")
    assert wanted in said.advice


def test_no_release_is_named_for_windows_that_has_no_cuda_there():
    assert releases_for("tensorflow", "11.8", "windows").startswith("`tensorflow==2.10.*`")
    assert releases_for("jax", "12.4", "windows") == ""


def test_each_toolkit_has_just_the_architectures_that_it_lists():
    for cuda, toolkit in tables()["toolkits"].items():
        having = [
            number
            for number, each in architectures().items()
            if version_order(each.first or "0")
            <= version_order(cuda)
            <= version_order(each.last or "99")
        ]
        assert having == toolkit["architectures"], cuda
    assert "CUDA 13.4" in explained("nvcc fatal : Unsupported gpu architecture 'compute_107'").cause


def test_later_toolkits_take_later_compilers_and_need_later_drivers():
    assert list(msvc_versions()) == sorted(msvc_versions(), key=version_order)
    newest = [last for _, last in msvc_versions().values()]
    drivers = [driver_of(cuda)[0] for cuda in tables()["toolkits"]]
    assert (newest, drivers) == (sorted(newest), sorted(set(drivers)))


@pytest.mark.parametrize(
    ("gpu", "number"), [("K2200", 50), ("K1200", 50), ("K2000", 30), ("K4200", 30), ("K5200", 35)]
)
def test_the_quadro_k_series_spans_three_architectures(gpu, number):
    assert architecture_of_gpu(f"Device 0: Quadro {gpu}")[1] == number


def test_a_component_that_is_there_without_its_library_is_not_advised():
    last = COMPONENTS["cuxxfilt"].files[-1]

    class PartlyInstalled(Witness):
        cuda = "13.5"

        def locate(self, name):
            return [f"/usr/local/cuda/{last}"] if last.endswith(f"/{name}") else []

    log = Log(io.BytesIO(b"/usr/bin/ld: cannot find -lcufilt"))
    said = diagnose(log, rules_with([]), PartlyInstalled())[0].diagnosis
    assert said.cause == "this toolkit's cuxxfilt comes without libcufilt"
