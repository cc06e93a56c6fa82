"""`cudabox inspect`, `targets`, and kernels that cannot load, on real binaries."""

import platform
import random
import re
import shutil
import struct
import subprocess
import tracemalloc

import pytest
from binaries import PROGRAM, build_binaries
from drivers import install_driver
from support import DOCKER_IF_THOROUGH, need, slim_toolkit

from cudabox.analysis.binaries.compatibility import outlook
from cudabox.analysis.binaries.device_code import read_device_code
from cudabox.analysis.binaries.loader import parse_loader_cache, would_load
from cudabox.commands.inspect.binary_files import LocalFiles
from cudabox.commands.inspect.inspect import inspect_here
from cudabox.model.errors import UsageError
from cudabox.model.processors import X86_64


@pytest.fixture
def binaries(project):
    return build_binaries(project)


def test_the_code_and_the_runtime_inside(binaries):
    def inside(name):
        code = read_device_code(binaries / name)
        return list(map(str, code.forms)), code.runtime

    assert inside("12.1/default") == (["sm_52", "compute_52 (PTX 8.1)"], "12.1")
    assert inside("13.2/default") == (["sm_75", "compute_75 (PTX 9.2)"], "13.2")
    assert inside("13.2/sm100f") == (["sm_100f"], "13.2")
    for cuda, ptx in (("12.1", "8.1"), ("12.9", "8.8"), ("13.2", "9.2")):
        forms = ["sm_90", f"compute_90 (PTX {ptx})"]
        # The empty module that nvcc's link adds for its default architecture does not count.
        assert inside(f"{cuda}/sm90") == inside(f"{cuda}/linked-apart") == (forms, cuda)
        assert inside(f"{cuda}/k.o") == inside(f"{cuda}/k.a") == (forms, None)
        assert inside(f"{cuda}/k.cubin") == (["sm_86"], None)


def test_predictions_agree_with_an_h200_on_driver_580(binaries):
    """tests/gpu runs these very programs."""
    failing = {f"{cuda}/sm80-only" for cuda in ("12.1", "12.9", "13.2")} | {"12.9/sm100f"}
    failing |= {f"13.2/{name}" for name in ("default", "ptx80-only", "relocatable", "sm100f")}
    programs = [str(p.relative_to(binaries)) for p in binaries.glob("*/*") if "." not in p.name]
    verdicts = {n: outlook(read_device_code(binaries / n), 90, 580).verdict for n in programs}
    assert verdicts == {name: "fails" if name in failing else "runs" for name in programs}


@pytest.mark.parametrize(
    ("name", "gpu", "driver", "verdict"),
    [
        ("12.9/sm80-only", 86, 525, "runs"),
        ("12.9/sm80-only", 86, 470, "fails"),
        ("12.9/sm80-only", 75, 580, "fails"),
        ("12.9/default", 80, 570, "fails"),
        ("12.9/default", 80, 575, "runs"),
        ("12.9/sm90a", 100, 580, "fails"),
        ("12.9/sm100f", 103, 580, "runs"),
        ("12.9/sm100f", 120, 580, "fails"),
        ("13.2/sm90", 90, 575, "fails"),
    ],
)
def test_nvidias_rules_of_compatibility(binaries, name, gpu, driver, verdict):
    assert outlook(read_device_code(binaries / name), gpu, driver).verdict == verdict


def test_a_library_is_not_held_in_memory(binaries, tmp_path):
    code, cubin = read_device_code(binaries / "13.2/k.cubin"), binaries / "13.2/k.cubin"
    body = cubin.read_bytes().ljust(1 << 20, b"\0")
    entry = struct.pack("<H2xIQI4xHHI8xQ8xQ", 2, 64, len(body), 0, 0, 0, 86, 0, 0)
    module = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry + body)) + entry + body
    (tmp_path / "large").write_bytes(module * 50)
    kernels = inspect_here(str(cubin)).kernels()
    tracemalloc.start()
    try:
        found = inspect_here(str(tmp_path / "large"))
        assert (found.code, found.kernels()) == (code, kernels * 50)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kernels
    assert peak < 10 << 20


def test_a_kernel_whose_registers_only_its_section_states(binaries, tmp_path):
    whole, attribute = (binaries / "12.1/k.cubin").read_bytes(), b"\x04\x2f\x08\x00"
    assert whole.count(attribute) == 1
    (tmp_path / "k.cubin").write_bytes(whole.replace(attribute, b"\x04\xff\x08\x00"))
    [expected] = inspect_here(str(binaries / "12.1/k.cubin")).kernels()
    assert inspect_here(str(tmp_path / "k.cubin")).kernels() == [expected]


def test_a_damaged_binary_is_read_or_refused(binaries, tmp_path):
    whole, generator = (binaries / "13.2/k.o").read_bytes(), random.Random(1)
    refused = 0
    for _ in range(200):
        content = bytearray(
            whole[: generator.choice([len(whole), generator.randrange(len(whole))])]
        )
        for at in generator.choices(range(len(content)), k=40) if content else ():
            content[at] = generator.choice([0, 255, generator.randrange(256)])
        (tmp_path / "damaged").write_bytes(content)
        try:
            read_device_code(tmp_path / "damaged")
        except UsageError:
            refused += 1
    assert 0 < refused < 200


