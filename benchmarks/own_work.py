"""cudabox's own work: its start, and its time on many cells and many files."""

import json
import os
import statistics
import subprocess
import time
from dataclasses import replace
from functools import partial

import contenders
from bench import Bench, require_same
from big_source import borrow_toolchains
from clock import measured, print_table, timed
from races import PAPI

_FOUR_LINES = """\
nvcc -o app main.o -lcudart
/usr/bin/ld: main.o: undefined reference to `cuInit'
collect2: error: ld returned 1 exit status
make: *** [Makefile:3: app] Error 1
"""
_COVER_PATIENCE_SECONDS = 60


def start(bench: Bench) -> None:
    """Commands that build nothing: the median of 21 runs, taken in turns"""
    (log := bench.folder / "build.log").write_text(_FOUR_LINES)
    commands, results, causes = {}, {}, {}
    for program in bench.programs:
        cuda = "13.1" if bench.is_small else ""
        recipe, locked = (bench.recipe(program, PAPI, cuda=cuda) for _ in range(2))
        results[program.name] = contenders.cudabox(program, recipe)()  # which fills the cache
        causes[program.name] = program.document("explain", log)["diagnoses"][0]["kind"]
        measured(program.command("lock", locked))
        for work, command in {
            "`python -c pass`": [program.script.with_name("python"), "-c", "pass"],
            "`--help`": program.command("--help"),
            "`explain` on four lines": program.command("explain", log),
            "`--dry-run` of a locked papi.yaml": program.command("run", locked, "--dry-run"),
            "papi.yaml, all cached": program.command("run", recipe),
        }.items():
            commands.setdefault(work, {})[program.name] = command
    require_same(results)
    require_same(causes)

    samples = {(work, name): [] for work, each in commands.items() for name in each}
    for _ in range(1 if bench.is_small else 21):
        for (work, name), seconds in samples.items():
            started = time.monotonic()
            subprocess.run(commands[work][name], check=True, capture_output=True)
            seconds.append(time.monotonic() - started)
    medians = {key: statistics.median(seconds) for key, seconds in samples.items()}

    def figures(work: str, name: str) -> str:
        median = medians[work, name]
        return f"{median * 1000:.0f} ({median / medians['`--help`', name]:.1f})"

    rows = [[work, *(figures(work, name) for name in each)] for work, each in commands.items()]
    print_table(["Milliseconds, and times `--help`", *results], rows)


def cover(bench: Bench) -> None:
    """`--cover pairs --dry-run` on two axes. Linear work takes at most 4 times as long"""
    sides = (5, 10) if bench.is_small else (50, 100)
    rows, chosen = [], {side: {} for side in sides}
    for program in bench.programs:
        program.document("run", bench.trivial_recipe(a=1), "--dry-run")  # which reads the indexes
        seconds = []
        for side in sides:
            recipe = bench.trivial_recipe(a=side, b=side)
            command = program.command("run", recipe, "--cover", "pairs", "--dry-run", "--json")
            patience = _COVER_PATIENCE_SECONDS
            try:
                spent, output = timed(partial(subprocess.check_output, command, timeout=patience))
            except subprocess.TimeoutExpired:
                break
            seconds.append(spent)
            chosen[side][program.name] = len(json.loads(output)["cells"])
            require_same(chosen[side])
        figures = [f"{each:.1f}" for each in seconds]
        figures += [f"Over {patience}"] * (len(sides) - len(seconds))
        ratio = f"{seconds[1] / seconds[0]:.1f}" if len(seconds) == len(sides) else ""
        rows.append([program.name, *figures, ratio])
    print_table(["Seconds", *(f"{side} by {side}" for side in sides), "Ratio"], rows)


def scale(bench: Bench) -> None:
    """Ten times as many trivial cells"""
    counts, rows = (2, 20) if bench.is_small else (200, 2000), []
    for program in bench.programs:
        program.provide_toolchains(bench.trivial_recipe(n=1))
        recipes = (bench.trivial_recipe(n=count) for count in counts)
        commands = (program.command("run", recipe, "--no-cache") for recipe in recipes)
        (few, _), (many, usage) = map(measured, commands)
        figures = [f"{few:.1f}", f"{many:.1f}", f"{many / few:.1f}"]
        rows.append([program.name, *figures, f"{usage.ru_maxrss / 1000:.0f}"])
    print_table(["Seconds", *(f"{count:,} cells" for count in counts), "Ratio", "Peak MB"], rows)


def files(bench: Bench) -> None:
    """A source of 100,000 files of 1 kB that the cache has not seen, with one trivial step"""
    count = 1000 if bench.is_small else 100_000
    source, recipe = bench.folder / "source", bench.folder / "recipe.yaml"
    source.mkdir()
    step = f"test -s {(count - 1) // 100}/{count - 1}"
    recipe.write_text(f"source: source\nmatrix: {{cuda: 12.9}}\nsteps: [{{run: {step}}}]\n")
    commands = {
        "`cp -a`": ["cp", "-a", source, bench.folder / "copy"],
        "`sha256sum`": ["find", source, "-type", "f", "-exec", "sha256sum", "{}", "+"],
    }
    for program in bench.programs:
        program.provide_toolchains(recipe)
        cache = borrow_toolchains(program.cache, bench.folder / f"cache-{len(commands)}")
        commands[program.name] = replace(program, cache=cache).command("run", recipe)
    commands["`rm -r`"] = ["rm", "-r", bench.folder / "copy"]
    for number in range(count):
        (file := source / f"{number // 100}/{number}").parent.mkdir(exist_ok=True)
        file.write_bytes(os.urandom(1000))

    costs = {name: measured(command) for name, command in commands.items()}
    processor = {name: usage.ru_utime + usage.ru_stime for name, (_, usage) in costs.items()}
    plain_tools = processor["`cp -a`"] + processor["`sha256sum`"]
    rows = []
    for name, (seconds, usage) in costs.items():
        figures = [
            f"{seconds:.1f}",
            f"{processor[name]:.1f}",
            f"{processor[name] / plain_tools:.2f}",
        ]
        rows.append([name, *figures, f"{usage.ru_maxrss / 1000:.0f}"])
    print_table(["", "Seconds", "Processor seconds", "Over `cp -a` and a hash", "Peak MB"], rows)
