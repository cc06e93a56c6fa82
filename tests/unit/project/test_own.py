"""No package stands in for what a project makes, or keeps in a submodule."""

import io

import pytest

from cudabox.analysis.diagnosis.diagnose import diagnose, rules_with
from cudabox.analysis.diagnosis.witness import Witness
from cudabox.knowledge.providers import Missing, providers_of
from cudabox.logs.log import Log
from cudabox.project.files import ProjectFiles
from cudabox.project.own import OwnThings

LIBZ = Missing("library", "z")
EVENT = Missing("header", "event.h")
SUBMODULE = '[submodule "a"]\n\tpath = ext/'


@pytest.mark.parametrize(
    ("missing", "file", "text", "is_own"),
    [
        (LIBZ, "Makefile", "LIB = out/libz.a\n$(LIB): z.o\n\tar rcs $@ $^\n", True),
        (LIBZ, "Makefile", "app: a.cu libz.a\n\tnvcc a.cu -lz -o app\n", False),
        (LIBZ, "Makefile.am", "lib_LTLIBRARIES = libz.la\n", True),
        (LIBZ, "build.sh", "nvcc -shared z.cu -o lib/libz.so.1\n", True),
        (LIBZ, "build.sh", "ar rcs libz.a z.o\n", True),
        (LIBZ, "CMakeLists.txt", "add_library(z STATIC z.cu)\n", True),
        (LIBZ, "CMakeLists.txt", "add_library(z SHARED IMPORTED)\n", False),
        (LIBZ, "meson.build", "static_library('z', 'z.cu')\n", True),
        (LIBZ, "meson.build", "cc.find_library('z')\n", False),
        (EVENT, "Makefile", "event.h: event.def\n\tcp $< $@\n", True),
        (EVENT, "Makefile", "%.h: %.def\n\tcp $< $@\n", True),
        (EVENT, "Makefile", "%.h: %.y\n\tbison $<\n", False),
        (EVENT, "build.sh", "./generate > event.h\n", True),
        (EVENT, "CMakeLists.txt", 'configure_file(a.txt "${OUT}/event.h")\n', True),
        (EVENT, "CMakeLists.txt", "add_custom_command(OUTPUT a.c event.h COMMAND a)\n", True),
        (EVENT, "meson.build", "custom_target(output: ['a.c', 'event.h'])\n", True),
        (LIBZ, ".gitmodules", f"{SUBMODULE}zlib\n", True),
        (LIBZ, ".gitmodules", f"{SUBMODULE}googletest\n", False),
        (Missing("header", "gtest/gtest.h"), ".gitmodules", f"{SUBMODULE}googletest\n", True),
        (Missing("header", "lodepng.h", is_quoted=True), ".gitmodules", f"{SUBMODULE}a\n", True),
        (Missing("header", "cudnn.h"), ".gitmodules", f"{SUBMODULE}cudnn-frontend\n", False),
    ],
)
def test_what_rules_a_package_out(tmp_path, missing, file, text, is_own):
    (tmp_path / file).write_text(text)
    (tmp_path / "event.def").touch()
    own = OwnThings(ProjectFiles(tmp_path, (), lambda: None))
    assert own.rule_out(missing, providers_of(missing)[0]) is is_own


def test_no_package_is_advised_for_a_library_of_the_projects():
    class OfAProjectWithLibz(Witness):
        def has_own(self, missing, provider):
            return missing == LIBZ

    log = Log(io.BytesIO(b"/usr/bin/ld: cannot find -lz: No such file or directory\n"))
    said = diagnose(log, rules_with([]), OfAProjectWithLibz())[0].diagnosis
    assert said.kind == "project"
    assert "zlib1g-dev" not in said.advice
