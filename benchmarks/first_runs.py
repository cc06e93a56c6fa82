"""What an empty cache costs."""

import subprocess

import contenders
from bench import Bench, require_same
from clock import print_table, timed
from races import PAPI


def first(bench: Bench) -> None:
    """papi.yaml from an empty cache, over a later run with --no-cache"""
    this, release = bench.programs
    ways = {
        "cudabox on bubblewrap": (this, "bubblewrap", True),
        "No compiler cache, on bubblewrap": (this, "bubblewrap", False),
        "cudabox on Docker": (this, "docker", True),
        release.name: (release, "bubblewrap", None),
    }
    rows, results = [], {}
    for name, (program, engine, compiler_cache) in ways.items():
        recipe = bench.recipe(program, PAPI, compiler_cache, "13.1" if bench.is_small else "")
        with program.with_empty_cache(bench.folder / f"cache-{len(rows)}") as new:
            run = (new, recipe, "--engine", engine)
            from_empty, results[name] = timed(contenders.cudabox(*run))
            later, results[f"{name}, later"] = timed(contenders.cudabox(*run, "--no-cache"))
        require_same(results)
        seconds = (f"{each:.1f}" for each in (from_empty, later, from_empty - later))
        rows.append([name, *seconds, f"{from_empty / later:.2f}"])
    print_table(["Seconds", "First", "Later", "Difference", "Ratio"], rows)


def downloads(bench: Bench) -> None:
    """A first run of `cuda: all`, with one toolkit in place"""
    recipe = bench.folder / "kernel/all.yaml"
    recipe.parent.mkdir()
    recipe.with_name("empty.cu").write_text("__global__ void kernel() {}\n")
    cuda = "[12.4, 12.6]" if bench.is_small else "all"
    recipe.write_text(f"matrix: {{cuda: {cuda}}}\nsteps: [{{run: nvcc -c empty.cu}}]\n")
    with bench.this.with_empty_cache(bench.folder / "cache") as new:
        new.provide_toolchains(recipe, "--set", "cuda=12.4")
        missing = new.document("run", recipe, "--dry-run")["downloads"]
        run = subprocess.run(new.command("run", recipe), capture_output=True, text=True, check=True)
    sizes, lines = [each["bytes"] / 1e6 for each in missing], run.stderr.splitlines()
    last = max(number for number, line in enumerate(lines) if line.startswith("downloading"))
    builds = sum(line.endswith(": started") for line in lines[:last])
    print_table(
        ["Further downloads", "MB each", "Builds that start before the last download ends"],
        [[len(sizes), f"{min(sizes):.0f} to {max(sizes):.0f}", builds]],
    )
