"""What a build file already says is changed in place."""

import pytest
from build_files import printed
from porting import TextFiles

from cudabox.analysis.diagnosis.remedies import parse_remedies
from cudabox.knowledge.cuda_index import cuda_index
from cudabox.mend.edits import TextEdit
from cudabox.mend.knobs import read_build
from cudabox.mend.patching.dialects import build_paths, dialect_of
from cudabox.mend.patching.rewrites import applies_since, rewrites
from cudabox.mend.patching.settings import written_into
from cudabox.model.environment import CUDA_HOME
from cudabox.project.readers.shell import BuildFile

CMAKE = "CMakeLists.txt"
CXX_17 = "compile -std=c++17"


class Files(dict):
    paths = property(list)

    def text(self, path):
        return self[path]


def rewritten(remedy, path, text, error="", torch=""):
    files = Files({path: f"{text}\n"})
    ways = list(rewrites(parse_remedies(remedy)[0], files, [path], "13.2", error, torch))
    return ways[0][0].texts(files)[path].removesuffix("\n") if ways else text


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("setup.py", 'dialect = 14\nprint("-O2", f"-std=c++{dialect}")'),
        ("setup.py", "std = '14'\nprint('-std=c++' + std)"),
        ("setup.py", "std = 14\nprint('-std=c++%d' % std)"),
        ("setup.py", "flags = ['-std=c++14', '--std', 'c++14']\nprint(*flags)"),
        ("Makefile", "STD ?= c++14\nall:\n\tnvcc -std=$(STD)"),
        ("Makefile", "A = --std c++14 -Xcompiler -std=gnu++14\nall:\n\tnvcc $(A)"),
        ("Makefile", "all:\n\tX=1 nvcc -O2 -std=c++14"),
        ("build.sh", "STD=14\nnvcc -std=c++$STD"),
    ],
)
@pytest.mark.parametrize(
    ("error", "last_old", "first_new"),
    [("Thrust requires at least C++17", "12.9", "13.0"), ("no std::optional", "10.2", "11.0")],
)
def test_only_newer_toolkits_get_the_standard(tmp_path, path, text, error, last_old, first_new):
    after, dialect = rewritten(CXX_17, path, text, error), dialect_of(path)
    old = printed(tmp_path, text, dialect, last_old)
    assert printed(tmp_path, after, dialect, last_old) == old
    assert printed(tmp_path, after, dialect, first_new) == old.replace("14", "17") != old


def test_meson_gets_a_standard_only_where_a_guard_can_stand():
    start, target = "project('a', default_options: ['cuda_std=c++14'])", "a = ['cuda_std=c++14']"
    assert rewritten(CXX_17, "meson.build", start, "CUB") == start
    assert rewritten(CXX_17, "meson.build", f"{start}\n{target}", "CUB") == (
        f"{start}\nif meson.get_compiler('cuda').version().version_compare('<13')\n"
        f"  {target}\nelse\n  {target.replace('14', '17')}\nendif"
    )


BUILDS = [
    ("Makefile", "FLAGS = -O2 @\nall:\n\tnvcc $(FLAGS) -c a.cu"),
    ("Makefile", "all:\n\tnvcc -O2 @ -c a.cu"),
    ("build.sh", "nvcc -O2 @ -c a.cu && nvcc @ -c b.cu"),
    ("setup.py", "flags = {'nvcc': ['-O2', '@']}\nprint(*flags['nvcc'])"),
]


