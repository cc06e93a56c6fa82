"""C++20 is tried only where an error shows it."""

import io

import pytest

from cudabox.logs.log import Log
from cudabox.mend.standards import shows_cpp20


def shows(error, code):
    return shows_cpp20(Log(io.BytesIO(f"{error}\n  {code}\n  ^\n".encode())))


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ('identifier "concept" is undefined', "concept Small = true;"),
        ('namespace "std" has no member "span"', "std::span<int> all;"),
        ('class "std::map<int, int>" has no member "contains"', "seen.contains(1);"),
        ('name followed by "::" must be a class or namespace name', "std::ranges::sort(all);"),
        ('"auto" is not allowed here', "void show(const auto &x) {"),
        ('expected a ";"', "auto order = a <=> b;"),
        ("'requires' only available with '-std=c++20' or '-fconcepts'", ""),
    ],
)
def test_code_that_is_cpp20(message, code):
    assert shows(f"a.cu(3): error: {message}", code)


@pytest.mark.parametrize(
    ("error", "code"),
    [
        ('a.cu(3): error: identifier "misspelt" is undefined', 'misspelt("requires a GPU");'),
        ('a.cu(3): error: identifier "x" is undefined', "for (auto &each : x) f(each);"),
        ('a.cu(3): error: identifier "x" is undefined', "for (i = 0; i < x; i += a ? 1 : 2) {"),
        ('a.cu(3): error: namespace "std" has no member "optional"', "std::optional<int> a;"),
        ('a.cu(3): error: namespace "std" has no member "is_invocable"', ""),
        ('a.cu(3): error: class "Grid" has no member "contains"', "grid.contains(1);"),
        ("a.c:3:1: error: 'concept' undeclared", "concept = 1;"),
    ],
)
def test_other_errors(error, code):
    assert not shows(error, code)