def test_the_search_order_is_the_real_loaders(project, tmp_path):
    need(shutil.which("cc"), "needs a C compiler")

    def cc(output, *options, code="int main() {}"):
        (tmp_path / output).parent.mkdir(exist_ok=True)
        command = ["cc", "-x", "c", "-", "-o", output, "-Wl,--no-as-needed", *options]
        subprocess.run(command, input=code, text=True, cwd=tmp_path, check=True)

    for folder in ("near", "far"):
        cc(f"{folder}/libinner.so", "-shared", code="")
        cc(f"{folder}/libouter.so", "-shared", f"-L{folder}", "-linner", code="")
    for tags in ("enable", "disable"):
        cc(
            tags,
            "-Lnear",
            "-louter",
            f"-Wl,--{tags}-new-dtags,-rpath,$ORIGIN/near,-rpath-link,near",
        )
        for loader_path in ("", f"{tmp_path}/far"):
            project.variables["LD_LIBRARY_PATH"] = loader_path
            done = project.cudabox("inspect", tmp_path / tags, "--json")
            real = subprocess.run(
                ["ldd", tmp_path / tags],
                env={"LD_LIBRARY_PATH": loader_path, "PATH": "/usr/bin"},
                capture_output=True,
                text=True,
            )
            for each in (e for e in done.json["libraries"] if e["name"].startswith("lib")):
                assert f"{each['name']} => {each['path'] or 'not found'}" in real.stdout
            assert done.code == ("not found" in real.stdout)
    assert [each["found_by"] for each in done.json["libraries"] if "er.so" in each["name"]] == [
        "RPATH"
    ] * 2


LOADING = """
    extra-toolkits: {OLD: 12.2}
    matrix:
      cuda: 13.2
      env:
        clean: {}
        right: {LD_LIBRARY_PATH: $CUDA_HOME/lib64}
        stub: {LD_LIBRARY_PATH: "/work/out:$CUDA_HOME/lib64"}
    steps:
      - sees: []
        run: |
          mkdir out; ln -s $CUDA_HOME/lib64/stubs/libcuda.so out/libcuda.so.1
          nvcc -cudart shared -arch=sm_80 k.cu -Xlinker --no-as-needed -lcuda -o app
          old=--no-as-needed,$OLD/lib64/libcudart.so.12,-rpath,$OLD/lib64
          nvcc -cudart shared k.cu -Xlinker $old,$CUDA_HOME/lib64/libcudart.so -o mixed
      - run: ':'
"""


@DOCKER_IF_THOROUGH
def test_from_inside_a_cell(on_each_engine):
    on_each_engine.write("k.cu", PROGRAM)
    on_each_engine.recipe(LOADING)

    def look(binary, env):
        done = on_each_engine.cudabox(
            "inspect", binary, "--recipe", "recipe.yaml", "--cell", f"env={env}", "--json"
        )
        return done.code, sorted(each["kind"] for each in done.json.get("problems", ())), done

    assert look("app", "clean")[:2] == (1, ["missing", "no-driver"])
    assert look("app", "stub")[:2] == (1, ["stub"])
    assert look("mixed", "right")[:2] == (1, ["mixed"])
    code, kinds, done = look("app", "right")
    assert (code, kinds, done.json["machine_code"], done.json["runtime"]) == (
        0,
        ["no-driver"],
        ["sm_80"],
        "13",
    )
    [runtime] = [each for each in done.json["libraries"] if "cudart" in each["name"]]
    assert (runtime["path"], runtime["found_by"]) == (
        "/usr/local/cuda/lib64/libcudart.so.13",
        "LD_LIBRARY_PATH",
    )
    assert "did you mean `app`?" in look("ap", "right")[2].json["error"]


def test_what_is_not_a_binary(project):
    toolkit = slim_toolkit("12.4")
    for path in (toolkit / "version.json", toolkit, toolkit / "absent"):
        done = project.cudabox("inspect", path)
        assert (done.code, str(path) in done.stderr) == (2, True)


def test_targets_are_predicted_and_never_passed(project, binaries):
    shutil.copy(binaries / "12.9/default", project.folder / "app")
    project.recipe("""
        targets: [{gpu: A100, driver: 535.104.05}, {gpu: sm_52, driver: 535}, {gpu: 3.5}]
        matrix: {cuda: 12.4}
        steps: [{run: ':', artifacts: [app, unique]}, {run: ./app, gpu: true}]
    """)
    done = project.run()
    assert (done.code, done.statuses) == (0, ["built"])
    assert [each["verdict"] for each in done.cell["predictions"]] == ["fails", "runs", "fails"]
    assert "predicted from the artifacts, not run" in done.stderr
    assert "A100, driver 535: app would fail" in done.stderr
    project.recipe((project.folder / "recipe.yaml").read_text().replace("A100", "A1000x"))
    assert project.run().code == 2


