"""Reading free text. The reports are made up, in the forms that people use."""

import io
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudabox.analysis.diagnosis.diagnose import rules_with
from cudabox.logs.log import Log
from cudabox.model.errors import UsageError
from cudabox.reproduce.failures import errors_of_failed_command, find_again
from cudabox.reproduce.flags import quoted_flags
from cudabox.reproduce.reading.reader import read_report

RULES = rules_with([])
NVCC = "Cuda compilation tools, release 12.4, V12.4.131"
SMI = "| NVIDIA-SMI 570.86.10     Driver Version: 570.86.10     CUDA Version: 12.8     |"


def read(text, line=None, encoding="utf-8"):
    return read_report(io.BytesIO(textwrap.dedent(text).encode(encoding)), "report", RULES, line)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{SMI}\n{NVCC}", {"cuda": "12.4", "nvcc": "12.4.131", "driver-cuda": "12.8"}),
        (SMI, {"cuda": None, "driver": "570.86.10"}),
        ("Driver Version          : 550.54\nCUDA Version            : 12.4", {"cuda": None}),
        ("nvidia-smi tells me that I have CUDA 12.2", {"cuda": None, "driver-cuda": "12.2"}),
        ("CUDA version (from nvidia-smi): 12.2", {"cuda": None}),
        ("Driver 535.54 (CUDA 12.2), toolkit 11.8", {"cuda": "11.8", "driver": "535.54"}),
        ("cudatoolkit     11.3.1    h2bc_2\ncudnn     8.2.1   cuda11.3_0", {"cuda": None}),
        ("cuda-nvcc       12.1.105    0    nvidia\ncudatoolkit  11.3.1  0", {"cuda": "12.1"}),
        ("I ran conda install cudatoolkit=10.2", {"cuda": None, "runtime-cuda": "10.2"}),
        ("torch 2.3.0+cu121, cuDNN 8.9", {"cuda": None, "torch-cuda": "12.1", "cudnn": "8.9"}),
        ("my torch 2.1 with CUDA 12.1, yet nvcc -V prints 11.7", {"cuda": "11.7"}),
        (
            """
            CUDA used to build PyTorch: 12.1
            OS: Ubuntu 22.04.3 LTS (x86_64)
            GCC version: (Ubuntu 11.4.0-1ubuntu1~22.04) 11.4.0
            Libc version: glibc-2.35
            Python version: 3.10.12 (main) [GCC 9.4.0] (64-bit runtime)
            CUDA runtime version: 11.8.89
            GPU models and configuration: GPU 0: NVIDIA A10
            Nvidia driver version: 535.104.05
            """,
            {"cuda": "11.8", "gcc": "11.4.0", "os": "Ubuntu 22.04", "glibc": "2.35"}
            | {"driver": "535.104.05", "gpu": "NVIDIA A10", "torch-cuda": "12.1"},
        ),
        ("PyTorch built with:\n - GCC 7.3\n - CUDA Runtime 11.3", {"cuda": None, "gcc": None}),
        (
            "-- The CXX compiler identification is GNU 13.2.0\n"
            "-- The CUDA compiler identification is NVIDIA 12.6.85",
            {"cuda": "12.6", "gcc": "13.2.0"},
        ),
        (f"{NVCC}\n-- The CUDA compiler identification is NVIDIA 11.5.119", {"cuda": "11.5"}),
        (f"{NVCC}\n/usr/local/cuda-12.9/bin/nvcc -c a.cu", {"cuda": "12.9"}),
        (f"export CUDA_HOME=/usr/local/cuda-11.8\nCUDA: 12.1\n{NVCC}", {"cuda": "12.4"}),
        ("export PATH=/usr/local/cuda-11.8/bin:$PATH", {"cuda": "11.8"}),
        ("g++ (Debian 12.2.0-14) 12.2.0", {"gcc": "12.2.0", "os": None}),
        ("nvcc -ccbin g++-11 a.cu\ngcc (GCC) 14.2.1 20240910", {"gcc": "11"}),
        ("nvcc -ccbin g++-8 a.cu\ng++-8: No such file or directory", {"gcc": None}),
        (f"/opt/cuda-11.7/bin/nvcc -c a.cu\nsh: nvcc: not found\n{NVCC}", {"cuda": "12.4"}),
        ("- **CUDA/cuDNN version**: 11.2 / 8.1", {"cuda": "11.2"}),
        ("- OS (e.g. Ubuntu 16.04): Fedora 40", {"os": "Fedora 40"}),
        ("### CUDA version\n\n12.6\n\n### GCC\n\nv13.3", {"cuda": "12.6", "gcc": "13.3"}),
        ("| CUDA | 12.6 |\n| OS | Rocky Linux 9.4 |", {"cuda": "12.6", "os": "Rocky Linux 9"}),
        ("I moved from CUDA 12.6 to 13.0 today", {"cuda": "13.0"}),
        ("It works with CUDA 12.8 and fails with CUDA 13.1", {"cuda": "13.1"}),
        ("The manual says it requires CUDA 11.0", {"cuda": None}),
        ("a.h:1:2: error: #error -- gcc 9 and up are refused", {"gcc": None}),
        ("It fails since I moved to CUDA 13.", {"cuda": "13"}),
        ("Build cuda_11.3.r11.3/compiler.29920130_0", {"cuda": "11.3"}),
        ('-- Found CUDA: /usr/local/cuda (found version "11.2")', {"cuda": "11.2"}),
        ("GCC version (if compiling from source): 9.4.0", {"gcc": "9.4.0"}),
        ("ImportError: /p/op.cpython-37m-x86_64-linux-gnu.so: no luck", {"python": "3.7"}),
        ("FAILED: /p/build/temp.linux-x86_64-cpython-310/a.o", {"python": "3.10"}),
        ("No CUDA runtime is found, using CUDA_HOME='/usr/local/cuda-11'", {"cuda": "11"}),
        ("It does not compile with nvcc version 12", {"cuda": "12"}),
        ("binding version cuda-0.5.1.1", {"cuda": None}),
        ("我的cuda版本是11.3, pytorch为1.10", {"cuda": "11.3", "torch": "1.10"}),
        ("I have it with CUDA 12.1 (I had no such error with\nCUDA 11.7)", {"cuda": "12.1"}),
        ("-CUDA 10.0.130", {"cuda": "10.0"}),
        ("CMake 3.18 or higher is required.  You are running version 3.16.3", {"cmake": "3.16.3"}),
        ("CUDA 11.6 or newer is required", {"cuda": None}),
        ("OS: AlmaLinux 9.3", {"os": "AlmaLinux 9"}),
        ("PyTorch: 1.12.1+cu113\nPython: 3.8", {"torch": "1.12.1", "python": "3.8", "cuda": None}),
        ("module load cuda/12.2 gcc/11.3.0", {"cuda": "12.2", "gcc": "11.3.0"}),
        ("FROM nvidia/cuda:12.4.0-devel-ubuntu22.04", {"cuda-release": "12.4.0"}),
        ("Windows 11, in WSL2 with Ubuntu 24.04", {"os": "Ubuntu 24.04"}),
        (r"C:\Program Files\NVIDIA\CUDA\v12.1\bin\nvcc.exe -c a.cu", {"os": "Windows"}),
    ],
)
def test_versions(text, expected):
    report = read(text)
    assert {topic: report.value(topic) for topic in expected} == expected


