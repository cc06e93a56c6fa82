"""Time recipes/papi.yaml against a shell loop of `docker run`, with toolchains in place.

The loop gets the same base system, toolkits, commands and parallelism. It builds PAPI anew for each
cell, as a loop does. Every contender must give the same 18 results, or nothing is reported.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from cudabox.engine.docker import Docker
from cudabox.engine.docker_daemon import Daemon
from cudabox.engine.docker_images import Images
from cudabox.model.environment import CUDA_HOME
from cudabox.model.progress import Observer, Stop
from cudabox.model.settings import ENGINES, cores, load_settings
from cudabox.recipe.matrix import expand
from cudabox.recipe.reader import read_recipe
from cudabox.runner.plan import make_plan
from cudabox.store.conda import Channel
from cudabox.store.sources import Sources
from cudabox.store.store import Store
from cudabox.store.trees import load_tree, restore
from cudabox.toolchain.debian_base import DebianBase
from cudabox.toolchain.slim import SlimToolkits

RECIPE = Path(__file__).resolve().parents[1] / "recipes/papi.yaml"

# For each cell's id, the step at which it failed, or None.
Results = dict[str, str | None]


def cudabox(engine: str, jobs: int, out: Path, *options: str) -> Results:
    command = [sys.executable, "-m", "cudabox", "run", str(RECIPE), "--json", "--gpus", "none"]
    command += ["--engine", engine, "--jobs", str(jobs), "--out", str(out), *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return {cell["id"]: cell["failed_step"] for cell in json.loads(done.stdout)["cells"]}


def write_loop(store: Store, folder: Path, jobs: int) -> list[str]:
    """Write one `docker run` for each cell, and return the cells' ids."""
    recipe = read_recipe(RECIPE)
    plan = make_plan(recipe, expand(recipe))
    base, _ = DebianBase(store, "debian12", recipe.packages).provide(Docker(store))
    image = Images(Daemon(store)).of_system(base)
    source = Sources(store, RECIPE, lambda submodule: None).prepare(plan.cells[0].sources)
    restore(store, load_tree(store, source.tree) or {}, folder / "source")
    toolkits = SlimToolkits(store, Channel(store), recipe.components)
    for number, (cell, path) in enumerate(zip(plan.cells, plan.paths, strict=True)):
        lines = ["cp -a /source/. /work"]
        for node in (node for node in path if not node.step.gpu):
            variables = node.with_jobs(max(1, cores() // jobs))
            step = ["env", "-i", *map("=".join, variables.items()), "bash", "-ec", node.step.run]
            lines.append(
                f"(cd /work/{node.directory} && {shlex.join(step)}) >&2"
                f" || {{ echo {node.step.name}; exit; }}"
            )
        toolkit = toolkits.provide(toolkits.find(cell.text("cuda"))).folder
        command = ["docker", "run", "--rm", "--network=none", "-v", f"{toolkit}:{CUDA_HOME}:ro"]
        command += ["-v", f"{folder}/source:/source:ro", "-v", "/work", "-v", "/tmp"]
        command += ["--entrypoint", "bash", image, "-ec", "\n".join(lines)]
        script = f"{shlex.join(command)} >{number}.failed 2>{number}.log\n"
        (folder / f"{number}.sh").write_text(script)
    return [cell.id for cell in plan.cells]


def loop(folder: Path, ids: list[str], jobs: int) -> Results:
    command = f"seq 0 {len(ids) - 1} | xargs -P {jobs} -I N sh N.sh"
    subprocess.run(command, shell=True, cwd=folder, check=True)
    return {
        cell: (folder / f"{number}.failed").read_text().strip() or None
        for number, cell in enumerate(ids)
    }


def timed(work: Callable[..., Results], *arguments: object) -> tuple[float, Results]:
    os.sync()
    started = time.monotonic()
    results = work(*arguments)
    return time.monotonic() - started, results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    jobs = parser.parse_args().jobs
    with Store(load_settings({}), Stop(), Observer()) as store:
        folder = store.new_folder()
        for engine in ENGINES:
            print(f"putting the toolchains in place for {engine}", flush=True)
            cudabox(engine, jobs, folder / "runs")
        ids = write_loop(store, folder, jobs)
        baseline, expected = timed(loop, folder, ids, jobs)
        print(f"{'shell loop of docker run':<36}{baseline:7.1f} s", flush=True)
        for engine in ENGINES:
            for label, options in (("--no-cache", ["--no-cache"]), ("cached", [])):
                seconds, results = timed(cudabox, engine, jobs, folder / "runs", *options)
                if results != expected:
                    sys.exit(f"{engine} and the loop disagree: {results} and {expected}")
                name = f"cudabox on {engine}, {label}"
                print(f"{name:<36}{seconds:7.1f} s {baseline / seconds:7.1f} times as fast")


if __name__ == "__main__":
    main()
