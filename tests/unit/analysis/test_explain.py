"""Diagnosis from a log alone."""

import codecs
import io
import json
import subprocess
import sys

import pytest
import yaml
from failure_cases import all_cases
from hypothesis import given, settings
from hypothesis import strategies as st

from cudabox.analysis.diagnosis.diagnose import diagnose, rules_with
from cudabox.analysis.diagnosis.traits import built_in_files
from cudabox.knowledge.cuda_index import cuda_index
from cudabox.logs.log import Log
from cudabox.model.errors import CudaboxError, UsageError
from cudabox.model.record import KINDS

CASES = all_cases()


def explain(log):
    content = log if isinstance(log, bytes) else log.encode()
    return [each.diagnosis for each in diagnose(Log(io.BytesIO(content)), rules_with([]))]


def each_line(change):
    return lambda log: "".join(change(n, line) + "\n" for n, line in enumerate(log.splitlines()))


NOISE = [
    "[ 42%] Building CUDA object CMakeFiles/a.dir/error_handling.cu.o",
    "nvcc warning : Support for offline compilation for architectures prior to 75 will be removed",
    "other.c:3:1: warning: undefined reference to nothing: error: not really",
    "checking for cuInit in -lcuda... no",
]
FORMS = {
    "colour": each_line(
        lambda n, line: f"\x1b[1m{line.replace('error', chr(27) + '[31merror')}\x1b[0m\x1b[K"
    ),
    "GitHub": each_line(lambda n, line: f"2026-12-01T10:00:{n % 60:02}.1234567Z {line}"),
    "gh": each_line(lambda n, line: f"build (12.9)\tRun make\t2026-12-01T10:00:00.1234567Z {line}"),
    "Jenkins": each_line(lambda n, line: f"[2026-12-01T10:00:00.123Z] {line}"),
    "BuildKit": each_line(lambda n, line: f"#12 {n}.345 {line}"),
    "pip": each_line(lambda n, line: f"      {line}"),
    "mail": each_line(lambda n, line: f"> {line}"),
    "CRLF": lambda log: log.replace("\n", "\r\n"),
    "UTF-16": lambda log: codecs.BOM_UTF16_LE + log.encode("utf-16-le"),
    "UTF-16 with no mark": lambda log: log.encode("utf-16-be"),
    "curly": lambda log: log.replace("'", "\u2019").replace("`", "\u2018").replace('"', "\u201d"),
    "among other jobs": lambda log: "\n".join([*NOISE, log, *NOISE, "make: *** [all] Error 2"]),
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_case_gets_an_accepted_kind_in_whatever_form_its_log_comes(case):
    log = (case.folder / "log.txt").read_text()
    said = explain(log)[0]
    assert said.kind in case.kinds
    assert said.evidence[0].split()[0] in log
    assert {name: explain(form(log))[0].cause for name, form in FORMS.items()} == dict.fromkeys(
        FORMS, said.cause
    )


@pytest.mark.parametrize(
    ("line", "kind", "said"),
    [
        (
            "CUDA error: no kernel image is available for execution on the device",
            "architecture",
            "neither",
        ),
        ("the provided PTX was compiled with an unsupported toolchain.", "driver", "too new"),
        ("CUDA driver version is insufficient for CUDA runtime version", "driver", "too old"),
        (
            "./a: error while loading shared libraries: libcuda.so.1: cannot open shared "
            "object file",
            "driver",
            "driver",
        ),
        ("cuptiProfilerBeginSession: CUPTI_ERROR_INSUFFICIENT_PRIVILEGES", "driver", "counters"),
        ("a.o: undefined reference to `cusparseSpMV'", "link-flags", "libcusparse"),
        ("a.o: undefined reference to `cudnnCreate'", "link-flags", "cuDNN"),
        ("a.cu:1:10: fatal error: nccl.h: No such file or directory", "environment", "NCCL"),
        ("/usr/bin/ld: cannot find -lcudnn_ops", "link-flags", "belongs to cuDNN"),
        ("CMake Error at F.cmake:230 (message):\n  Could NOT find NCCL", "environment", "NCCL"),
        ("a.o: undefined reference to `cudaLaunchMine'", "project", "whatever its name"),
        ('a.cu(3): error: identifier "cusparseScsr2csc" is undefined', "toolkit", "CUDA 10"),
        ('a.cu(3): error: identifier "cudaOwnHelper" is undefined', "project", "no CUDA from 11.2"),
        ('a.cu(3): error: identifier "current" is undefined', "project", "own code"),
        ('a.cu(3): error: identifier "CUDNN_DATA_FP4" is undefined', "environment", "cuDNN"),
        ('a.cu(3): error: identifier "cudaMallocAsync" is undefined', "toolkit", "too old"),
        ('a.cu(3): error: identifier "__nv_bfloat16" is undefined', "project", "cuda_bf16.h"),
        ('a.cu(3): error: namespace "cub" has no member "Sum"', "toolkit", "gone by 13.0"),
        ('a.cu(3): error: namespace "cub" has no member "Unheard"', "unknown", "not declared here"),
        ('a.cu(3): error: namespace "thrust" has no member "make_tuple"', "project", "tuple.h"),
        ("CUDA error 35 at a.cu:10", "driver", "no NVIDIA driver"),
        ('a.cu(3): error: identifier "cusparseScsrgemm2" is undefined', "toolkit", "in CUDA 11.8"),
        (
            'a.cu(3): error: namespace "thrust" has no member "device_vector"',
            "project",
            "device_vector.h",
        ),
        (
            "It says \u201cLibrary not loaded: @rpath/libcudart.dylib\u201d in MATLAB.",
            "environment",
            "libcudart",
        ),
        (
            "I get nvcc fatal : Path to libdevice library not specified, why?",
            "environment",
            "nvcc.profile",
        ),
        ("ld: p.o: undefined reference to symbol 'cuCtxDestroy_v2'", "link-flags", "libcuda"),
    ],
)
def test_single_lines(line, kind, said):
    [found] = explain(line)
    assert (found.kind, said in found.cause) == (kind, True)


def test_the_root_cause_comes_first():
    log = (
        "probing: no CUDA-capable device is detected\n"
        "/usr/bin/ld: cannot find -lcuda: No such file or directory\n"
        "./app: error while loading shared libraries: libcudart.so.12: cannot open "
        "shared object file\n"
    )
    assert [each.phase for each in explain(log)] == ["link", "load", "run"]


def test_a_fault_is_found_in_the_middle_of_a_huge_log():
    chatter = "gcc -Werror -I/usr/local/cuda/include -c driver.c -o error.o\n" * 30_000
    assert explain(f"{chatter}ld: cannot find -lcuda\n{chatter}")[0].kind == "link-flags"


WORDS = sorted({word for case in CASES for word in (case.folder / "log.txt").read_text().split()})
LINES = sorted(
    {line for case in CASES for line in (case.folder / "log.txt").read_text().splitlines()}
)


@settings(max_examples=150)
@given(
    st.binary()
    | st.lists(st.sampled_from([*WORDS, "\n", "'", '"']) | st.sampled_from(LINES)).map(" ".join)
)
def test_any_log_is_read(log):
    assert all(each.kind in KINDS and each.cause and each.evidence for each in explain(log))


@pytest.mark.parametrize(
    ("rules", "said"),
    [
        (
            "rules:\n- {name: a, match: '(', kind: driver, cause: b}",
            r":2: `match` is not a regular",
        ),
        ("rules:\n- {name: a, match: b, kind: drivr, cause: b}", ":2: .*did you mean `driver`"),
        ("rules:\n- {name: a, macth: b}", ":2: .*did you mean `match`"),
        ("rules:\n- {name: a, match: b, kind: driver}", ":2: this rule has no `cause`"),
        ("rules:\n- match: [a", r":\d: not YAML"),
        ("format: 2\nrules: []", "upgrade cudabox"),
        ("", "no list `rules`"),
    ],
)
def test_a_wrong_rule_gets_its_place(tmp_path, rules, said):
    (tmp_path / "rules.yaml").write_text(rules)
    with pytest.raises(UsageError, match=said):
        rules_with([tmp_path / "rules.yaml"])


def command(*arguments, log=b""):
    done = subprocess.run(
        [sys.executable, "-m", "cudabox", "explain", *arguments], input=log, capture_output=True
    )
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def test_the_command():
    code, output, _ = command("-", "--json", log=b"ld: cannot find -lcuda\n")
    [said] = json.loads(output)["diagnoses"]
    assert (code, {"cause", "kind", "phase", "evidence", "advice"} <= said.keys()) == (0, True)
    code, output, _ = command("-", log=b"\x07it failed \x1b]0;title\x07oddly\nbye\n")
    assert (code, "unknown" in output, "\\x07it failed oddly" in output) == (1, True, True)
    assert (command("-")[0], command("absent.log")[0]) == (2, 2)


def test_stored_rules_go_before_the_built_in_ones():
    rules = CASES[0].folder.parents[2] / "formats/rules-1.yaml"
    log = b"site: rack7\nld: cannot find -lcuda\nload the module\n"
    [said] = json.loads(command("-", "--json", "--rules", rules, log=log)[1])["diagnoses"]
    assert (said["kind"], said["cause"]) == ("environment", "rack7 keeps libcuda in a module")


def test_a_users_pattern_has_a_time_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("cudabox.analysis.diagnosis.rules.SECONDS_FOR_A_PATTERN", 0.2)
    (tmp_path / "rules.yaml").write_text(
        "rules:\n- {name: x, match: '(a|a+)+\\1$', kind: project, cause: x}"
    )
    (tmp_path / "log").write_text("a" * 200 + "!")
    with pytest.raises(CudaboxError, match=r"rules\.yaml:2: the search .* was given up"):
        diagnose(Log.read(tmp_path / "log"), rules_with([tmp_path / "rules.yaml"]))


def test_a_group_whose_name_ends_in_a_digit_is_filled_in(tmp_path):
    (tmp_path / "rules.yaml").write_text(
        "rules:\n- {name: x, match: '(?P<v1>a) (?P<v2>b)', kind: project, cause: '{v1}{v2}'}"
    )
    (tmp_path / "log").write_text("a b")
    [found] = diagnose(Log.read(tmp_path / "log"), rules_with([tmp_path / "rules.yaml"]))
    assert found.diagnosis.cause == "ab"


def test_no_built_in_rule_hides_another_of_its_name():
    listed = [e for file in built_in_files() for e in yaml.safe_load(file.read_text())["rules"]]
    assert [each["name"] for each in listed] == [rule.name for rule in rules_with([])]


def test_the_index_tells_the_old_toolkits_apart():
    index, versions = cuda_index(), ("11.2", "11.5", "11.8", "12.0")

    def presence(entry):
        return [entry.is_in(each) for each in versions]

    assert presence(index.name("cudaBindTexture")) == [True, True, True, False]
    assert presence(index.header("cuda_fp8.h")) == [False, None, True, True]
    assert presence(index.library("nvidia-ml")) == [True] * 4
    assert not index.name("thrust::sort").is_added