def test_each_fact_has_its_origin_and_its_rivals():
    belief = read(f"We have CUDA 12.1 here.\n\n{NVCC}").beliefs["cuda"]
    assert [(each.value, each.line, each.origin) for each in (belief.fact, *belief.rivals)] == [
        ("12.4", 3, "nvcc --version"),
        ("12.1", 1, "prose"),
    ]


THREAD = """\
    Link error in the tools folder

    [reporter]
    When I run make it stops here:
    gcc -O2 -I/opt/cuda/include tool.c -L/opt/cuda/lib64 -lcupti -o tool
    tool.o: undefined reference to symbol 'cuInit'
    make[1]: *** [tool] Error 1
    We have CUDA 6.5.14, SLES 11 and the GNU compiler is version 4.8.1.

    [maintainer]
    Mine is CUDA 7.0 on Ubuntu 14.04. Try this:
    export LD_LIBRARY_PATH=/somewhere/lib64

    [reporter]
    $ echo $LD_LIBRARY_PATH
    /opt/cuda/lib64

    [reporter]
    Problem solved, with LDFLAGS="-lcuda -lcudart".
    """


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_advice_and_solutions_are_not_the_reporters_machine(encoding, newline):
    report = read(textwrap.dedent(THREAD).replace("\n", newline), encoding=encoding)
    assert [report.value(each) for each in ("cuda", "gcc", "os")] == ["6.5", "4.8.1", "SLES 11"]
    assert report.environment == {"LD_LIBRARY_PATH": "/opt/cuda/lib64"}
    assert [(each.name, each.origin) for each in report.variables if not each.is_in_force] == [
        ("LD_LIBRARY_PATH", "a reply"),
        ("LDFLAGS", "the solution"),
    ]
    assert [each.text for each in report.commands] == ["make"]
    assert {each.kind: each.words for each in quoted_flags(report)} == {
        "host": ("-O2", "-I/opt/cuda/include"),
        "link": ("-L/opt/cuda/lib64", "-lcupti"),
    }
    assert report.error.line == 6