@pytest.mark.parametrize(("path", "text"), BUILDS)
@pytest.mark.parametrize(
    ("remedy", "old", "new", "kept_on", "changed_on"),
    [
        ("arch 90", "-arch=sm_80", "-arch=sm_90", "13.1", "13.2"),
        ("replace -G", "-G", "", "12.9", "13.0"),
        ("without ^-D__CUDA_NO_", "-D__CUDA_NO_HALF_OPERATORS__", "", "13.1", "13.2"),
        ("without ^-rdc=true$", "-rdc=true", "", "13.1", "13.2"),
        ("without -flto", "-Xcompiler=-fopenmp,-flto", "-Xcompiler=-fopenmp", "13.1", "13.2"),
        ("replace -G -g", "-G", "-g", "12.9", "13.0"),
        ("replace -std=c++20 -std=c++17", "-std=c++20", "-std=c++17", "12.0", "11.8"),
    ],
)
def test_other_toolkits_keep_a_flag(tmp_path, path, text, remedy, old, new, kept_on, changed_on):
    before, dialect = text.replace("@", old), dialect_of(path)
    after = rewritten(remedy, path, before, "nvcc fatal")
    for cuda, expected in ((kept_on, before), (changed_on, text.replace("@", new))):
        words = printed(tmp_path, expected, dialect, cuda).split()
        assert printed(tmp_path, after, dialect, cuda).split() == words


@pytest.mark.parametrize(("path", "text"), BUILDS)
@pytest.mark.parametrize(
    ("remedy", "flags"),
    [
        (CXX_17, "-std=c++17"),
        ("nvcc -diag-suppress=177", "-diag-suppress=177"),
        ("nvcc -D__CUDA_NO_HALF_OPERATORS__", "-D__CUDA_NO_HALF_OPERATORS__"),
        ("arch gpu", "-gencode arch=compute_120,code=sm_120"),
    ],
)
def test_older_toolkits_get_no_added_flag(tmp_path, path, text, remedy, flags):
    before, dialect = text.replace("@", "-g") + "\n", dialect_of(path)
    since = applies_since(parse_remedies(remedy)[0], "13.2", "CUB")
    edit = TextEdit("FLAGS" if "FLAGS" in text else "NVCC_APPEND_FLAGS", (), "append", flags)
    after = written_into([path], edit, since).texts(Files({path: before}))[path]
    old = printed(tmp_path, before, dialect, "12.9").split()
    assert printed(tmp_path, after, dialect, "12.9").split() == old
    assert flags in printed(tmp_path, after, dialect, "13.2")


@pytest.mark.parametrize(
    ("library", "since"), [("nvJitLink", "12.9"), ("cublasLt", "12.9"), ("cudart", "")]
)
def test_only_a_library_that_older_toolkits_lack_gets_a_guard(library, since):
    assert applies_since(parse_remedies(f"link -l{library}")[0], "12.9.1", "") == since


def test_a_line_that_is_added_stands_behind_the_guard():
    files = Files({CMAKE: "project(a CUDA)\nadd_library(a a.cu)\n"})
    edit = written_into([CMAKE], TextEdit("CUDAFLAGS", (), "append", "-std=c++17"), "13")
    assert edit.texts(files)[CMAKE] == (
        "project(a CUDA)\nif(NOT CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13)\n"
        "  set(CMAKE_CUDA_STANDARD 17)\nendif()\nadd_library(a a.cu)\n"
    )


def test_a_change_that_can_have_no_guard_is_not_made():
    files = Files({"build.sh": "nvcc ${FLAGS:--O2 -G} a.cu\n"})
    edit = TextEdit("FLAGS", (), "replace", "-g", "-G")
    assert written_into(list(files), edit).texts(files)
    assert not written_into(list(files), edit, "13").texts(files)


def test_the_standard_of_another_toolkit_or_system_stays():
    others = (
        "if(CUDA_VERSION_MAJOR LESS_EQUAL 8)\n  set(STD 11)\nelseif(USE_HIP)\n  set(STD 14)\n"
        "elseif(WIN32)\n  set(STD 14)\nendif()\nset(CMAKE_CXX_STANDARD ${STD})"
    )
    assert rewritten(CXX_17, CMAKE, f"find_package(CUDA)\nset(STD 14)\n{others}", "CUB") == (
        "find_package(CUDA)\nif(CUDA_VERSION VERSION_LESS 13)\n  set(STD 14)\nelse()\n"
        f"  set(STD 17)\nendif()\n{others}"
    )


