"""Whether a build that failed may have left errors unseen."""

import pytest

from cudabox.mend.keep_going import has_stopped_early


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("[1/2] c++ -c b.cpp\n[2/2] nvcc -c a.cu\nFAILED: a.o\n", False),
        ("[1/1] c++ -c b.cpp\n[1/3] nvcc -c a.cu\nFAILED: a.o\n", True),
        ("[1/1] nvcc -c a.cu\nFAILED: a.o\nmake: *** [Makefile:2: ops] Error 1\n", True),
        ("error: the script gives up\n", False),
    ],
)
def test_only_a_tool_with_commands_left_has_stopped_early(log, expected):
    assert has_stopped_early(log) == expected