def test_variables_expand_against_the_report_alone(monkeypatch):
    monkeypatch.setenv("PRIVATE", "of this machine")
    report = read("""
        export ROOT=/opt/toolkit
        export CUDA_HOME="$ROOT" CUDA_API_TOKEN=abc
        export LD_LIBRARY_PATH=${CUDA_HOME}/lib64${LD_LIBRARY_PATH:+:${LD_LIBRARY_PATH}}
        export CXXFLAGS="-DA=$PRIVATE"
        NVCCFLAGS=-O3 -arch=sm_80
        #$ CUDAFE_FLAGS=of nvcc
        """)
    assert report.environment == {
        "CUDA_HOME": "/opt/toolkit",
        "LD_LIBRARY_PATH": "/opt/toolkit/lib64",
        "CXXFLAGS": "-DA=",
        "NVCCFLAGS": "-O3 -arch=sm_80",
    }


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("(env) a@b:~/p$ sudo make -j8 ARCH=70\nnvcc -c a.cu", ["make -j8 ARCH=70"]),
        (
            "git clone x\nmkdir b && cd b\ncmake .. \\\n  -DA=1",
            ["mkdir b && cd b", "cmake .. -DA=1"],
        ),
        ("I type `nvcc -c a.cu` and then `./a.out`.", ["nvcc -c a.cu", "./a.out"]),
        ("make sure that nvcc compiles a.cu\nnvcc --version\ncd x", []),
        ("nvcc -c a.cu\nnvcc fatal : Unknown option '-x'\nnvcc -c b.cu", ["nvcc -c a.cu"]),
        ("nvcc -c a.cu\nmake: *** [a.o] Error 1", []),
        ("./app: error while loading shared libraries", ["./app"]),
        ("When running: pip install -e ., it fails.", ["pip install -e ."]),
        ("$ make\ncd src && make\n./generate.sh\n$ ./app", ["make", "./app"]),
        ("make\nmake -C src\nmake[1]: Entering directory '/a/src'", ["make"]),
        ("FAILED: a.o\ncmake -P a.cmake\n[2/3] ./generate.sh", []),
        ("```\nBuilding the solver\nnvcc -o a a.cu\n```", []),
        ("```\nnvcc -c a.cu\ng++ a.o -o a\n```", ["nvcc -c a.cu", "g++ a.o -o a"]),
        ("```\n$ make\n```\n```\nmake test\n```", ["make", "make test"]),
        ("rm -rf b; time cmake -B b", ["rm -rf b; cmake -B b"]),
        ("[...]/b$ cmake ../p\n-- Configuring done", ["cmake ../p"]),
        ("It stops on the GPU (make gpu), and so does **sh all.sh**.", ["make gpu", "sh all.sh"]),
        ("I sent './configure' and then 'make'.", ["./configure", "make"]),
        ("No rule for 'make' or './a.out'", []),
        ("I run python3 demo.py --size 4 and it stops.", ["python3 demo.py --size 4"]),
        ("$ python tools/train.py --net small", ["python tools/train.py --net small"]),
        ("It stops in ./all.sh for me", ["./all.sh"]),
        ("# `make` fails\n```\ncmake .\nmake\n```", ["cmake .", "make"]),
        ("$ git clone x && cd x && make", ["cd x && make"]),
        ("cd src && make\nmake[1]: Verzeichnis '/a/src' wird betreten", []),
        ("nvcc -O3  -w k.cu -o k", []),
        ("$ export CC=gcc-9 && make", ["export CC=gcc-9 && make"]),
        ("I do cmake -DGPU=ON .. and then run make -j4.", ["cmake -DGPU=ON ..", "make -j4"]),
        ("Run Build Command: /usr/bin/make -j4", []),
        ("Command: python setup.py install", ["python setup.py install"]),
        ("Usage: python train.py --help", []),
        ("%cd ops\n!make", ["cd ops", "make"]),
        ("nvcc -O2 -o k.o -c k.cu", []),
        ('nvcc -ptx "/home/a/p/k.cu"', []),
        ("nvcc -o k.o -c k.cu\nnvcc k.o -o k", ["nvcc -o k.o -c k.cu", "nvcc k.o -o k"]),
        ("The fault is in `./src/a.cu`.", []),
        ("  Running command python setup.py develop", []),
        ("<!-- Such as\nmake CUDA=1\n-->\n1. `make GPU=1`", ["make GPU=1"]),
        ("make " + "-a-b-c-d " * 60 + "and so on", []),
    ],
)
def test_commands(text, commands):
    assert [each.text for each in read(text).commands] == commands


