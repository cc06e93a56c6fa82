"""What `init --try` counts as built, whom it blames, and which draft it keeps."""

from dataclasses import replace
from types import SimpleNamespace as Fake
from unittest.mock import Mock

import pytest

from cudabox.commands.init import FirstRecipe
from cudabox.commands.init_goal import shortfall
from cudabox.commands.init_remedies import completed
from cudabox.commands.init_try import RecipeSearch, _Way
from cudabox.mend.edits import ToolchainEdit
from cudabox.mend.loop import Proposal, Round, Standing
from cudabox.mend.patching.unbuilt import cuda_sources_built
from cudabox.project.draft import RecipeDraft
from cudabox.project.files import Code, ProjectFiles
from cudabox.project.loose import given_value
from cudabox.project.macros import open_macros
from cudabox.project.ways import ways_to_build
from cudabox.report.init import _how_much

KERNEL = "__global__ void k() {}\n"
NVIDIAS = f"/* Copyright 2010 NVIDIA Corporation */\n{KERNEL}"


def recipe_of(*names, **fields):
    draft = RecipeDraft("make", "", [Code(each, "") for each in names])
    return FirstRecipe(None, "", "", draft, [], "", {}, {e: [e] for e in names}, **fields)


def compiled(*stems):
    return Fake(status="passed", compiled_stems=stems, steps=[])


def nvcc_alone(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    [draft] = ways_to_build(ProjectFiles(folder, (), lambda: None), "sources")
    return "\n".join(draft.steps[0].commands)


@pytest.mark.parametrize(
    ("name", "text", "flags"),
    [
        ("configure.ac", "AC_DEFINE([HAVE_CUDA]) AC_DEFINE([HAVE_HIP])", "-DHAVE_CUDA"),
        ("Makefile", "FLAGS = -DHAVE_CUDA -std=c++20", "-std=c++20 -DHAVE_CUDA"),
        ("xmake.lua", 'set_languages("c++20")', "-std=c++20"),
        ("flags.cmake", "set ( CMAKE_CXX_STANDARD 20 )", "-std=c++20"),
        ("Makefile", "FLAGS = -std=c++11 # -DHAVE_CUDA", ""),
        ("Makefile", "FLAGS = -DFAST -DDEBUG", "-DFAST"),
    ],
)
def test_nvcc_alone_gets_the_flags_of_the_build(tmp_path, name, text, flags):
    code = f"#if defined( HAVE_CUDA )\n{KERNEL}#elif defined(HAVE_HIP)\n#endif\n"
    code += f"#ifdef FAST\n{KERNEL}#endif\n#ifdef DEBUG\nint level;\n#endif\n"
    words = nvcc_alone(tmp_path, {"a.cu": code, name: text}).split()
    assert [each for each in words if each.startswith(("-D", "-std"))] == flags.split()


@pytest.mark.parametrize(("main", "is_own"), [(KERNEL, False), (NVIDIAS, True)])
def test_nvidias_samples_are_not_another_projects_code(tmp_path, main, is_own):
    command = nvcc_alone(tmp_path, {"main.cu": main, "by_example/3/dot.cu": NVIDIAS})
    assert ("dot.cu" in command) is is_own


def test_other_peoples_cuda_alone_does_not_count():
    names = "main.cu", "vendor/dot.cu"
    recipe = recipe_of(*names, probes=["vendor/dot.cu"], sources=names)
    assert "is vendored" in shortfall(recipe, compiled("dot"))
    assert shortfall(recipe, compiled("dot", "main")) is None


def test_a_file_is_missed_though_its_namesakes_were_compiled():
    recipe = recipe_of("a/k.cu", "b/k.cu", "c/k.cu")
    assert _how_much(recipe, compiled("k", "k")).endswith("not compiled: 1 of those named k.cu")
    assert "not compiled" not in _how_much(recipe, compiled("k", "k", "k"))


@pytest.mark.parametrize(("left", "is_kept"), [("protoc", True), ("dialect", False)])
def test_a_tool_that_takes_the_error_away_is_kept(left, is_kept):
    def failing(fault):
        return Fake(meets_goal=False, standing=Standing(frozenset([fault]), (0, 1)))

    newer = completed(None, recipe_of(), Proposal((ToolchainEdit("tools", "cmake<4"),), ""))
    after = Round(failing(left), newer.edits, (newer,), Round(failing("dialect")))
    assert after.is_progress is is_kept


def test_the_best_draft_is_not_for_a_folder_without_cuda(monkeypatch):
    search = RecipeSearch(Mock(), Mock(seconds=None), Mock(), str)
    search._ways = [_Way(recipe_of(name), Mock()) for name in ("c/a.c", "cuda/a.cu")]
    monkeypatch.setattr(search, "_write", lambda way: (way.recipe, ""))
    assert search._give_up(recipe_of("cuda/a.cu")).recipe is search._ways[1].recipe


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("README.md", "Build with `nvcc -DTILE=32 a.cu`.", "32"),
        ("Makefile", "SIZE ?= 16\nFLAGS = -DTILE=$(SIZE)", "16"),
        ("CMakeLists.txt", 'set(T "8" CACHE STRING "")\nadd_compile_definitions(TILE=${T})', "8"),
        ("a.vcxproj", "<PreprocessorDefinitions>WIN32;TILE=float;_DEBUG<", "float"),
        ("build.sh", "nvcc -DTILE=$UNSET -DBIG_TILE=2 a.cu", None),
    ],
)
def test_the_value_that_a_project_gives_a_macro(tmp_path, name, text, value):
    (tmp_path / name).write_text(text)
    assert given_value(ProjectFiles(tmp_path, (), lambda: None), "TILE") == value


def test_a_cu_file_counts_as_compiled_with_the_file_that_includes_it(tmp_path):
    includes = {"main.cu": "all.h", "all.h": "a.cu", "a.cu": "b.cu", "b.cu": "all.h"}
    for name, included in {**includes, "idle.cu": "c.cu", "c.cu": "cstdio"}.items():
        (tmp_path / name).write_text(f'#include "{included}"\n')
    dead = '#if 0\n#ifdef A\n#endif\n#include "idle.cu"\n#else\n#include "all.h"\n#endif\n'
    (tmp_path / "main.cu").write_text(dead)
    files = ProjectFiles(tmp_path, (), lambda: None)
    recipe = replace(recipe_of(), cuda_files=files.cuda_compiled_by())
    said = _how_much(recipe, compiled("main")).replace(",", " and")
    assert said.endswith("3 of 5 .cu files; not compiled: c.cu and idle.cu")
    assert cuda_sources_built(files, compiled("main")) == (3, 5)


@pytest.mark.parametrize(
    ("code", "hides", "brings"),
    [
        (f"#ifdef M1\nint a;\n#else\n{KERNEL}#endif", True, False),
        (f"#ifndef M1\n#if X > 1\n#endif\n{KERNEL}#endif", True, False),
        (f"#if !defined(M1)\nint a;\n#else\n{KERNEL}#endif", False, True),
        (f"#if X\n#elif defined(M1)\n{KERNEL}#else\n{KERNEL}#endif", False, False),
        (f"#ifdef M1\nint a;\n#endif\n{KERNEL}", False, False),
    ],
)
def test_what_a_macro_does_to_the_kernels(code, hides, brings):
    [macro] = open_macros([Code("a.cu", code)])
    assert (macro.name, macro.hides_kernels, macro.brings_kernels) == ("M1", hides, brings)
