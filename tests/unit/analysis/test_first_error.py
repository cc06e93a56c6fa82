from pathlib import Path

import pytest

from cudabox.logs.first_error import first_error
from cudabox.logs.log import Log

TESTS = Path(__file__).parents[2]

BEFORE = """\
checking for error_at_line... no
gcc -Werror -c error.c -o error.o
error.c:3:1: warning: this will be an error: one day
    3 | error: x
rm: cannot remove 'old': No such file or directory
make: [Makefile:2: clean] Error 1 (ignored)
"""
AFTER = """
make[1]: *** [Makefile:9: app] Error 1
make[1]: Leaving directory '/work'
make: *** [Makefile:3: all] Error 2
"""


@pytest.mark.parametrize(
    ("case", "phase", "said"),
    [
        ("arch-removed-sm70", None, "Unsupported gpu architecture 'compute_70'"),
        ("atomicadd-double-default-arch", "compile", "no instance of overloaded function"),
        ("cannot-find-lcuda", "link", "cannot find -lcuda"),
        ("cmake-nvcc-not-on-path", "configure", "No CMAKE_CUDA_COMPILER could be found"),
        ("control-failing-assertion", "run", "Assertion `blocks_for"),
        ("control-syntax-error", "compile", 'expected a ";"'),
        ("cupti-metricscontext-removed", "compile", "was not declared in this scope"),
        ("gcc-too-new", "compile", "unsupported GNU version"),
        ("glibcxx-not-found", "load", "GLIBCXX_3.4.32"),
        ("libcudart-not-found", "load", "libcudart.so.12: cannot open"),
        ("mex-libcudart-not-found", "load", "libcudart.so.12: cannot open"),
        ("mex-undefined-symbol", "load", "undefined symbol: cudaLaunchKernel"),
        ("missing-fpic", "link", "recompile with -fPIC"),
        ("missing-lcuda", "link", "undefined reference to `cuInit'"),
        ("nvcc-symlinked", "compile", "cuda_runtime.h: No such file"),
        ("nvlink-newer-library", "link", "newer than toolkit"),
        ("nvrtc-builtins-missing", None, "failed to open libnvrtc-builtins"),
        ("stub-driver-loaded", None, "CUDA driver is a stub library"),
        ("wgmma-wrong-target", "compile", "'wgmma.fence' not supported"),
    ],
)
def test_the_real_error_is_found_among_makes_chatter(tmp_path, case, phase, said):
    [log] = [*TESTS.glob(f"logs/{case}.txt"), *TESTS.glob(f"cases/reported/{case}/log.txt")]
    (tmp_path / "log").write_text(BEFORE + log.read_text() + AFTER)
    found = first_error(Log.read(tmp_path / "log"))
    assert (said in found.line, found.phase) == (True, phase)


def test_what_make_ignores_after_a_target_has_failed_hides_nothing(tmp_path):
    real = "nvcc fatal   : Unsupported gpu architecture 'sm_60'"
    ending = "make: Target 'all' not remade because of errors.\n"
    (log := tmp_path / "log").write_text(BEFORE + real + AFTER + BEFORE + ending)
    assert first_error(Log.read(log)).line == real


def test_colour_and_bytes_that_are_not_text(tmp_path):
    (tmp_path / "log").write_bytes(b"\xff\xfe\n\x1b[1ma.c:1:2: \x1b[31merror: \x1b[0mno\r\n")
    assert first_error(Log.read(tmp_path / "log")).line == "a.c:1:2: error: no"


def test_an_empty_log_has_no_error(tmp_path):
    (tmp_path / "log").write_text("\n")
    assert first_error(Log.read(tmp_path / "log")) is None


def test_a_name_that_ends_in_error_is_no_error(tmp_path):
    real = "error: could not find native static library `cublas_static`"
    (log := tmp_path / "log").write_text(f"  Downloaded thiserror v1.0.52\n{real}\n")
    assert first_error(Log.read(log)).line == real