GONE = 'a.cu(3): error: identifier "cudaThreadSynchronize" is undefined'
SYNTAX = 'a.cu(9): error: expected a ";"'


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (f"I thought it was a Segmentation fault error at first.\n{GONE}", 2),
        ('Hello\nI get "no kernel image is available for execution"', 2),
        ("Is a Segmentation fault possible here?", None),
        ("I get no Segmentation fault, it is only slow", None),
        ("The build has an error and I cannot tell why.", None),
        ("error: command 'nvcc' failed with exit status 1\nValueError: bad shape", 2),
        ("error: metadata-generation-failed", None),
        ("RuntimeError: nvcc was not found. Are you sure that it is there?", 1),
        (f"Title\n\nIt is slow.\nAny hints?\nother commented on May 3\n{GONE}", None),
    ],
)
def test_which_line_is_the_error(text, line):
    error = read(text).error
    assert (error and error.line) == line


NO_HEADER = "a.cu:4:10: fatal error: THC/THC.h: No such file or directory"
LIKE_HTML = (
    "a.cpp:6:6: error: aggregate 'V<p> v' has incomplete type",
    "undefined reference to 'void f<code>(V<b>)'",
    "ValueError: expected Grid<b>, got Grid<details>",
)
NO_ARCHITECTURE = "nvcc fatal : Unsupported gpu architecture 'compute_30'"


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (f"```{GONE}```", GONE),
        (f"`{GONE}\nmake: *** [a.o] Error 1`", GONE),
        (f"- **{GONE}**", GONE),
        ("<pre>" + GONE.replace('"', "&quot;") + "</pre>", GONE),
        (f"<details><summary>Log</summary>{GONE}</details>", GONE),
        (f"<p><code>{GONE}</code></p>", GONE),
        (f"I get <b>{GONE}</b><br>", GONE),
        *((text.format(each), each) for each in LIKE_HTML for text in ("{}", "<p>{}</p>")),
        (f"The output: {GONE}", GONE),
        (f"I get `{GONE}` every time.", GONE),
        (f"# Stops with *{NO_ARCHITECTURE}*\n\nSee the title.", NO_ARCHITECTURE),
        (f"{GONE.partition(' ')[2]}\n\n{GONE}", GONE),
        ("a.cu:4:10: 致命错误\uff1aTHC/THC.h\uff1a没有那个文件或目录", NO_HEADER),
        ("a.cu:4:10: fatal error: THC/THC.h: Datei oder Verzeichnis nicht gefunden", NO_HEADER),
        (f"RuntimeError: Error building extension 'k': b'FAILED: a.o\\n{GONE}\\n\\n'", GONE),
        ("# error C++17 is required\n\n" + GONE, GONE),
        (
            '# File "a.py", line 9, in _get_cuda_arch_flags IndexError: list index out of range\n'
            '  File "/v/torch/utils/cpp_extension.py", line 9, in _get_cuda_arch_flags',
            "IndexError: list index out of range",
        ),
        (
            "CMake Error: It is not set.\nMissing variable is:\n_CMAKE_CUDA_WHOLE_FLAG",
            "CMake Error: It is not set. Missing variable is: _CMAKE_CUDA_WHOLE_FLAG",
        ),
        (f"o/p · issue #1\nlabels: bug\n# Title\nana · description · 2020\n{GONE}", GONE),
    ],
)
def test_an_error_is_read_without_what_surrounds_it(text, error):
    assert read(text).error.text == error


