"""Exports under plain Docker, on an image that is arranged as NVIDIA's are."""

import os
import re
import shlex
import subprocess

import pytest
from drivers import DRIVER
from registries import unique_name
from support import Project, any_engine, need_engine, unique_sleep

# Each way for a cell to end, and each thing that a step can tell about its sandbox.
RECIPE = r"""
    name: It's "all" $here
    source: src
    env: {ODD: "a'b\"c $$d\ne", MAKEFLAGS: -j$JOBS, TZ: null}
    matrix:
      cuda: 12.4
      case: [sandbox, load, link, known, other-log, mended, contains, lacks, matches, late, gpu]
      flags: [-O2]
    steps:
      - name: look
        when: {case: sandbox}
        sees: []
        dir: a folder
        env: {OWN: $CUDA_HOME/x}
        run: |
          echo left > /tmp/left; mkdir -m 0 ~/left; touch made; setsid SLEEP &
          [ "$MAKEFLAGS" = "-j$JOBS" ]; env | grep -v -e ^JOBS -e ^MAKEFLAGS | sort; umask
          cd ..; find . -mindepth 1 ! -name made ! -type d -printf '%p %y %m %T@ %l\n' | sort
          touch /usr/local/x 2>/dev/null || echo read-only
      - name: look again
        when: {case: sandbox}
        run: |
          ls -A /tmp ~ 'a folder'; echo $FLAGS ${OWN-unset}
          grep -ls '^sleep' /proc/[0-9]*/comm || echo alone
        check: {contains: "-O2 unset\nalone", lacks: left, matches: '^-O\d \w+$'}
      - {name: load, when: {case: load}, run: nvcc -cudart shared a.cu && ./a.out}
      - {name: link, when: {case: link}, run: "echo 'int main() {}' | gcc -x c - -lcuda"}
      - {name: break, when: {case: [known, other-log]}, run: echo $CASE; exit 124, timeout: 5m}
      - {name: mend, when: {case: mended}, run: ":"}
      - {name: say, when: {case: contains}, run: echo abc, check: {contains: a.c}}
      - {name: blab, when: {case: lacks}, run: "printf 'a\\0[b'", check: {lacks: "[b"}}
      - {name: hum, when: {case: matches}, run: echo ab, check: {matches: ^b}}
      - {name: hang, when: {case: late}, run: trap '' TERM; SLEEP, timeout: 0.5s}
      - name: compute
        when: {case: gpu}
        gpu: true
        run: "cat /said >> $CUDA_LOG_FILE; ! [ -x /launch ] || /launch"
    known-failures:
      - {when: {case: [known, other-log]}, step: break, matches: ^known$, reason: it's known}
      - {when: {case: [mended, late]}, reason: it used to fail}
""".replace("SLEEP", unique_sleep())

EXIT_CODES = {
    **dict.fromkeys(["sandbox", "known", "gpu"], 0),
    **dict.fromkeys(["load", "link", "other-log", "mended"], 1),
    **dict.fromkeys(["contains", "lacks", "matches", "late"], 1),
}


def docker(*arguments, folder=None):
    return subprocess.run(
        ["docker", *map(str, arguments)],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )


class Bench(Project):
    def __init__(self, folder, base):
        super().__init__(folder)
        self.variables |= {"CUDABOX_ENGINE": any_engine(), "CUDABOX_GPUS": "none"}
        self.base, self.images = base, []

    def export(self, name, *options, recipe="recipe.yaml"):
        done = self.cudabox("export", recipe, "--json", "-o", name, *options)
        assert done.code == 0, done.stderr
        return done.json

    def build(self, name, *options):
        tag = unique_name()
        done = docker("build", "--force-rm", "--tag", tag, *options, self.folder / name)
        last_layer = re.findall(r"(?m)^ ---> (\w{12})$", done.stdout)[-1:]
        self.images += last_layer if done.returncode else [tag]
        return done

    def run_case(self, case, *options):
        """The cells differ in run.sh alone, so one image serves them all."""
        if not (self.folder / case).exists():
            self.export(case, "--cell", f"case={case}", "--base", self.base)
        script = f"{self.folder / case}/run.sh:/cudabox/run.sh:ro"
        return docker("run", "--rm", "--network=none", "-v", script, *options, self.images[0])