def test_the_standard_is_raised_for_nvcc_alone_first():
    host = "set(CMAKE_CXX_STANDARD 14)\n"
    files = Files({CMAKE: f"project(a CUDA)\n{host}set(CMAKE_CUDA_STANDARD 14)\n"})
    ways = rewrites(parse_remedies(CXX_17)[0], files, [CMAKE], "13.2", "")
    assert [edit.texts(files)[CMAKE].count("STANDARD 17") for [edit] in ways] == [1, 2]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("['-std=c++14']", "[]"),
        ("['-O3', '-std=c++14',\n  '-g']", "['-O3',\n  '-g']"),
        ("['-O3', '-std=c++14']", "['-O3']"),
        ("['-Xcompiler', '-std=c++14', '-O2']", "['-O2']"),
        ('["-std=c++11", "-O3"]  # "-std=c++14", once', '["-O3"]  # "-std=c++14", once'),
        ("[\n  '-O3',\n  '-std=c++14',\n]", "[\n  '-O3',\n]"),
    ],
)
def test_pytorch_is_left_to_choose_its_standard(before, after):
    start = "from torch.utils.cpp_extension import BuildExtension\nflags = "
    assert rewritten(CXX_17, "setup.py", start + before, torch="2.4") == start + after


def test_only_the_pytorch_that_needs_it_gets_a_newer_standard():
    start = "from torch.utils.cpp_extension import BuildExtension\n"
    text = f"{start}host = ['-std=c++14']\ndevice = ['-std=c++17']"
    assert rewritten("compile -std=c++20", "setup.py", text, torch="2.16") == (
        f'import torch\n{start}host = []\nif torch.__version__ < "2.16":\n'
        "    device = ['-std=c++17']\nelse:\n    device = ['-std=c++20']"
    )


@pytest.mark.parametrize(
    ("text", "guard"),
    [
        ("import torch\nsetup(a=['-std=c++17'], b=['--std=c++17'])", "torch.__version__"),
        ("from torch import x\nsetup(a=['-std=c++17'])\nimport torch", "import torch\nfrom"),
        ("import os\nsetup(a=['-std=c++17'])\nimport torch", "nvcc --version"),
    ],
)
def test_a_standards_guard_uses_only_what_is_imported_and_repeats_no_call(text, guard):
    new = rewritten("compile -std=c++20", "setup.py", text, torch="2.16")
    assert (guard in new, "c++20" in new, new.count("setup(")) == (True, True, 1)


@pytest.mark.parametrize("remedy", ["without -flto", "replace -flto"])
def test_a_dropped_flag_takes_its_xcompiler_along(remedy):
    new = rewritten(remedy, "setup.py", "import os\nflags = ['-Xcompiler', '-flto', '-G']", "nvcc")
    assert new.endswith("flags = [*optional_flag, '-G']")
    assert "optional_flag = ['-Xcompiler', '-flto']" in new