def test_an_issue_form():
    report = read("""
        ### CUDA version
        <!-- such as
        CUDA 10.2 -->

        12.6

        ### gcc version

        _No response_

        ### Log

        ```shell
        FAILED: /p/ops/build/temp.linux-x86_64-3.8/other.o
        FAILED: /p/ops/build/temp.linux-x86_64-3.8/k.o
        In file included from /p/ops/inner.h:2,
                         from /p/ops/k.cu:1:
        /p/ops/k.h:6:10: fatal error: THC/THC.h: No such file or directory
            6 | #include <THC/THC.h>
              |          ^~~~~~~~~~~
        ```
        """)
    output = report.output
    assert [(each.topic, each.value) for each in report.facts if each.topic != "python"] == [
        ("cuda", "12.6")
    ]
    assert (output.place.file, output.place.line) == ("/p/ops/k.h", 6)
    assert (output.code, output.sources) == ("#include <THC/THC.h>", ("/p/ops/k.cu",))
    assert (output.folders, output.systems) == (("/p/ops",), ("python",))


def test_variables_that_a_tool_advises_are_not_in_force():
    report = read("""
        Allowing ninja to choose... (overridable by setting the environment variable MAX_JOBS=N)
        For debugging consider passing CUDA_LAUNCH_BLOCKING=1.
        """)
    assert report.environment == {}


def test_the_link_to_a_major_version_is_the_toolkit():
    assert "/usr/local/cuda-12" in read("It is in /usr/local/cuda-12 here").toolkit.roots


def test_a_plea_for_help_does_not_make_a_command_advice():
    assert not read("It stops at `make -j4`. Could you help, please?").commands[0].is_advice


IN_THRUST = "/usr/local/cuda/include/thrust/sort.h(15): error: expected an expression"


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("ptxas /tmp/tmpxft_0a_00-5_scan.compute_70.ptx, line 4; error   : odd", "scan.cu"),
        ("tmpxft_0a_00-5_scan.cudafe1.cpp:(.text+0xb): undefined reference to `f'", "scan.cu"),
        (f"make: *** [CMakeFiles/a.dir/a_generated_scan.cu.o] Error 1\n{IN_THRUST}", "scan.cu"),
        (f'{IN_THRUST}\n1 error detected in the compilation of "tmpxft_0a_00-5_k.cpp4.ii"', "k.cu"),
        (f'nvcc -ptx "/p/scan.cu"\n{IN_THRUST}', "/p/scan.cu"),
    ],
)
def test_the_source_whose_compile_failed(text, source):
    assert read(text).output.sources == (source,)