@pytest.fixture(scope="module")
def bench(tmp_path_factory, registry):
    need_engine("docker")
    name = f"{unique_name()}/nvidia/cuda:12.4.1-devel-debian12"
    registry.push_cuda(name)
    bench = Bench(tmp_path_factory.mktemp("export") / "a projéct", f"{registry.host}/{name}")
    bench.recipe(RECIPE)
    bench.write("src/unique", unique_name())
    bench.write("src/a.cu", "int main() { cudaFree(0); }\n")
    tool = bench.write("src/a folder/tool", "")
    tool.chmod(0o750)
    os.utime(tool, ns=(1, 1_234_567_890_123_456_789))
    (bench.folder / "src/link").symlink_to("nowhere")
    bench.export("sandbox", "--cell", "case=sandbox", "--base", bench.base)
    try:
        built = bench.build("sandbox")
        assert built.returncode == 0, built.stdout
        bench.own = bench.run()
        yield bench
    finally:
        docker("rmi", *reversed(bench.images), bench.base)


def own_cell(bench, case):
    return bench.own.cells[f"cuda=12.4,case={case},flags=-O2"]


@pytest.mark.thorough
def test_the_prefix_secrets_and_caches(bench):
    bench.write("equipped.yaml", """
        source: src
        matrix: {cuda: 12.4}
        steps:
          - secrets: [TOKEN]
            caches: [~/.cache/m, /data, sets]
            run: |
              mkdir $PREFIX/bin; cp /bin/echo $PREFIX/bin/say
              set -x; echo $TOKEN | tee ~/.cache/m/a /data/a sets/a
          - {caches: [~/.cache/m], dir: $PREFIX, run: 'say ${TOKEN-unset} $(<~/.cache/m/a)'}
    """)  # fmt: skip
    options = ["--base", bench.base, "--allow", "secrets"]
    told = bench.export("equipped", *options, recipe="equipped.yaml")
    assert "--env TOKEN" in told["commands"][1]
    assert any("`docker inspect`" in each for each in told["differences"])
    assert bench.build("equipped").returncode == 0
    run = ["run", "--rm", "--network=none"]
    assert docker(*run, bench.images[-1]).returncode == 3
    done = docker(*run, "--env=TOKEN=it's-given", bench.images[-1])
    assert done.stdout.endswith("\nunset ***\n== passed\n"), done.stdout
    assert "given" not in done.stdout


def test_a_step_sees_what_it_sees_under_cudabox(bench):
    done = docker("run", "--rm", "--network=none", bench.images[0])
    cell = own_cell(bench, "sandbox")
    first, second = bench.own.log(cell, 0), bench.own.log(cell, 1)
    assert "./a folder/tool f 755 1577836800.0000000000" in first
    assert done.stdout.startswith('== It\'s "all" $here: cuda=12.4')  # and not the image's banner
    assert done.stdout.endswith(f"== look\n{first}== look again\n{second}== passed\n")
    assert (done.returncode, cell["status"]) == (0, "passed")


@pytest.mark.parametrize("case", list(EXIT_CODES)[1:])
def test_a_cell_ends_as_it_does_under_cudabox(bench, case):
    cell, done = own_cell(bench, case), bench.run_case(case)
    assert done.returncode == EXIT_CODES[case] == int(cell["expected"] is False), done.stdout
    if cell["status"] == "failed":
        [step] = [each for each in cell["steps"] if each["status"] == "failed"]
        last = done.stdout.splitlines()[-1]
        assert last.startswith(f"== failed at {step['name']}")
        assert step["reason"] in last
    else:
        assert f"\n== {cell['status']}" in done.stdout
    said = {"load": "libcudart.so.12: cannot open", "link": "cannot find -lcuda"}
    assert said.get(case, "") in done.stdout