def test_no_standard_is_lowered_and_no_comment_changed():
    text = "A = -std=c++20 # not -std=c++11\nB = -std=c11\nWIDTH = 14"
    assert rewritten(CXX_17, "Makefile", text) == text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "\t$(FC) -lstdc++ $(F_OBJECTS) -lcudart k.o -o a",
            "\t$(FC) $(F_OBJECTS) k.o -lstdc++ -lcudart -o a",
        ),
        ("L = -Lx -lcudart\na:\n\tg++ $(L) -o $@ $^", "L = -Lx -lcudart\na:\n\tg++ -o $@ $^ $(L)"),
        ("\tg++ -lcudart a.o -o a && cp b.o c.o", "\tg++ a.o -lcudart -o a && cp b.o c.o"),
        ("\tg++ -lcudart -c a.cpp", None),
        ("\tnvcc -lineinfo -lcudart a.o", None),
        ("\tg++ -Wl,--whole-archive -lcudart -Wl,--no-whole-archive a.o", None),
    ],
)
def test_libraries_move_behind_the_objects(before, after):
    assert rewritten("link -lcudart", "Makefile", before) == (after or before)


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        (
            "Makefile",
            "CXXFLAGS = -fopenmp\nNVCCFLAGS = -fopenmp\na:\n\tnvcc -Xcompiler -fopenmp -fopenmp",
            "CXXFLAGS = -fopenmp\nNVCCFLAGS = @\na:\n\tnvcc -Xcompiler -fopenmp @",
        ),
        (CMAKE, 'set(CMAKE_CUDA_FLAGS "-fopenmp")', 'set(CMAKE_CUDA_FLAGS "@")'),
        (CMAKE, 'set(CMAKE_CXX_FLAGS "-fopenmp")', 'set(CMAKE_CXX_FLAGS "-fopenmp")'),
        (
            CMAKE,
            "target_compile_options(cu PUBLIC -fopenmp)",
            "target_compile_options(cu PUBLIC $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=>-fopenmp)",
        ),
    ],
)
def test_a_host_flag_is_changed_only_for_nvcc(path, before, after):
    changed = rewritten("replace -fopenmp -Xcompiler=-fopenmp", path, before)
    assert changed == after.replace("@", "-Xcompiler=-fopenmp")


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        (
            "cmake-minimum",
            "cmake_minimum_required(VERSION 2.8.12)",
            "cmake_minimum_required(VERSION 3.5)",
        ),
        ("cmake-minimum", "cmake_minimum_required(VERSION 3.1...3.20)", None),
        ("cmake-minimum", "cmake_minimum_required(VERSION 3.10)", None),
        ("cmake-minimum", "cmake_policy(SET CMP0104 OLD)", None),
        (
            "cmake-minimum",
            "cmake_policy(SET CMP0026 OLD)",
            "if(CMAKE_VERSION VERSION_LESS 4)\n  cmake_policy(SET CMP0026 OLD)\nendif()",
        ),
        (
            "cccl-folder",
            "find_path(T NAMES thrust/version.h\n  HINTS ${D})",
            "find_path(T NAMES thrust/version.h\n  HINTS ${D} PATH_SUFFIXES cccl)",
        ),
        ("cccl-folder", "find_path(Z zlib.h)", None),
    ],
)
def test_cmakes_own_ways(name, before, after):
    assert rewritten(f"edit {name}", CMAKE, before) == (after or before)


def test_the_topmost_file_is_tried_alone_and_then_each_has_its_own_edit():
    files = Files.fromkeys([CMAKE, f"sub/{CMAKE}"], "set(CMAKE_CXX_STANDARD 11)\n")
    ways = rewrites(parse_remedies(CXX_17)[0], files, list(files), "13.2", "")
    assert [[list(edit.texts(files)) for edit in way] for way in ways] == [
        [[CMAKE]],
        [[CMAKE], [f"sub/{CMAKE}"]],
    ]


def test_a_flag_of_gcc_goes_among_those_for_gcc():
    files = Files(Makefile="FLAGS_GNU = -O2\nFLAGS_PGI = -O2\nFLAGS = $(FLAGS_$(COMPILER))\n")
    edit = written_into(list(files), TextEdit("FLAGS", (), "append", "-std=legacy"))
    assert edit.texts(files)["Makefile"].startswith(
        "FLAGS_GNU = -O2 -std=legacy\nFLAGS_PGI = -O2\n"
    )


@pytest.mark.parametrize(
    "lines",
    [
        "project(a CUDA)\n@add_library(a a.cu)\n",
        "project(a CXX)\nif(GPU)\n  enable_language(CUDA)\nendif()\n@add_library(a a.cu)\n",
        "project(a CXX)\nif(GPU)\n  enable_language(CUDA)\n@  add_library(a a.cu)\nendif()\n",
    ],
)
def test_a_standard_that_cmake_was_not_given_comes_before_the_targets(lines):
    files = Files({CMAKE: lines.replace("@", "")})
    edit = written_into([CMAKE], TextEdit("CUDAFLAGS", (), "append", "-std=c++17"))
    assert edit.texts(files)[CMAKE] == lines.replace("@", "set(CMAKE_CUDA_STANDARD 17)\n")


