"""What the author's machine had is changed only once a log shows that it is in the way."""

import pytest

from cudabox.mend.adapting import adaptations
from cudabox.model.recipe import Step

NO_NVCC = "make: /opt/cuda/bin/nvcc: No such file or directory"
NO_GPU = 'CUDA_ARCHITECTURES is set to "native", but no GPU was detected.'
OLD_GPU = "nvcc fatal   : Unsupported gpu architecture 'compute_35'"


class Files(dict):
    def text(self, path):
        return self[path]


def offered(log, texts, run="make"):
    steps = [Step("build", run, "")]
    return [edits for edits, _ in adaptations(log, Files(texts), list(texts), steps, "12.9")]


@pytest.mark.parametrize(
    ("log", "before", "after"),
    [
        (NO_GPU, "X = -arch=native -march=native", "X = -arch=sm_80 -march=native"),
        (NO_NVCC, "X = -I/opt/cuda/include -L/usr/local/cuda-9.0/lib", "X = -I@/include -L@/lib"),
        (
            NO_NVCC,
            "X = /apps/cuda/11.2/bin/nvcc $(T)/opt/cuda.mk",
            "X = @/bin/nvcc $(T)/opt/cuda.mk",
        ),
        (NO_NVCC, "CUDA_DIR := /home/me/tk", "CUDA_DIR := @"),
        (NO_NVCC, "X = /home/me/tk/bin/nvcc", "X = @/bin/nvcc"),
        (
            NO_NVCC,
            "X = /usr/bin/nvcc\nY = $(wildcard /usr/bin/nvcc)",
            "X = @/bin/nvcc\nY = $(wildcard /usr/bin/nvcc)",
        ),
        (
            "make: nvidia-smi: No such file or directory",
            "X = $(shell nvidia-smi -i 0 --query-gpu=compute_cap --format=csv,noheader | tr -d .)",
            "X = $(shell echo 7.5 | tr -d .)",
        ),
        (OLD_GPU, "SMS ?= 30 35 60\nSIZE = 35\nARCH = 64", "SMS ?= 60\nSIZE = 35\nARCH = 64"),
        (
            "Package 'opencv', required by 'virtual:world', not found",
            "X = `pkg-config --libs opencv` `pkg-config opencv4 --cflags` -I/opt/opencv",
            "X = `pkg-config --libs opencv4` `pkg-config opencv4 --cflags` -I/opt/opencv",
        ),
        (
            "list index: 1 out of range (-1, 0)",
            "X = $(shell gcc -dumpversion)",
            "X = $(shell gcc -dumpfullversion -dumpversion)",
        ),
        (OLD_GPU, "X = -arch sm_35\nY = -arch=native", "X = -arch sm_75\nY = -arch=native"),
        ("/bin/sh: 1: g++-4.8: not found", "X = -ccbin /opt/bin/g++-4.8", "X = -ccbin g++"),
        (
            "Instruction 'shfl' without '.sync' is not supported",
            "X = -arch=sm_75",
            "X = -arch=sm_52",
        ),
        (
            "/usr/bin/ld: cannot find -lcublas_static: No such file or directory",
            "X = -lcublas_static -lcufft_static_nocallback -lcudart_static $(L)/libnppc_static.a",
            "X = -lcublas -lcufft -lcudart_static $(L)/libnppc.so",
        ),
        (
            'Target "a" links to: CUDA::curand_static but the target was not found.',
            "X = CUDA::curand_static ${CUDA_cublas_static_LIBRARY} mycublas_static",
            "X = CUDA::curand ${CUDA_cublas_LIBRARY} mycublas_static",
        ),
        ("it compiled no CUDA code", "if torch.cuda.is_available():", "if True:"),
    ],
)
def test_the_patch(log, before, after):
    texts = {"Makefile": f"{before}\n"}
    [patch] = offered(log, texts)[-1]
    assert patch.texts(Files(texts)) == {"Makefile": after.replace("@", "/usr/local/cuda") + "\n"}
    assert offered("a.cu(3): error: expected a ';'", texts) == []


def test_a_steps_own_command():
    [[edit]] = offered(OLD_GPU, {}, run="nvcc -arch=sm_35 a.cu")
    assert edit.applied("nvcc -arch=sm_35 a.cu") == "nvcc -arch=sm_75 a.cu"


@pytest.mark.parametrize(
    "question",
    [
        "if [ -d /opt/cuda-11.8 ]; then F=-DOLD; fi",
        "test -x /opt/cuda-11.8/bin/nvcc && F=-DOLD",
        "if ls /opt/cuda-11.8; then F=-DOLD; fi",
        "ifneq ($(wildcard /opt/cuda-11.8),)",
        'if(EXISTS "/opt/cuda-11.8")',
        'if os.path.isdir("/opt/cuda-11.8"):',
        'if Path("/opt/cuda-11.8").exists():',
        'OLD=/opt/cuda-11.8\n[ -d "$OLD" ] && F=-DOLD',
    ],
)
def test_a_path_that_is_only_tested_for_stays(question):
    texts = {"build.sh": f"{question}\n[ -f a.cu ] && /opt/cuda-10.1/bin/nvcc a.cu\n"}
    [patch] = offered(NO_NVCC, texts)[-1]
    after = f"{question}\n[ -f a.cu ] && /usr/local/cuda/bin/nvcc a.cu\n"
    assert patch.texts(Files(texts)) == {"build.sh": after}