def test_the_drivers_log_fails_a_step_that_exits_with_0(project, tmp_path):
    install_driver(project, tmp_path)
    project.recipe("""
        matrix:
          cuda: 12.4
          says:
            new: Returning 222 (CUDA_ERROR_UNSUPPORTED_PTX_VERSION) from cuLibraryGetKernel
            other: Returning 209 (CUDA_ERROR_NO_BINARY_FOR_GPU) from cuLibraryGetModule
            made-up-for: No device code available for GPU ISA 90
        steps:
          - run: &say echo "[1][2][CUDA][E] $SAYS" >> $CUDA_LOG_FILE
            gpu: true
            may-fall-back: true
          - {name: use, run: *say, gpu: true}
          - {run: '! ls -A | grep log'}
    """)
    done = project.run()
    assert list(done.table.values()) == [("failed", "use"), ("failed", "use"), ("passed", None)]
    assert [cell["diagnosis"]["kind"] for cell in done.json["cells"][:2]] == [
        "driver",
        "architecture",
    ]


def test_a_driver_with_no_log_is_judged_by_the_binaries(project, binaries, tmp_path):
    install_driver(project, tmp_path, version="535.104.05", cuda=12020)
    for name in ("default", "sm80-only", "sm90"):
        shutil.copy(binaries / "12.9" / name, project.folder)
    project.recipe("""
        matrix: {cuda: 12.4, program: [default, sm80-only, sm90, none]}
        steps: [{run: ': ./$PROGRAM', gpu: true}]
    """)
    done = project.run()
    assert done.statuses == ["failed", "failed", "passed", "passed"]
    assert [cell["diagnosis"]["kind"] for cell in done.json["cells"][:2]] == [
        "driver",
        "architecture",
    ]


def test_preloads_tokens_and_hwcaps_are_the_real_loaders(tmp_path):
    need(shutil.which("cc"), "needs a C compiler")

    def cc(*options):
        command = ["cc", "-x", "c", "-", "-L.", "-Wl,--no-as-needed", *options]
        subprocess.run(command, input=b"int main() {}", cwd=tmp_path, check=True)

    cc("-shared", "-o", "liba.so", "-Wl,-soname,liba.so.1")
    cc("-o", "app", "-la", "-Wl,-rpath,$ORIGIN/own/${LIB}")
    folders = ["own/lib", "own/lib64", f"own/lib/{platform.machine()}-linux-gnu", "plain", "caps"]
    folders += [f"by/{each}" for each in (platform.machine(), "haswell")]
    folders += [f"caps/glibc-hwcaps/x86-64-v{level}" for level in (2, 3, 9)]
    for folder in folders:
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(tmp_path / "liba.so", tmp_path / folder / "liba.so.1")
    app, files = str(tmp_path / "app"), LocalFiles()
    for variables in (
        {},
        {"LD_LIBRARY_PATH": f"{tmp_path}/by/$PLATFORM"},
        {"LD_LIBRARY_PATH": f"{tmp_path}/caps"},
        {"LD_PRELOAD": f"absent.so {tmp_path}/liba.so:libm.so.6"},
        {"LD_PRELOAD": "$ORIGIN/plain/liba.so.1"},
    ):
        tracing = variables | {"LD_TRACE_LOADED_OBJECTS": "1"}
        real = subprocess.run([app], env=tracing, capture_output=True, text=True).stdout
        found = would_load(files.read([app])[app], files, variables)
        assert [each.path for each in found if "ld-linux" not in each.name] == [
            path for path in re.findall(r"(/\S+) \(0x", real) if "ld-linux" not in path
        ]


def test_the_cache_gives_the_best_library_that_the_processor_can_run():
    listing = "".join(
        f'\tliba.so (libc6,x86-64, hwcap: "x86-64-v{n}") => /l/glibc-hwcaps/x86-64-v{n}/liba.so\n'
        for n in (2, 3, 4)
    )
    listing += "\tliba.so (libc6,x86-64) => /l/liba.so\n"
    for best in ("/glibc-hwcaps/x86-64-v3", ""):
        subfolders = [best, "/glibc-hwcaps/x86-64-v2", ""] if best else [""]
        assert parse_loader_cache(listing, X86_64, subfolders) == {"liba.so": f"/l{best}/liba.so"}


def test_a_preloaded_stub_is_seen_in_a_cell(project):
    project.recipe("""
        matrix: {cuda: 12.4}
        steps:
          - run: cp /bin/true app
          - {run: ./app, env: {LD_PRELOAD: $CUDA_HOME/lib64/stubs/libcuda.so}}
    """)
    done = project.cudabox("inspect", "app", "--recipe", "recipe.yaml", "--json")
    first = done.json["libraries"][0]
    assert (first["name"], first["found_by"], done.code) == ("libcuda.so.1", "LD_PRELOAD", 1)