def test_a_gpu_step_passes_only_with_a_driver_that_loaded_its_kernels(bench):
    assert bench.run_case("gpu", "--env", "REQUIRE_GPU=1").returncode == 3
    driver, said = bench.folder / "libcuda.so.1", bench.write("said", "")
    source = DRIVER.replace("ALIVE", '"/said"')
    source = source.replace('getenv("CUDA_VISIBLE', '("')  # plain Docker names no GPU
    command = ["cc", "-shared", "-fPIC", "-DCUDA=13000", "-x", "c", "-", "-o", driver]
    subprocess.run(command, input=source, text=True, check=True)
    options = ["-v", f"{driver}:/usr/lib/x86_64-linux-gnu/libcuda.so.1"]
    assert "== built: `compute` did not run" in bench.run_case("gpu", *options).stdout
    options += ["-v", f"{said}:/said"]
    for library in (bench.folder / "gpu").glob("watcher-*.so"):  # the shared image has no GPU step
        options += ["-v", f"{library}:/cudabox/{library.name}"]
    assert "COPY watcher-*.so /cudabox/" in (bench.folder / "gpu/Dockerfile").read_text()
    assert bench.run_case("gpu", *options).stdout.endswith("== passed\n")
    said.write_text("[CUDA][E] Returning 209 (CUDA_ERROR_NO_BINARY_FOR_GPU) from cuLaunch\n")
    done = bench.run_case("gpu", *options)
    assert (done.returncode, "a kernel did not load" in done.stdout) == (1, True)
    said.write_text("")
    launch = bench.folder / "launch"
    source = """int cuInit(), cuLaunchKernel();
        int main() { cuInit(0); cuLaunchKernel(700L, 1, 1, 1, 1, 1, 1, 0, 0L, 0L, 11L); }"""
    command = [
        "cc",
        "-std=gnu11",
        "-x",
        "c",
        "-",
        f"-L{bench.folder}",
        "-l:libcuda.so.1",
        "-o",
        launch,
    ]
    subprocess.run(command, input=source, text=True, check=True)
    done = bench.run_case("gpu", *options, "-v", f"{launch}:/launch")
    assert (done.returncode, "a kernel crashed on the GPU" in done.stdout) == (1, True), done.stdout


def test_compiles_cuda_is_checked(bench):
    bench.write("checked/k.cu", "__global__ void k() {}\nint main() {}\n")
    bench.write("checked/host.cpp", "int main() {}\n")
    bench.write("checked.yaml", """
        source: checked
        matrix: {cuda: 12.4}
        steps: [{run: . /how, check: {compiles-cuda: true}}]
    """)  # fmt: skip
    bench.export("checks", "--base", bench.base, recipe="checked.yaml")
    built = bench.build("checks")
    assert built.returncode == 0, built.stdout
    trial = "CMakeFiles/CMakeScratch"
    for script, code in {
        "nvcc -c k.cu && rm k.o": 0,
        "nvcc -c host.cpp -o gemm-sm_80.o; nvcc -M k.cu; nvcc --bad k.cu || :": 1,
        f"mkdir -p {trial}; cd {trial}; nvcc -ptx /work/k.cu": 1,
        "cp k.cu conftest.cu; nvcc -ptx conftest.cu; rm conftest.*": 3,
    }.items():
        done = docker("run", "--rm", "-v", f"{bench.write('how', script)}:/how", bench.images[-1])
        assert done.returncode == code, done.stdout
        assert ("it compiled no CUDA code" in done.stdout) == (code == 1)


@pytest.mark.thorough
def test_a_carried_gcc_brings_its_libstdcxx(bench):
    bench.write("newer/a.cpp", '#include <iostream>\nint main() { std::cout << "hello"; }\n')
    bench.write("newer.yaml", """
        source: newer
        matrix: {cuda: 12.4, gcc: 13}
        steps: [{run: g++ a.cpp && env -i ./a.out, check: {contains: hello}}]
    """)  # fmt: skip
    exported = bench.export("carried", "--base", bench.base, recipe="newer.yaml")
    assert "compiler.tar.gz" in exported["files"]
    built = bench.build("carried")
    assert built.returncode == 0, built.stdout
    done = docker("run", "--rm", bench.images[-1])
    assert done.stdout.endswith("== passed\n"), done.stdout


def test_it_empties_no_folder_of_the_users(bench):
    kept = bench.write("mine/kept", "")
    kept.parent.chmod(0o777)
    done = bench.run_case("sandbox", "-v", f"{kept.parent}:/tmp")
    assert (done.returncode, "/tmp must be empty" in done.stdout, kept.exists()) == (3, True, True)