@pytest.mark.parametrize(
    "lines",
    [
        "if(GPU)\n  find_package(CUDAToolkit)\nelse()\n  set(A 1)\nendif()\n@add_library(a a.cc)\n",
        "if(A)\n  find_package(CUDAToolkit)\nelseif(B)\nendif()\n@add_library(a a.cc)\n",
        "add_subdirectory(json)\nfind_package(CUDAToolkit)\n@add_library(a a.cc)\n",
    ],
)
def test_a_folder_of_the_toolkit_is_added_where_cmake_has_found_that(lines):
    files = Files({CMAKE: "project(a CXX)\n" + lines.replace("@", "")})
    edit = written_into([CMAKE], TextEdit("CXXFLAGS", (), "append", f"-I{CUDA_HOME}/include/cccl"))
    added = 'string(APPEND CMAKE_CXX_FLAGS " -I${CUDAToolkit_TARGET_DIR}/include/cccl")\n'
    assert edit.texts(files)[CMAKE].endswith(lines.replace("@", added))


def test_a_flag_is_not_added_in_the_other_branch_of_a_makefile():
    text = "ifdef GPU\nFLAGS = -O2\nelse\nB = 1\nendif\n"
    edit = written_into(["Makefile"], TextEdit("FLAGS", (), "append", "-g"))
    assert edit.texts(Files(Makefile=text))["Makefile"] == f"{text}FLAGS += -g\n"


def test_a_compiler_is_known_under_any_variables_name():
    makefile = BuildFile("Makefile", ("TOOL = mpif90", "OPTS = -O2", "\t$(TOOL) $(OPTS) -c a.f90"))
    roles = {each.name: each.roles for each in read_build([makefile], {}).knobs}
    assert roles["OPTS"] == {"fortran"}


def edited_files(texts, read):
    """Return, for each way to mend a refused sm_35, the files that it edits."""
    error = "Unsupported gpu architecture 'compute_35'"
    ways = rewrites(parse_remedies("arch known")[0], Files(texts), read, "13.2", error)
    return [[path for edit in way for path in edit.texts(Files(texts))] for way in ways]


def test_a_refused_architecture_is_sought_in_files_that_the_build_was_not_seen_to_read():
    texts = {"Makefile": "include $(SYSTEM).mk\n", "linux.mk": "SMS = 35\n", "a.txt": "SMS = 35\n"}
    assert edited_files(texts, ["Makefile"]) == [["linux.mk"]]


def test_a_refused_architecture_is_sought_in_a_branch_that_seems_dead():
    text = 'if(CUDA_VERSION VERSION_LESS "12.0")\n  list(APPEND CUDA_ARCHS 35 50)\nendif()\n'
    assert edited_files({CMAKE: text}, [CMAKE]) == [[CMAKE]]


@pytest.mark.parametrize(
    ("test", "message", "new"),
    [
        ('GREATER_EQUAL "13.0"', "> 12 is not supported", ('GREATER_EQUAL "14.0"', "> 13 is not")),
        ("GREATER 12.9", "13 is unsupported", ("GREATER 13.9", "14 is unsupported")),
        ("GREATER_EQUAL 13.1", "13.1 is not supported", None),
        ("GREATER_EQUAL 13", "13 miscompiles this", None),
        ("LESS 14", "13 is not supported", None),
    ],
)
def test_a_projects_limit_on_cuda_is_raised_by_one_major_version(test, message, new):
    text = f'if(CUDA_VERSION VERSION_{test})\n  message(FATAL_ERROR "CUDA {message}")\nendif()'
    after = rewritten("edit cuda-limit", CMAKE, text)
    assert all(each in after for each in new) if new else after == text


def test_nvtxs_library_is_linked_only_where_it_was_found():
    text = "find_library(TOOLS nvToolsExt)\ntarget_link_libraries(a ${TOOLS} ${Z})"
    new = text.replace("${TOOLS}", "$<$<BOOL:${TOOLS}>:${TOOLS}>")
    assert rewritten("edit nvtx-target", CMAKE, text) == new


