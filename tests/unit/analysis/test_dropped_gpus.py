"""A new driver no longer runs old GPUs."""

import pytest

from cudabox.analysis.binaries.compatibility import outlook
from cudabox.analysis.binaries.device_code import Code, DeviceCode


@pytest.mark.parametrize(
    ("gpu", "driver", "verdict"), [(70, 580, "runs"), (70, 590, "fails"), (75, 590, "runs")]
)
def test_a_target_fails_on_a_driver_that_has_dropped_its_gpu(gpu, driver, verdict):
    binary = DeviceCode(frozenset([frozenset([Code(70)])]), frozenset(), "12.9")
    assert outlook(binary, gpu, driver).verdict == verdict
