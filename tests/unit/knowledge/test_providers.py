"""The table of providers, and the preferences that go before it."""

import zipfile

import pytest

from cudabox.knowledge.providers import TABLE_FILE, Missing, Provider, providers_of
from cudabox.project.requirements import requirement_for


@pytest.mark.parametrize(
    ("kind", "name", "key", "provider", "folder"),
    [
        ("header", "infiniband/verbs.h", "packages", "libibverbs-dev", ""),
        ("header", "Eigen/Dense", "packages", "libeigen3-dev", "/usr/include/eigen3"),
        ("header", "libxml/parser.h", "packages", "libxml2-dev", "/usr/include/libxml2"),
        ("header", "cublas_v2.h", "components", "cublas", ""),
        ("header", "nv_decode.h", "components", "cuxxfilt", ""),
        ("header", "cudnn.h", "components", "cudnn", ""),
        ("library", "cufilt", "components", "cuxxfilt", ""),
        ("library", "blas", "packages", "libopenblas-dev", ""),
        ("library", "boost_regex", "packages", "libboost-regex-dev", ""),
        ("pkg-config", "ffnvcodec", "packages", "libffmpeg-nvenc-dev", ""),
        ("cmake", "GTest", "packages", "libgtest-dev", ""),
        ("cmake", "Protobuf", "packages", "libprotobuf-dev", ""),
        ("program", "nasm", "packages", "nasm", ""),
        ("program", "cuobjdump", "components", "cuobjdump", ""),
        ("program", "cargo", "tools", "rust", ""),
    ],
)
def test_the_best_provider(kind, name, key, provider, folder):
    assert providers_of(Missing(kind, name))[0] == Provider(key, provider, folder)


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("header", "cuda_runtime.h cub/cub.cuh thrust/nothing.h hip/hip_runtime.h torch/torch.h"),
        (
            "header",
            "stdio.h filesystem omp.h windows.h config.h utils/logger.h opencv2/gpu/gpu.hpp",
        ),
        ("library", "m stdc++ cudart cuda common"),
        ("program", "nvcc hipcc make sudo cl test"),
        ("cmake", "CUDA CUDAToolkit Threads Torch"),
        ("python", "reqeusts"),
    ],
)
def test_what_nothing_is_installed_for(kind, names):
    assert [name for name in names.split() if providers_of(Missing(kind, name))] == []


def test_the_table_has_none_of_debians_cuda():
    with zipfile.ZipFile(TABLE_FILE) as table:
        lines = b"".join(map(table.read, table.namelist())).decode().split("\n")[1:]
    packages = {line.split()[1] for line in lines}
    assert len(packages) > 10_000
    assert not [e for e in packages if e.startswith(("nvidia-", "libcub-", "libthrust", "libcuda"))]


def test_a_header_in_quotes_may_be_the_projects_own():
    assert providers_of(Missing("header", "event.h"))[0].is_certain
    assert not providers_of(Missing("header", "event.h", is_quoted=True))[0].is_certain
    assert providers_of(Missing("header", "sha256.h", is_quoted=True)) == []


@pytest.mark.parametrize(
    ("kind", "name", "path", "is_own"),
    [
        ("header", "zlib.h", "vendor/zlib.h", True),
        ("header", "zlib.h", "vendor/myzlib.h", False),
        ("header", "a/b.h", "include/a/b.h.in", True),
        ("header", "caffe/proto/caffe.pb.h", "src/caffe.proto", True),
        ("program", "convert", "scripts/convert", True),
        ("program", "python", "scripts/python", False),
    ],
)
def test_what_a_project_has_or_makes_itself(kind, name, path, is_own):
    assert Missing(kind, name).is_among([path]) is is_own


@pytest.mark.parametrize(
    ("module", "text", "requirement"),
    [
        ("einops", "scipy\r\neinops >= 0.6, <1  # why\r\n", "einops>=0.6,<1"),
        ("yaml", 'dependencies = ["a[b]", "PyYAML; os_name==\'posix\'"]', "PyYAML"),
        ("typing_extensions", "install_requires=['typing-extensions']", "typing-extensions"),
        ("einops", "einops-exts\n", None),
        ("mine", "setup(name='mine', packages=['mine'], install_requires=['a'])", None),
        ("torch", "torch\n", None),
    ],
)
def test_a_module_leads_to_pip_only_where_it_is_declared(module, text, requirement):
    assert requirement_for(module, [text]) == requirement


def test_a_name_that_only_coincides_with_a_packages_is_not_certain():
    assert providers_of(Missing("library", "uv"))[0].is_certain
    assert not providers_of(Missing("cmake", "uv"))[0].is_certain
    assert not providers_of(Missing("library", "srt"))[0].is_certain
    assert providers_of(Missing("library", "omp"))[0].name == "libomp-dev"
    assert providers_of(Missing("cmake", "raft")) == []
