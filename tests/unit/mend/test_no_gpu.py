"""A setup.py that refuses to build without a GPU is let through by the toolkit alone."""

import os
import sys
from types import SimpleNamespace

import pytest

from cudabox.mend.patching.no_gpu import building_without_a_gpu

REFUSING = [
    "from torch.utils.cpp_extension import CUDA_HOME\n\n\ndef extensions():\n"
    "    if torch.cuda.is_available() and CUDA_HOME is not None:\n        return []\n"
    "    else:\n        raise RuntimeError('no CUDA')\n\n\nextensions()\n",
    "if not torch.cuda.is_available():\n    raise RuntimeError('no CUDA')\n",
    "assert torch.cuda.is_available(), 'no CUDA'\n",
]


def architectures_after(script, monkeypatch, *, has_gpu, toolkit):
    torch = SimpleNamespace(cuda=SimpleNamespace(is_available=lambda: has_gpu))
    monkeypatch.setitem(sys.modules, "torch", torch)
    module = SimpleNamespace(CUDA_HOME=toolkit)
    monkeypatch.setitem(sys.modules, "torch.utils.cpp_extension", module)
    monkeypatch.setattr(os, "environ", {})
    exec(script, {})
    return os.environ.get("TORCH_CUDA_ARCH_LIST")


@pytest.mark.parametrize("test", REFUSING)
def test_the_toolkit_decides_and_a_gpu_still_tells_the_architecture(test, monkeypatch):
    script = building_without_a_gpu(f"import torch\n{test}", "python")
    assert architectures_after(script, monkeypatch, has_gpu=False, toolkit="/cuda") == "7.5+PTX"
    assert architectures_after(script, monkeypatch, has_gpu=True, toolkit="/cuda") is None
    with pytest.raises((RuntimeError, AssertionError), match="no CUDA"):
        architectures_after(script, monkeypatch, has_gpu=False, toolkit=None)


def test_a_script_that_builds_for_the_cpu_instead_stays_as_it_is():
    script = "import torch\nif torch.cuda.is_available():\n    sources = ['a.cu']\n"
    assert building_without_a_gpu(script, "python") == script
