"""Records, locks, rules and binaries that are damaged are read or refused, and soon."""

import json
import random
import shutil
import struct
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mutations import spliced, with_wrong_numbers
from patience import patience
from support import REPOSITORY, need

from cudabox.analysis.binaries.device_code import read_device_code
from cudabox.analysis.binaries.loader import Elf, would_load
from cudabox.analysis.diagnosis.diagnose import rules_with
from cudabox.commands.inspect.binary_files import LocalFiles, SandboxFiles
from cudabox.model.errors import UsageError
from cudabox.recipe.lock_file import read_lock
from cudabox.report.formats import RENDERERS
from cudabox.runner.results.merge import merge
from cudabox.runner.results.stored_runs import open_run

FORMATS = REPOSITORY / "tests/formats"
RECORD = (FORMATS / "run-1/run.json").read_text()
LOCK = (FORMATS / "recipe-1/recipe.lock").read_bytes()
PIECES = [*(bytes([each]) for each in b"\n\t\0\xff :,-[]{}'\"!?"), b"&a ", b"*a", b"9" * 5000]
ODD = [None, True, 0, -1, 10**400, 1e308, -1e308, float("nan"), [], {}, [[]], [{}], {"": ""}]
ODD += ["", "\0", "\ud800", "/", "../..", "x" * 5000, "9" * 5000, "failed", "passed", "12.4"]


def read_or_refuse(read, path):
    """What was read, or None."""
    where = str(path)
    try:
        with patience():
            return read(path)
    except UsageError as error:
        where = error.where
    assert where.startswith(str(path))
    return None


@st.composite
def records(draw):
    fields = json.loads(RECORD)
    for _ in range(draw(st.integers(1, 2))):
        inner = fields["cells"] if fields.get("cells") and draw(st.booleans()) else fields
        holder, key = fields, "cells"
        while isinstance(inner, dict | list) and inner:
            holder = inner
            key = draw(
                st.sampled_from(list(inner) if isinstance(inner, dict) else range(len(inner)))
            )
            inner = holder[key]
            if draw(st.integers(0, 9)) == 9:
                break
        holder[key] = json.loads(json.dumps(draw(st.sampled_from(ODD))))
    return json.dumps(fields).encode()


@settings(max_examples=40)
@given(content=records() | spliced(RECORD.encode(), PIECES))
def test_a_record_that_opens_can_be_reported_in_every_format(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_bytes(content)
    if record := read_or_refuse(open_run, path):
        with patience():
            assert all(render(merge([record])).encode() for render in RENDERERS.values())


@settings(max_examples=40)
@given(content=spliced(LOCK, PIECES))
def test_a_damaged_lock(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "damaged.lock"
    path.write_bytes(content)
    lock = read_or_refuse(read_lock, path)
    assert lock is None or lock.format <= 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_lock_and_a_record_as_windows_saves_them(tmp_path, encoding):
    path = tmp_path / "file"
    for read, text in ((read_lock, LOCK.decode()), (open_run, RECORD)):
        path.write_text(text)
        clean = read(path)
        path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
        assert read(path) == clean


@pytest.mark.parametrize("read", [read_lock, open_run, lambda path: rules_with([path])])
@pytest.mark.parametrize(
    "text",
    [
        "[" * 200_000 + "cudabox",
        f"format: 1\ntoolchains: &a [{'x, ' * 9000}]\nversions:\n"
        + "".join(f"  k{n}: *a\n" for n in range(9000)),
    ],
    ids=["nesting", "aliases"],
)
def test_nesting_and_aliases_in_other_files(tmp_path, read, text):
    (tmp_path / "file").write_text(text)
    assert read_or_refuse(read, tmp_path / "file") is None


@pytest.mark.parametrize("read", [read_lock, open_run, read_device_code])
def test_a_file_with_no_end(tmp_path, read):
    (tmp_path / "file").symlink_to("/dev/zero")
    assert read_or_refuse(read, tmp_path / "file") is None


@pytest.fixture
def program():
    path = shutil.which("ls")
    elf = LocalFiles().read([path]).get(path)
    need(elf and elf.needed, "needs an x86_64 system with shared libraries")
    return Path(path).read_bytes()


def needed_by(path):
    read_device_code(path)
    elf = LocalFiles().read([str(path)]).get(str(path))
    return elf and elf.needed


def test_a_program_with_wrong_numbers_in_its_headers(program, tmp_path):
    generator, outcomes = random.Random(1), []
    for _ in range(100):
        (tmp_path / "a").write_bytes(with_wrong_numbers(program, generator))
        outcomes.append(read_or_refuse(needed_by, tmp_path / "a"))
    assert None in outcomes
    assert any("libc.so.6" in each for each in outcomes if each)


def test_a_program_with_thousands_of_dynamic_segments(program, tmp_path):
    [start] = struct.unpack_from("<Q", program, 32)
    [count] = struct.unpack_from("<H", program, 56)
    headers = [program[start + 56 * n :][:56] for n in range(count)]
    headers += [each for each in headers if each.startswith(b"\2\0\0\0")] * 10_000
    content = bytearray(program + b"".join(headers))
    struct.pack_into("<Q", content, 32, len(program))
    struct.pack_into("<H", content, 56, len(headers))
    (tmp_path / "a").write_bytes(content)
    assert "libc.so.6" in read_or_refuse(needed_by, tmp_path / "a")


def fatbin(architectures, packed=0):
    body = b".entry k"
    entry = struct.Struct("<H2xIQI4xHHI8xQ8xQ")
    entries = b"".join(
        entry.pack(1, entry.size, len(body), packed, 0, 8, number, 0, 0) + body
        for number in architectures
    )
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


@pytest.mark.parametrize(
    ("content", "forms"),
    [
        (fatbin([80, 90] * 20_000, packed=1 << 30), [80, 90]),
        (fatbin([80, 90])[:-72], None),
        (fatbin(range(5000)), None),
    ],
    ids=["entries that claim all that follows", "cut between entries", "no end of architectures"],
)
def test_odd_fatbins(tmp_path, content, forms):
    (tmp_path / "a").write_bytes(content)
    code = read_or_refuse(read_device_code, tmp_path / "a")
    assert (code and [form.architecture for form in code.forms]) == forms


@pytest.mark.parametrize("gap", [(1 << 16) - 2, 1 << 16, 200_001])
def test_a_module_is_found_after_any_padding(tmp_path, gap):
    (tmp_path / "a").write_bytes(fatbin([80]) + bytes(gap) + fatbin([90]))
    assert [form.architecture for form in read_device_code(tmp_path / "a").forms] == [80, 90]


def test_libraries_times_folders_have_a_limit():
    names = [f"l{n}" for n in range(9000)]
    with patience(), pytest.raises(UsageError, match="more libraries and folders"):
        would_load(Elf("/a", 1, tuple(names), ":".join(names)), LocalFiles(), {})


def test_a_sandbox_is_asked_about_many_paths_in_scripts_that_linux_can_pass():
    scripts, paths = [], [f"/opt/a folder/{n}/lib.so" for n in range(20_000)]
    SandboxFiles(lambda script: scripts.append(script) or "").read(paths)
    assert max(len(script.encode()) for script in scripts) < 128 << 10
    assert sum(script.count("/lib.so") for script in scripts) == len(paths)