def test_another_error_can_be_chosen():
    assert read(f"{GONE}\nThen:\n{SYNTAX}", line=3).error.text == SYNTAX
    assert read("the sum is 7", line=1).error.text == "the sum is 7"
    with pytest.raises(UsageError, match="no text on line 9"):
        read(GONE, line=9)


def appears(reported, log_text, code=1):
    log = Log(io.BytesIO(log_text.encode()))
    errors = errors_of_failed_command(log, code, RULES)
    return find_again(read(reported).error, errors, log, code) is not None


def test_what_counts_as_the_reported_error():
    assert appears(f"/home/a/{SYNTAX}", f"{GONE}\n{SYNTAX}")
    assert appears("ValueError: 3 is odd", "error: first\nValueError: 5 is odd")
    assert not appears(f"{GONE}\n{SYNTAX}", SYNTAX)
    assert not appears(SYNTAX, SYNTAX.replace("a.cu", "b.cu"))
    assert not appears("ValueError: 3 is odd", f"ValueError: 3 is odd\n{GONE}")
    assert appears("gcc: error: k.cu: odd", f"{GONE}\ngcc: error: k.cu: odd")


@pytest.mark.parametrize(
    "text",
    [
        '# [Build] error: identifier "Py_buffer" is undefined/\nSee the title.',
        'error: identifier "Py_buffer" is undefined in every file',
    ],
)
def test_an_error_is_found_in_the_words_around_it(text):
    assert read(text).error.is_from_build
    assert appears(text, 'a.cu(3): error: identifier "Py_buffer" is undefined')
    assert not appears(text, 'a.cu(3): error: identifier "Py_other" is undefined')


THROWN = "terminate called after throwing an instance of 'std::runtime_error'\n  what():  {}"


@pytest.mark.parametrize(
    ("message", "one", "other"),
    [
        ("a.cpp:1:1: error: '{}' was not declared in this scope", "tile_v2", "tile_v3"),
        ("a.cpp:1:1: error: '{}' was not declared in this scope", "BLOCK", "block"),
        ("a.cpp:1:1: error: static assertion failed: needs {} bit", "64", "32"),
        ("a.cpp:6:6: error: aggregate 'V<{}> v' has incomplete type", "p", "b"),
        (
            "{}'",
            "p.cpp:(.text+0x5): undefined reference to `cudaMalloc",
            "a.o: undefined reference to `cudaFree",
        ),
        (THROWN, "shape mismatch", "cannot open model"),
        ("ImportError: /p/op.so: undefined symbol: {}", "_ZN3c104warnEv", "forward"),
        ("RuntimeError: {}", "Cuda is not available", "CUDA support cannot be found"),
        ("ModuleNotFoundError: No module named '{}'", "warp_cuda", "scan_cuda"),
        ("/bin/sh: 1: {}: not found", "bison", "flex"),
        ("gcc: error: src/{}.cu.o: No such file or directory", "warp", "scan"),
        ("make: *** No rule to make target '{}.o', needed by 'all'.  Stop.", "warp", "scan"),
        ("nvcc fatal : Unsupported gpu architecture 'compute_{}'", "30", "35"),
        ("a.cpp:1:1: error: '{}' was not declared in this scope", "CV_BGR2GRAY", "CV_AA"),
        (
            "/usr/include/c++/11/{}",
            "type_traits(14): error: type name is not allowed",
            "bits/std_function.h:43:14: error: parameter packs not expanded with '...':",
        ),
    ],
)
def test_errors_that_differ_in_one_part_are_told_apart(message, one, other):
    assert appears(message.format(one), message.format(one))
    assert not appears(message.format(one), message.format(other))


NO_CHECK = "/work/a.cpp:4:23: error: 'AT_CHECK' was not declared in this scope"
NO_SORT = '/work/a.cu(7): error: namespace "thrust" has no member "sort"'
OF_TYPE = '"const at::DeprecatedTypeProperties" to "c10::ScalarType"'
NO_CONVERSION = f"a.cu(6): error: no suitable conversion function from {OF_TYPE} exists"
NO_SYNC = "'shfl' without '.sync' is not supported on .target sm_70 and higher"
NO_FFI = "torch.utils.ffi is deprecated. Please use cpp extensions instead."


