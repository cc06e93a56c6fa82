"""The figures of docs/performance.md. Name some parts to run only those."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import big_source
import contenders
import hidden_faults
import wheels
from clock import measured, timed

from cudabox.commands.sessions import open_recipe
from cudabox.context.cancellation import Stop
from cudabox.context.progress import Observer
from cudabox.context.settings import load_settings
from cudabox.model.engines import ENGINES
from cudabox.runner.plan.request import Request

REPOSITORY = Path(__file__).resolve().parents[1]
LOOP, LIMIT = "shell loop of docker run", "the limit"
FETCHED_ENGINES = ("bubblewrap", "proot")


def race(
    recipe: Path, folder: Path, jobs: int, with_cached=False, with_engines_alone=False
) -> None:
    """All must give the same results, or nothing is reported."""
    engines = [each for each in ENGINES if each in FETCHED_ENGINES or shutil.which(each)]
    options = {engine: ("--engine", engine, "--jobs", str(jobs)) for engine in engines}
    for engine in engines:  # puts the toolchains in place
        contenders.cudabox(recipe, folder, *options[engine])()
    request = Request(recipe, flags={"jobs": jobs, "engine": "docker"})
    with open_recipe(request, Observer(), Stop()) as (_, work):
        runners = {
            LOOP: contenders.loop(work),
            "ReFrame": contenders.reframe(work),
            LIMIT: contenders.limit(work),
        }
        if with_engines_alone:
            runners["Docker alone"] = contenders.docker_alone(work)
            runners["bubblewrap alone"] = contenders.bubblewrap_alone(work)
        for engine in engines:
            runners[engine] = contenders.cudabox(recipe, folder, *options[engine], "--no-cache")
            if with_cached:
                runners[f"{engine}, cached"] = contenders.cudabox(recipe, folder, *options[engine])
        seconds, results = {}, {}
        for name, run in runners.items():
            seconds[name], results[name] = timed(run)
            if results[name] != results[LOOP]:
                sys.exit(f"{name} and the loop disagree: {results[name]} and {results[LOOP]}")
    for name, spent in seconds.items():
        ratios = f"{seconds[LOOP] / spent:6.1f} times as fast, {spent / seconds[LIMIT]:6.2f} limits"
        print(f"  {name:<26}{spent:7.1f} s {ratios}", flush=True)


def papi(folder: Path, jobs: int) -> None:
    race(REPOSITORY / "recipes/papi.yaml", folder, jobs, with_cached=True)


def compiles(folder: Path, jobs: int) -> None:
    race(REPOSITORY / "benchmarks/templates.yaml", folder, jobs)


def trivial_cells(folder: Path, count: int) -> Path:
    (folder / "empty").mkdir(exist_ok=True)
    matrix = {"cuda": "12.9", "n": list(map(str, range(count)))}
    recipe = {"source": "empty", "matrix": matrix, "steps": [{"run": "echo $N"}]}
    (folder / f"{count}.yaml").write_text(json.dumps(recipe))
    return folder / f"{count}.yaml"


def cells(folder: Path, jobs: int) -> None:
    race(trivial_cells(folder, 200), folder, jobs, with_engines_alone=True)


def scale(folder: Path, jobs: int) -> None:
    options, seconds = ("--engine", "bubblewrap", "--jobs", str(jobs), "--no-cache"), {}
    for count in (1, 200, 2000):
        command = contenders.cudabox_command(trivial_cells(folder, count), folder, *options)
        seconds[count], usage = measured(command)
        print(f"  {count:>4} cells {seconds[count]:6.1f} s {usage.ru_maxrss / 1000:5.0f} MB")
    print(f"  2,000 take {seconds[2000] / seconds[200]:.1f} times as long as 200")


def source(folder: Path, jobs: int) -> None:
    big_source.show(big_source.measure(folder, jobs))


def files(folder: Path, jobs: int) -> None:
    """A source of 100,000 small files, new to the cache, and one trivial step."""
    source, recipe = folder / "source", folder / "recipe.yaml"
    source.mkdir()
    steps = [{"run": "true"}]
    recipe.write_text(json.dumps({"source": "source", "matrix": {"cuda": "12.9"}, "steps": steps}))
    command = contenders.cudabox_command(recipe, folder, "--engine", "bubblewrap")
    measured(command)  # puts the toolchain in place
    for number in range(100_000):
        (file := source / f"{number // 100}/{number}").parent.mkdir(exist_ok=True)
        file.write_bytes(os.urandom(1000))
    cache = big_source.borrow_toolchains(load_settings({}).cache, folder / "cache")
    variables = os.environ | {"CUDABOX_CACHE": str(cache), "CUDABOX_CACHE_LIMIT": "none"}
    commands = {
        "cp -a": ["cp", "-a", source, folder / "copy"],
        "sha256sum": ["find", source, "-type", "f", "-exec", "sha256sum", "{}", "+"],
        "rm -r": ["rm", "-r", folder / "copy"],
        "cudabox": command,
    }
    for name, each in commands.items():
        seconds, usage = measured(each, env=variables)
        cpu = f"{usage.ru_utime:5.1f} s user {usage.ru_stime:5.1f} s system"
        print(f"  {name:<12}{seconds:6.1f} s {cpu} {usage.ru_maxrss / 1000:5.0f} MB", flush=True)


def empty(folder: Path, jobs: int) -> None:
    """papi.yaml from an empty cache, over a later run with --no-cache."""
    for engine in ("bubblewrap", "docker"):
        options = ("--engine", engine, "--jobs", str(jobs))
        command = contenders.cudabox_command(REPOSITORY / "recipes/papi.yaml", folder, *options)
        variables = os.environ | {"CUDABOX_CACHE": str(folder / engine)}
        first, _ = measured(command, env=variables)
        later, _ = measured([*command, "--no-cache"], env=variables)
        print(f"  {engine:<12}{first:6.1f} s, later {later:.1f} s: {first / later:.2f}", flush=True)
        measured([sys.executable, "-m", "cudabox", "cache", "prune", "--all"], env=variables)


def pip(folder: Path, jobs: int) -> None:
    wheels.measure(folder, jobs)


def fix(folder: Path, jobs: int) -> None:
    hidden_faults.fix(folder)


def init(folder: Path, jobs: int) -> None:
    hidden_faults.init(folder)


def start(folder: Path, jobs: int) -> None:
    shutil.copytree(REPOSITORY / "recipes", folder / "recipes")
    program, recipe = Path(sys.executable).with_name("cudabox"), folder / "recipes/papi.yaml"
    subprocess.run([program, "lock", recipe], check=True, capture_output=True)
    commands = {
        "python -c pass": [sys.executable, "-c", "pass"],
        "--help": [program, "--help"],
        "--dry-run, locked": [program, "run", recipe, "--dry-run", "--locked"],
    }
    samples = {name: [] for name in commands}
    for _ in range(21):
        for name, command in commands.items():
            started = time.monotonic()
            subprocess.run(command, check=True, capture_output=True)
            samples[name].append(time.monotonic() - started)
    medians = {name: statistics.median(each) for name, each in samples.items()}
    for name, median in medians.items():
        print(
            f"  {name:<26}{median * 1000:5.0f} ms {median / medians['python -c pass']:5.1f} times"
        )


def first(folder: Path, jobs: int) -> None:
    """From an empty cache, every toolkit after the first."""
    matrix, steps = {"cuda": "all"}, [{"run": "nvcc saxpy.cu"}]
    recipe = {"source": str(REPOSITORY / "recipes/kernel"), "matrix": matrix, "steps": steps}
    (folder / "all.yaml").write_text(json.dumps(recipe))
    options = ("--allow", "path", "--engine", "bubblewrap", "--jobs", str(jobs))
    command = contenders.cudabox_command(folder / "all.yaml", folder, *options)
    variables = os.environ | {"CUDABOX_CACHE": str(folder / "cache")}

    def document(*more):
        done = subprocess.run([*command, *more], env=variables, capture_output=True, check=True)
        return json.loads(done.stdout)

    document("--set", "cuda=12.4")
    sizes = [each["bytes"] / 1e6 for each in document("--dry-run")["downloads"]]
    print(f"  {len(sizes)} further toolkits of {min(sizes):.0f} to {max(sizes):.0f} MB")
    lines = subprocess.run(command, env=variables, capture_output=True, text=True).stderr.split(
        "\n"
    )
    last = max(n for n, line in enumerate(lines) if line.startswith("downloading"))
    builds = sum(line.endswith(": started") for line in lines[:last])
    print(f"  {builds} builds had started before the last download ended")


PARTS = {
    each.__name__: each
    for each in (papi, compiles, cells, empty, files, scale, source, pip, fix, init, start, first)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed cudabox has its bytecode
    os.environ["CUDABOX_REDIST_MIRROR"] = "none"  # the figures must not depend on NVIDIA's server
    os.environ["CUDABOX_SNAPSHOT_MIRROR"] = "none"
    for name in arguments.parts or PARTS:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](Path(folder), arguments.jobs)


if __name__ == "__main__":
    main()
