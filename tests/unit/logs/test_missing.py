"""What is missing, in the words of Debian 12's tools. Long paths and call stacks are cut."""

import io

import pytest

from cudabox.analysis.diagnosis.diagnose import diagnose, explain_log, rules_with
from cudabox.analysis.diagnosis.witness import Witness
from cudabox.knowledge.providers import providers_of
from cudabox.logs.log import Log
from cudabox.logs.missing import missing_in

CMAKE = "CMake Error at CMakeLists.txt:3 (message):\n  "
MESON = "meson.build:2:0: ERROR: "
OWN_ERROR = 'nvcc -c a.cu\na.cu(2): error: expected a ";"\nmake: *** [Makefile:2: a] Error 2'

FATAL = {
    "a.cu:1:10: fatal error: zlib.h: No such file or directory": "header zlib.h",
    "/usr/bin/ld: cannot find -lz: No such file or directory": "library z",
    "sh: 1: nasm: not found": "program nasm",
    "bash: line 1: nasm: command not found": "program nasm",
    "env: \u2018nasm\u2019: No such file or directory": "program nasm",
    "make: /usr/bin/g++-11: No such file or directory": "program g++-11",
    "make: git: No such file or directory\nmake: *** [Makefile:2: a] Error 127": "program git",
    "gcc: fatal error: cannot execute \u2018f951\u2019: execvp: No such file": "program gfortran",
    "The Open MPI wrapper compiler was unable to find the specified compiler\n"
    "gfortran in your PATH.": "program gfortran",
    "Package opencv4 was not found in the pkg-config search path.": "pkg-config opencv4",
    f"-- Could NOT find PNG (missing: PNG_LIBRARY)\n{CMAKE}Could NOT find ZLIB (missing: "
    "ZLIB_LIBRARY)": "cmake ZLIB",
    f"-- Could NOT find PNG\n-- Could NOT find GLEW\n{CMAKE}We need libpng": "cmake PNG",
    f'{CMAKE}By not providing "FindEigen3.cmake" in CMAKE_MODULE_PATH': "cmake Eigen3",
    f"{CMAKE}Could NOT find Boost (missing: Boost_INCLUDE_DIR program_options\n  filesystem)": (
        "cmake Boost, library boost_program_options, library boost_filesystem"
    ),
    "-- Checking for module 'libpng'\n--   Package 'libpng', required by 'virtual:world', not found"
    "\n-- Checking for modules 'libzstd>=1.2'\n--   Package 'libzstd', required by 'virtual:world',"
    f" not found\n{CMAKE}A required package was not found": "pkg-config libzstd",
    "CMake Error at CMakeLists.txt:3 (find_library):\n"
    "  Could not find Z using the following names: z, zlib": "library z",
    "CMake Error: The following variables are used in this project, but they are set to NOTFOUND.\n"
    "Please set them or make sure they are set and tested correctly in the CMake files:\n"
    'GMP_LIBRARY\n    linked by target "a" in directory /work': "library gmp",
    f"{CMAKE}No CMAKE_Fortran_COMPILER could be found.": "program gfortran",
    f"{CMAKE}protoc executable not found.  Please define the": "program protoc",
    f"Program yasm found: NO\n{MESON}Program 'nasm' not found or not executable": "program nasm",
    f'{MESON}Dependency "libzstd" not found, tried pkgconfig and cmake': "pkg-config libzstd",
    f"{MESON}C shared or static library 'gmp' not found": "library gmp",
    f"{MESON}C header 'gmp.h' not found": "header gmp.h",
    "checking for png.h... no\nchecking for infiniband/verbs.h... no\n"
    "configure: error: ibverbs header files not found": "header infiniband/verbs.h",
    "checking for umad_init in -libumad... no\n"
    "configure: error: libibumad not found": "library ibumad",
    "checking for nasm... no\nconfigure: error: nasm is needed": "program nasm",
    "checking for sdl2-config... no\nconfigure: error: no SDL 2.0": "program sdl2-config",
    "checking for pkg-config... no\nconfigure: error: need pkg-config": "program pkg-config",
    "checking for xml2-config... no\nconfigure: error: need libxml2": "program xml2-config",
    "checking for sdl2-config... no\nconfigure: error: need sdl2-config": "program sdl2-config",
    "configure: error: Package requirements (zlib libzstd >= 1) were not met:\n\n"
    "Package 'libzstd', required by 'virtual:world', not found": "pkg-config libzstd",
    "configure.ac:2: error: possibly undefined macro: AC_PROG_LIBTOOL": "program libtoolize",
    "ModuleNotFoundError: No module named 'Cython'": "python Cython",
}

OPTIONAL = [
    "-- Could NOT find Doxygen (missing: DOXYGEN_EXECUTABLE)\n-- Configuring done",
    f"-- Could NOT find PNG (missing: PNG_LIBRARY)\n{CMAKE}Choose a MODEL",
    f"{CMAKE}Could NOT find Boost: Found unsuitable version",
    'CMake Warning at CMakeLists.txt:3 (find_package):\n  By not providing "Findfmt.cmake" in',
    "checking for png.h... no\nchecking for gcc... gcc\nconfigure: error: give --with-cuda",
    "checking for ifort... no\nconfigure: error: give --with-cuda",
    "./configure: line 7: /usr/bin/file: No such file or directory\nchecking for mt... no",
    f"./configure: line 9: nasm: command not found\nno\nchecking for mt... no\n{OWN_ERROR}",
    "./configure: line 8: python: command not found\n./configure: line 9: bc: command not found\n"
    f"configure: WARNING: no manual\nconfigure: creating ./config.status\n{OWN_ERROR}",
    "Package libpng was not found in the pkg-config search path.\nNo package 'libpng' found\n"
    f"-- Configuring done\n{OWN_ERROR}",
    "Run-time dependency libzstd found: NO (tried pkgconfig and cmake)",
    f"/bin/sh: 1: git: not found\n{OWN_ERROR}",
    "FileNotFoundError: [Errno 2] No such file or directory: 'words'",
]


def read(text):
    return Log(io.BytesIO(f"{text}\n".encode()))


@pytest.mark.parametrize(("text", "expected"), FATAL.items(), ids=FATAL.values())
def test_what_a_tool_gave_up_on_is_read_and_explained(text, expected):
    things = missing_in(read(text))
    assert ", ".join(f"{each.kind} {each.name}" for each in things) == expected
    first = explain_log(read(text), rules_with([]))[0]
    assert providers_of(things[0])[0].in_a_recipe in first.advice


@pytest.mark.parametrize("text", OPTIONAL)
def test_what_a_build_can_do_without_is_not_missing(text):
    assert missing_in(read(text)) == []


@pytest.mark.parametrize("text", [each for each in OPTIONAL if OWN_ERROR in each])
def test_what_a_build_went_on_without_is_not_blamed(text):
    assert explain_log(read(text), rules_with([]))[0].kind == "project"


@pytest.mark.parametrize(
    "text",
    [
        "/usr/bin/ld: cannot find -lcublas_static: No such file or directory",
        f'{CMAKE}Target "a" links to:\n    CUDA::cublas_static\n\n  but the target was not found.',
    ],
)
def test_a_static_library_is_the_toolkits_lack(text):
    class Slim(Witness):
        cuda = "12.9"

        def locate(self, name):
            return []

    [found] = diagnose(read(text), rules_with([]), Slim())
    assert "cudabox's slim toolkits" in found.diagnosis.cause
    assert (found.diagnosis.kind, found.remedies) == ("environment", ())