@pytest.mark.parametrize(
    ("reported", "today"),
    [
        (NO_CHECK, f"{NO_CHECK}; did you mean 'CHECK'?"),
        ('a.h(13): error: identifier "AT_CHECK" is undefined', NO_CHECK),
        ("# What to do about the error 'AT_CHECK' was not declared?", NO_CHECK),
        (f"error: cannot convert {OF_TYPE}", NO_CONVERSION),
        (f"-O2 -c a.cu {NO_CONVERSION} [&] {{ auto& the_type = x.type();", NO_CONVERSION),
        (NO_SORT.replace(' "sort', '\n"sort'), NO_SORT),
        (
            "a.cpp:7:13: erreur: \u00ab sort \u00bb n'est pas un membre de \u00ab thrust \u00bb",
            "a.cpp:7:13: error: 'sort' is not a member of 'thrust'",
        ),
        (
            "ld: a.o: relocation against `.bss' can not be used; recompile with -fPIC",
            "ld: b.o: relocation against `.data' can not be used; recompile with -fPIE",
        ),
        (
            'a.cu(1): error: calling a **host** function("f") is not allowed',
            'a.cu(1): error: calling a __host__ function("f") is not allowed',
        ),
        ("# Unsupported gpu architecture compute_30", NO_ARCHITECTURE),
        ("# undefined reference to cudaFree", "a.o: undefined reference to `cudaFree'"),
        (NO_SYNC, f"ptxas /tmp/a.ptx, line 4; error   : Instruction {NO_SYNC}"),
        (NO_ARCHITECTURE, "nvcc fatal   : Value 'sm_30' is not defined for option 'arch'"),
        (
            "ld: a.o: undefined reference to symbol 'cudaMalloc'",
            "ld: a.o: undefined reference to symbol 'cudaMalloc@@libcudart.so.12'",
        ),
        (
            "src/warp.cu.o: No such file or directory.",
            "/usr/bin/ld: cannot find src/warp.cu.o: No such file or directory",
        ),
        ("ImportError: No module named 'warp'", "ModuleNotFoundError: No module named 'warp'"),
        (f'    raise ImportError("{NO_FFI}")\nImportError: {NO_FFI}', f"ImportError: {NO_FFI}"),
        (
            "cc1plus: fatal error: cuda_runtime.h: No such file or directory",
            "<command-line>: fatal error: cuda_runtime.h: No such file or directory",
        ),
    ],
)
def test_an_error_is_known_in_other_words(reported, today):
    assert appears(reported, today)
    assert not appears(reported, f"{SYNTAX}\n{NO_HEADER}\nValueError: bad shape")


def test_a_piece_of_a_message_must_be_particular_or_at_the_same_place():
    assert not appears("ValueError: bad", "ValueError: bad shape")
    assert not appears(NO_SORT.replace(' "sort"', ""), NO_SORT.replace("(7)", "(90)"))


@pytest.mark.parametrize("content", [b"", b" \n", b"\x7fELF\x02\x01\x01\0\0" + b"x" * 300])
def test_what_is_no_report(content):
    with pytest.raises(UsageError):
        read_report(io.BytesIO(content), "report", RULES)


PIECES = [*"\n\n `'\"\\$(){}:=/|-.", "CUDA", "nvcc", "gcc", "12", "4", "export ", "PATH", "make"]
PIECES += ["```", "<!--", "# ", "error: ", "a.cu(1): ", "\u3002", "FAILED: ", "*"]
PIECES += ["Ubuntu", "driver", "error", "cuda-", "a.cu", "[reporter]", "version", "from ", " to "]


@given(st.lists(st.sampled_from(PIECES), max_size=60))
def test_any_text_is_read(pieces):
    text = "Title\n" + "".join(pieces)
    report = read(text)
    quoted_flags(report)
    assert all(1 <= fact.line <= text.count("\n") + 1 for fact in report.facts)
