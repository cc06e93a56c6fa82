"""A bundle's file, what is chosen for it, and whose fault a resumed step's failure is."""

import hashlib
import io
import json
import tarfile
from dataclasses import replace

import pytest
import zstandard
from support import REPOSITORY

from cudabox.bundle.archive import DamageError
from cudabox.bundle.listings import list_folder
from cudabox.bundle.manifest import open_bundle
from cudabox.bundle.missing_files import MissingFiles, OtherSystem
from cudabox.bundle.selection import Folder, Selection, scan_file
from cudabox.bundle.systems import refuse_misleading_links
from cudabox.engine.interface import Mount, System
from cudabox.model.errors import UsageError
from cudabox.model.recipe import Step
from cudabox.runner.plan.tree import Node

SAMPLE = REPOSITORY / "tests/formats/bundle-1.tar.zst"
HEADER = "cudabox-bundle.json"
PROGRAM = b"\x7fELF".ljust(16, b"\0") + b"\3\0"


class Forgery:
    """The sample, to be changed and packed again with the right digests."""

    def __init__(self):
        stream = zstandard.ZstdDecompressor().stream_reader(SAMPLE.read_bytes())
        with tarfile.open(fileobj=stream, mode="r|") as archive:
            self.members = {each.name: archive.extractfile(each).read() for each in archive}
        self.header = json.loads(self.members.pop(HEADER))
        self.manifest = json.loads(self.members.pop(self.header["manifest"]))
        [self.sandbox] = self.manifest["sandboxes"].values()
        self.cell = self.manifest["record"]["cells"][0]

    def add(self, value):
        digest = hashlib.sha256(content := json.dumps(value).encode()).hexdigest()
        self.members[digest] = content
        return digest

    def work(self, tree):
        listing = {name: [kind, 0o644, 0, *rest] for name, (kind, *rest) in tree.items()}
        self.manifest["starts"][0]["work"] = self.add(listing)

    def write(self, file):
        header = json.dumps(self.header | {"manifest": self.add(self.manifest)}).encode()
        with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
            for name, content in {HEADER: header, **self.members}.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        file.write_bytes(zstandard.compress(data.getvalue()))
        return file


def test_a_stored_bundle_opens_whole(store):
    bundle = open_bundle(store, SAMPLE)
    manifest = bundle.manifest
    assert [cell.status for cell in manifest.record.cells] == ["built", "built", "failed"]
    assert [(step.name, step.timeout) for step in manifest.steps] == [("use", 60), ("after", None)]
    assert manifest.pending[0].gpu_need.archs == (">=sm_80",)
    work = bundle.listings[manifest.starts[0].work]
    assert (work["twin"].same_as, work["link"].content) == ("made", "made")
    assert work["unused"].content == ""


@pytest.mark.parametrize("kept", [0, 3, 100, 20_000, -5, -1])
def test_a_cut_file_is_refused(store, tmp_path, kept):
    (tmp_path / "cut").write_bytes(SAMPLE.read_bytes()[:kept])
    with pytest.raises(UsageError, match="not a bundle" if 0 <= kept < 4 else "cut short"):
        open_bundle(store, tmp_path / "cut")