def test_a_library_that_is_gone_is_dropped_by_its_bare_name_too():
    text = "project(a CUDA)\ntarget_link_libraries(a m nvToolsExt)"
    assert rewritten("replace -lnvToolsExt", CMAKE, text, "cannot find -lnvToolsExt").endswith(
        "VERSION_LESS 13)\n  set(OPTIONAL_FLAG nvToolsExt)\nendif()\n"
        "target_link_libraries(a m ${OPTIONAL_FLAG})"
    )


def test_a_flag_for_nvcc_goes_into_a_list_that_setup_py_assigns():
    files = Files({"setup.py": 'extra["nvcc"] = ["-O3"]\n'})
    edit = written_into(["setup.py"], TextEdit("NVCC_APPEND_FLAGS", (), "append", "-g"))
    assert edit.texts(files) == {"setup.py": 'extra["nvcc"] = ["-O3", "-g"]\n'}


def with_compilers_that_refuse(folder, flag):
    for name in ("cc", "c++", "g++"):
        (folder / name).write_text(f'#!/bin/sh\ncase "$*" in *{flag}*) exit 1;; esac\n')
        (folder / name).chmod(0o755)


HOST_BUILDS = [
    ("Makefile", "FLAGS = -O2 @\nall:\n\t@echo $(FLAGS)"),
    ("build.sh", "env echo -O2 @ -c a.cpp"),
    ("setup.py", "flags = ['-O2', '@']\nprint(*flags)"),
]


@pytest.mark.parametrize(("path", "text"), HOST_BUILDS)
@pytest.mark.parametrize(
    ("flag", "error"),
    [
        ("-fno-plt", "g++: error: unrecognized command-line option '-fno-plt'"),
        ("-march=x86-64", "cc1: error: bad value 'x86-64' for '-march=' switch"),
        ("-Wl,--gc-sections", "/usr/bin/ld: unrecognized option '--gc-sections'"),
    ],
)
def test_a_refused_flag_stays_for_the_compilers_that_take_it(tmp_path, path, text, flag, error):
    before, dialect = text.replace("@", flag).replace(f"{flag}echo", "@echo"), dialect_of(path)
    after = rewritten(f"replace {flag.removeprefix('-Wl,')}", path, before, error)
    old = printed(tmp_path, before, dialect, "13.2")
    assert printed(tmp_path, after, dialect, "13.2") == old  # with this machine's gcc
    with_compilers_that_refuse(tmp_path, flag)
    assert printed(tmp_path, after, dialect, "13.2") == old.replace(f" {flag}", "") != old


@pytest.mark.parametrize("flag", ["-std=gnu17", "-march=x86-64", "-Wno-error=unused-label"])
def test_a_compiler_that_refuses_an_added_flag_does_not_get_it(tmp_path, flag):
    files = Files(Makefile="FLAGS = -O2\nall:\n\t@echo $(FLAGS)\n")
    since = applies_since(parse_remedies(f"compile {flag}")[0], "13.2", "")
    edit = written_into(list(files), TextEdit("FLAGS", (), "append", flag), since)
    after = edit.texts(files)["Makefile"]
    assert printed(tmp_path, after, "make", "13.2") == f"-O2 {flag}"
    with_compilers_that_refuse(tmp_path, flag)
    assert printed(tmp_path, after, "make", "13.2") == "-O2"


def test_a_flag_that_an_old_nvcc_lacks_is_not_taken_from_newer_ones():
    text = 'project(a CUDA)\nset(CMAKE_CUDA_FLAGS "-O2 -t0")'
    after = rewritten("replace -t0", CMAKE, text, "nvcc fatal   : Unknown option '-t0'")
    assert "execute_process(COMMAND ${NVCC_PROGRAM} -t0 -E " in after
    assert after.endswith(
        'if(FLAG_STATUS EQUAL 0)\n  set(OPTIONAL_FLAG "-t0")\nendif()\n'
        'set(CMAKE_CUDA_FLAGS "-O2 ${OPTIONAL_FLAG}")'
    )