@pytest.mark.thorough
def test_packages_a_compiler_a_second_toolkit_and_a_mount_by_the_printed_commands(bench):
    bench.write("a, b/greeting", "hello\n")
    recipe = """
        source: src
        setup: image
        gcc: 11
        components: [cupti]
        packages: [bc]
        extra-toolkits: {OTHER: 12.4}
        mounts: {/opt/data: "a, b"}
        matrix: {cuda: 12.4}
        steps:
          - run: |
              nvcc -cudart shared a.cu && ./a.out; echo 'int main() {}' | gcc -x c - -lcuda
              test -e $CUDA_HOME/extras/CUPTI/include/cupti.h -a -x $OTHER/bin/nvcc
              echo $(echo 6*7 | bc) $(c++ -dumpversion) $(cat /opt/data/greeting)
            check: {contains: 42 11 hello}
    """
    bench.write("full.yaml", recipe)
    exported = bench.export("full", "--allow", "path", recipe="full.yaml")
    assert exported["base"] == "nvidia/cuda:12.4.1-devel-ubuntu22.04"
    bases = (f"--build-arg={name}={bench.base}" for name in ("BASE", "TOOLKIT_12_4"))
    built = bench.build("full", "--network=host", *bases)
    assert built.returncode == 0, built.stdout
    done = docker(*shlex.split(exported["commands"][1])[1:-1], bench.images[-1])
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "== passed"), done.stdout
    done = docker("run", "--rm", bench.images[-1])
    assert (done.returncode, "nothing is mounted at /opt/data" in done.stdout) == (3, True)


@pytest.mark.thorough
def test_tools_travel_in_the_folder_and_a_need_that_is_not_met_gives_built(bench):
    recipe = """
        source: src
        tools: [ninja]
        pip: [six]
        matrix: {cuda: 12.4}
        steps:
          - {name: use, run: "ninja --version; python -c 'import six'"}
          - {name: share, run: ":", shm: 5GiB}
          - {name: compute, run: ":", gpu: {count: 2, arch: ">=sm_80"}}
    """
    bench.write("tools.yaml", recipe)
    exported = bench.export("tools", "--base", bench.base, recipe="tools.yaml")
    assert "--shm-size 5g" in exported["commands"][1]
    built = bench.build("tools")
    assert built.returncode == 0, built.stdout

    def last_line(*options):
        return docker("run", "--rm", *options, bench.images[-1]).stdout.splitlines()[-1]

    def with_gpus(count, major):
        driver = bench.folder / f"driver-{count}-{major}"
        source = f"""
            int cuInit(unsigned flags) {{ return 0; }}
            int cuDeviceGetCount(int *count) {{ *count = {count}; return 0; }}
            int cuDeviceGetAttribute(int *to, int a, int d) {{ *to = a == 75 ? {major} : 0; }}
        """
        command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", driver]
        subprocess.run(command, input=source, text=True, check=True)
        return last_line("--shm-size=5g", "-v", f"{driver}:/usr/lib/x86_64-linux-gnu/libcuda.so.1")

    assert last_line().startswith("== built: `share` did not run: /dev/shm is too small")
    assert with_gpus(1, 9).endswith("it needs 2 GPUs, not 1")
    assert with_gpus(2, 7).endswith("it is not for sm_70")
    assert with_gpus(2, 12) == "== passed"


def test_a_base_with_another_cuda_is_refused(bench):
    bench.export("other", "--set", "cuda=12.9", "--cell", "case=link", "--base", bench.base)
    built = bench.build("other")
    assert (built.returncode != 0, "is of CUDA 12.4, not 12.9" in built.stdout) == (True, True)


def test_bad_requests_write_nothing(project):
    project.recipe("matrix: {cuda: 12.4, flags: [a, b]}\nsteps: [{run: ':'}]")
    mine = project.write("taken/Dockerfile", "mine")
    before = sorted(project.folder.rglob("*"))
    for options, said in {
        (): "2 cells match",
        ("--cell", "flags=a", "-o", "taken"): "not an empty folder",
        ("--cell", "flags=a", "-o", "recipe.yaml"): "not an empty folder",
        ("--cell", "flags=a", "--base", "a\nRUN b"): "not an image's name",
    }.items():
        done = project.cudabox("export", "recipe.yaml", "--json", *options)
        assert (done.code, said in done.json["error"]) == (2, True)
    assert (sorted(project.folder.rglob("*")), mine.read_text()) == (before, "mine")