def test_a_flipped_bit_is_noticed_wherever_it_is(store, tmp_path):
    whole = SAMPLE.read_bytes()
    for place in [*range(20, len(whole), len(whole) // 25), len(whole) - 1]:
        flipped = whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :]
        (tmp_path / "flipped").write_bytes(flipped)
        with pytest.raises(UsageError, match=r"damaged|not a bundle"):
            open_bundle(store, tmp_path / "flipped")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda f: f.header.update(format=2), "format 2: upgrade cudabox"),
        (lambda f: f.header.pop("format"), "its header"),
        (lambda f: f.members.update({"0" * 64: b"other"}), "has another digest"),
        (lambda f: f.members.update({"../outside": b""}), "does not belong in it"),
        (lambda f: f.members.pop(f.sandbox["base"]["names"]), "is missing"),
        (lambda f: f.manifest.pop("steps"), "manifest's `steps`"),
        (lambda f: f.manifest["cells"][0].update(path=[0]), "lacks steps of"),
        (lambda f: f.manifest["cells"][0].update(start=-1), "lacks the toolchain"),
        (lambda f: f.cell["steps"][0].update(log="/etc/passwd"), "names a file that it lacks"),
        (lambda f: f.sandbox["base"].update(key="../.."), "has no key"),
        (lambda f: f.sandbox["folders"][0].update(target="/opt/../etc"), "no place for"),
        (lambda f: f.work({"../a": ("folder", "", 0, "")}), "leads outside"),
        (lambda f: f.work({"/a": ("folder", "", 0, "")}), "leads outside"),
        (lambda f: f.work({"a": ("link", "/", 0, ""), "a/b": ("pipe", "", 0, "")}), "in a folder"),
        (lambda f: f.work({"a": ("file", "1" * 64, 0, "")}), "`a` is missing"),
        (lambda f: f.work({"a": ("file", "", 0, "../b")}), "hard link to no file"),
        (lambda f: f.work({"a": ("file", 1, 0, "")}), "is not described"),
    ],
)
def test_a_bundle_that_does_not_hold_together_is_refused(store, tmp_path, change, said):
    change(forgery := Forgery())
    with pytest.raises(UsageError, match=said):
        open_bundle(store, forgery.write(tmp_path / "forged"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("resume", "recipe.yaml"), "not a bundle"),
        (("resume", "absent"), "cannot read the bundle"),
        (("resume", SAMPLE, "--set", "cuda=13.2"), "only os=host can be set"),
        (("resume", SAMPLE, "--cell", "case=god"), "did you mean `good`"),
        (("run", "recipe.yaml", "--with-base"), "goes with --bundle"),
        (("run", "recipe.yaml", "--bundle", "recipe.yaml"), "not a bundle, so it stays"),
        (("run", "recipe.yaml", "--bundle", "a", "--repeat", "2"), "does not go with --bundle"),
    ],
)
def test_wrong_usage_runs_nothing(bare_project, tmp_path, arguments, said):
    bare_project.use_own_cache(tmp_path / "cache")
    bare_project.recipe("matrix: {cuda: 12.9}\nsteps: [{run: 'true'}]")
    done = bare_project.cudabox(*arguments, "--json")
    assert (done.code, said in done.json["error"]) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("in_base", "links", "files"),
    [
        ({}, ["/usr/a"], ["/usr/a/b"]),
        ({}, ["/usr/a"], ["/usr/a"]),
        ({}, ["/etc"], []),
        ({}, ["/opt"], []),
        ({"lib": "usr/a"}, ["/usr/a"], ["/lib/b"]),
        ({"etc": "opt/toolkit"}, [], []),
        ({"home": "/elsewhere"}, [], []),
    ],
)
def test_no_link_leads_an_engine_out_of_its_folder(tmp_path, in_base, links, files):
    system = System(tmp_path, "", mounts=(Mount(tmp_path, "/opt/toolkit"),))
    refuse_misleading_links(replace(system, links={"/usr/a": "/elsewhere"}, files={"/usr/b": b""}))
    for name, target in in_base.items():
        (tmp_path / name).symlink_to(target)
    links, files = dict.fromkeys(links, "/elsewhere"), dict.fromkeys(files, b"")
    with pytest.raises(DamageError, match="link"):
        refuse_misleading_links(replace(system, links=links, files=files))


def node(run, **fields):
    return Node(step=Step("test", run, "", **fields))


def make_folder(folder, role, target, files):
    """Text stands for a link."""
    for name, content in files.items():
        (path := folder / role / name).parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(content) if isinstance(content, str) else path.write_bytes(content)
    return Folder(role, target, list_folder(folder / role), (folder / role).joinpath)


