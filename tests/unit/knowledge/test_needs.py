"""What plain `init` takes from the table of providers, with no build to prove it."""

import pytest

from cudabox.project.files import ProjectFiles
from cudabox.project.ways import ways_to_build

MAIN = "__global__ void k() {}\nint main() {}\n"
CMAKE = "project(a CUDA)\nadd_executable(a a.cu)\n"
OPTIONAL = 'option(VIEW "" OFF)\nif(VIEW)\nfind_package(VTK REQUIRED)\nendif()\n'
CHECK = "AC_INIT\nAC_CHECK_HEADERS([infiniband/verbs.h],,[AC_MSG_ERROR([no])])\nNVCC=nvcc\n"


@pytest.mark.parametrize(
    ("files", "wanted", "unwanted"),
    [
        ({"configure.ac": CHECK, "Makefile.am": "a:\n\tnvcc a.cu"}, "libibverbs-dev", ""),
        ({"meson.build": "project('a', 'cuda')\nfind_program('nasm')"}, "nasm", ""),
        ({"Makefile": "a:\n\tmpif90 -c p.f90\n\tnvcc a.cu"}, "gfortran libopenmpi-dev", ""),
        (
            {"CMakeLists.txt": f"{CMAKE}{OPTIONAL}find_package(PNG REQUIRED)\n"},
            "libpng-dev",
            "libvtk9-dev",
        ),
        ({"Makefile": "a:\n\tnvcc a.cu -lsnappy\nlibsnappy.a: b.o"}, "", "libsnappy-dev"),
        ({"a.cu": f'#include "event.h"\n{MAIN}'}, "", "libevent-dev"),
        ({"a.cu": f"#include <zstd.h>\n{MAIN}", "zstd.h.in": ""}, "", "libzstd-dev"),
    ],
)
def test_the_packages_of_a_draft(tmp_path, files, wanted, unwanted):
    for name, text in ({"a.cu": MAIN} | files).items():
        (tmp_path / name).write_text(text)
    draft = next(ways_to_build(ProjectFiles(tmp_path, (), lambda: None)))
    assert set(wanted.split()) <= set(draft.packages)
    assert unwanted not in draft.packages