def test_every_library_that_came_after_the_oldest_indexed_toolkit_gets_a_guard():
    index = cuda_index()
    later = [e for e in index._fields["libraries"] if index.library(e).has[0] != index.versions[0]]
    remedies = (parse_remedies(f"link -l{each}")[0] for each in later if ".alt" not in each)
    assert {applies_since(each, "13.2", "") for each in remedies} == {"13.2"}


IMPORT = "from torch.utils.cpp_extension import CUDAExtension"
CCCL = 'f"{CUDA_HOME}/include/cccl"'


def in_setup_py(text, flag):
    edit = written_into(["setup.py"], TextEdit("CXXFLAGS", (), "append", flag))
    return edit.texts(Files({"setup.py": text}))["setup.py"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("CUDAExtension(n, s)", f"CUDAExtension(n, s, include_dirs=[{CCCL}])"),
        ("CUDAExtension(n, include_dirs=f())", f"CUDAExtension(n, include_dirs=f() + [{CCCL}])"),
        (
            "CUDAExtension(include_dirs=(a,) if b else None)",
            f"CUDAExtension(include_dirs=(a, {CCCL},) if b else [{CCCL}])",
        ),
        (
            "CUDAExtension(include_dirs=a or b)",
            f"CUDAExtension(include_dirs=(a or b) + [{CCCL}])",
        ),
        (
            "d = [a]\nCUDAExtension(include_dirs=d)",
            f"d = [a, {CCCL}]\nCUDAExtension(include_dirs=d)",
        ),
    ],
)
def test_a_folder_of_the_toolkit_goes_into_an_extensions_include_dirs(before, after):
    new = in_setup_py(f"{IMPORT}\n{before}\n", f"-I{CUDA_HOME}/include/cccl")
    assert new == f"{IMPORT}, CUDA_HOME\n{after}\n"


def test_a_guard_never_stands_between_the_items_of_a_list():
    text = 'import torch\nif a:\n    flags["nvcc"] = [\n        "-O2",\n    ]\n'
    edit = written_into(["setup.py"], TextEdit("NVCC_APPEND_FLAGS", (), "append", "-G"), "12")
    new = edit.texts(Files({"setup.py": text}))["setup.py"]
    assert new.endswith('    flags["nvcc"] = [\n        "-O2",\n        *optional_flag,\n    ]\n')


def test_an_edit_that_python_cannot_parse_is_not_proposed():
    text = "import os\ntry: flags = f('-O2 -G')\nexcept OSError: pass"
    assert rewritten("replace -G", "setup.py", text, "nvcc") == text


def test_a_folder_of_the_project_is_found_from_where_ninja_compiles():
    new = in_setup_py(
        f"{IMPORT}\nCUDAExtension(n, ['a.cu'], include_dirs=['src'])\n", "-I/work/src"
    )
    assert new.startswith("import os\n")
    assert new.endswith("include_dirs=['src', os.path.abspath('src')])\n")


@pytest.mark.parametrize(
    ("command", "setup", "expected"),
    [
        ("pip install .", "setup()", ["setup.py", "ops/setup.py"]),
        ("cd ops && pip install .", "setup()", ["ops/setup.py", "setup.py"]),
        ("pip install .", "run(['cmake'])", ["setup.py", "ops/setup.py", CMAKE]),
    ],
)
def test_pip_reads_cmakes_files_only_if_the_package_says_so(command, setup, expected):
    files = TextFiles({"setup.py": setup, "ops/setup.py": "", CMAKE: ""})
    assert build_paths(files, [BuildFile("", (command,))]) == expected


def test_a_library_that_cuda_9_lost_is_dropped_from_there_on():
    error = "/usr/bin/ld: cannot find -lnppi"
    assert applies_since(parse_remedies("replace -lnppi")[0], "11.2", error) == "9"