@pytest.fixture
def choose(tmp_path):
    work = {
        "out/app": PROGRAM + b"libown.so\0libstdc++.so.6\0",
        "out/libown.so": PROGRAM + b"%s/libcupti.so\0see libcublas for more\0",
        "out/app.o": b"\x7fELF".ljust(16, b"\0") + b"\1\0libcufft.so\0",
        "build": "out",
        "check": b"#!/bin/sh\ncompute-sanitizer out/app; nvcc --version",
        "expected/a": b"",
        ".cudabox-prefix/bin/dependency": b"",
    }
    toolkit = {
        "lib/libcupti.so": "libcupti.so.12",
        "lib/libcupti.so.12": PROGRAM + b"libnvperf_host\0",
        "lib/libcupti_part.so": PROGRAM,
        **{f"lib/lib{name}.so": PROGRAM for name in ("nvperf_host", "cublas", "cufft")},
        "bin/nvcc": PROGRAM,
        "bin/compute-sanitizer": "../compute-sanitizer/main",
        "compute-sanitizer/main": PROGRAM,
        "compute-sanitizer/helper": PROGRAM,
        "include": "headers",
        "headers/cuda.h": b"",
    }
    compiler = {"lib/libstdc++.so.6": PROGRAM, "runtime/libasan.so.8": PROGRAM}
    tools = {"bin/python": PROGRAM, "lib/os.py": b"CDLL('libcufft.so')"}
    folders = [
        make_folder(tmp_path, "work", "/work", work),
        make_folder(tmp_path, "toolkit", "/usr/local/cuda", toolkit),
        make_folder(tmp_path, "compiler", "/opt/gcc", compiler),
        make_folder(tmp_path, "tools", "/opt/tools", tools),
    ]

    def chosen(*nodes, carry=()):
        fresh = [replace(each, chosen=set()) for each in folders]
        Selection(fresh[0], fresh[1:], scan_file).choose(nodes, carry)
        return [each.chosen for each in fresh]

    return chosen


def test_libraries_are_carried_by_their_names_in_what_can_run(choose):
    work, toolkit, compiler, tools = choose(node("build/app", gpu=True, inputs=("build/app",)))
    assert work == {"out/app", "out/libown.so", ".cudabox-prefix/bin/dependency"}
    assert toolkit == {"lib/libcupti.so.12", "lib/libcupti_part.so", "lib/libnvperf_host.so"}
    assert compiler == tools == set()


def test_later_steps_get_what_they_list_or_name(choose):
    first = node("true", gpu=True, inputs=("check",))
    assert "expected/a" in choose(first, node("diff -r expected ."))[0]
    assert "out/app" not in choose(first, node("diff -r expected ."))[0]
    assert "out/app.o" in choose(first, node("true", gpu=True))[0]


def test_programs_are_carried_with_their_folders_but_the_compiler_only_if_asked_for(choose):
    step = node("./check", gpu=True, inputs=("check",))
    assert choose(step)[1] == {"compute-sanitizer/main", "compute-sanitizer/helper"}
    assert "headers/cuda.h" in choose(step, carry=["/usr/local/cuda/include/*.h"])[1]
    assert "bin/nvcc" in choose(step, carry=["/usr/local/cuda"])[1]
    _, toolkit, _, tools = choose(node("python -c pass", gpu=True, inputs=("expected",)))
    assert (toolkit, tools) == ({"lib/libcufft.so"}, {"bin/python", "lib/os.py"})


@pytest.mark.parametrize(
    ("log", "is_watched", "said"),
    [
        ("wrong numbers", True, None),
        ("app: libcudart.so.12: cannot open shared object file: No such file", True, None),
        ("bash: line 1: nonesuch: command not found", True, None),
        ("bash: line 1: perl: command not found", True, "lacks perl, unlike debian12"),
        ("libc.so.6: version `GLIBC_2.36' not found (required by a)", True, "lacks GLIBC_2.36"),
        ("Failed to open 'data/weights.bin'.", True, "left out data/weights.bin"),
        ("weights.bin has been made anew, and is wrong", True, None),
        ("no luck with libnvrtc.so.12", True, None),
        ("no luck with libnvrtc.so.12", False, "left out /cuda/libnvrtc.so.12.9"),
    ],
)
def test_only_what_a_local_run_would_have_had_excuses_a_failure(tmp_path, log, is_watched, said):
    system = OtherSystem("debian12", {"perl"}, lacks_packages=False)
    lacks = MissingFiles(["data/weights.bin"], ["/cuda/libnvrtc.so.12.9"], system)
    (tmp_path / "log").write_text(log)
    excuse = lacks.explain(node("./app"), tmp_path / "log", is_watched)
    assert excuse is None if said is None else said in excuse
