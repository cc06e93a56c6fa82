"""cudabox against other ways to run the same matrix, and against its last release."""

import statistics
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import contenders
from bench import Bench, Program, require_same
from clock import print_table, timed
from contenders import Work

from cudabox.commands.sessions import open_recipe
from cudabox.context.cancellation import Stop
from cudabox.context.progress import Observer
from cudabox.runner.plan.request import Request
from cudabox.runner.plan.workload import Workload

PAPI = "recipes/papi.yaml"
EVERY_TOOLKIT = '">=12.1"'
LOOP, LIMIT = "The loop", "The limit"
REFRAME, WITH_CCACHE = "ReFrame", "ReFrame with ccache"
_WORTH_REPEATING_SECONDS = 5


def race(runners: dict[str, Work], against: list[str], may_repeat: bool = False) -> None:
    """Print each one's time, and how many times as fast it is as those in `against`.

    With `may_repeat`, a quick contender gets the median of five runs.
    """
    seconds, results = {}, {}
    for name, run in runners.items():
        spent, results[name] = timed(run)
        require_same(results)
        if may_repeat and spent < _WORTH_REPEATING_SECONDS:
            spent = statistics.median([spent, *(timed(run)[0] for _ in range(4))])
        seconds[name] = spent

    def title(other: str) -> str:
        return "Times the limit" if other == LIMIT else f"Times as fast as: {other}"

    def ratio(spent: float, other: str) -> str:
        return f"{spent / seconds[other] if other == LIMIT else seconds[other] / spent:.2f}"

    rows = [
        [name, f"{spent:.1f}", *(ratio(spent, other) for other in against)]
        for name, spent in seconds.items()
    ]
    print_table(["Contender", "Seconds", *map(title, against)], rows)


@contextmanager
def _work_for_peers(bench: Bench, recipe: Path) -> Iterator[Workload]:
    """Yield the plan from which the peers take their toolchains and commands."""
    bench.this.provide_toolchains(recipe)
    with open_recipe(Request(recipe, flags={"engine": "docker"}), Observer(), Stop()) as (_, work):
        print(f"Cells: {len(work.plan.cells)}. Toolkits: {len(work.specs)}.\n", flush=True)
        yield work


def _from_nothing(program: Program, recipe: Path, engine: str = "bubblewrap") -> Work:
    """Return a run with its toolchains in place, but no results and no compiles to reuse."""
    program.provide_toolchains(recipe, "--engine", engine)
    return contenders.cudabox(program, recipe, "--engine", engine, "--no-cache")


def _print_hits(ccache: Path) -> None:
    hits, compiles = contenders.ccache_hits(ccache)
    print(f"ReFrame's ccache served {hits} of {compiles} compiles.\n", flush=True)


def papi(bench: Bench) -> None:
    """papi.yaml against ReFrame and the limit"""
    this, release = bench.programs
    recipe = partial(bench.recipe, path=PAPI, cuda="13.1" if bench.is_small else "")
    cached, plain = recipe(this, compiler_cache=True), recipe(this, compiler_cache=False)
    with _work_for_peers(bench, plain) as work:
        ccache = contenders.install_ccache(work)
        runners = {
            REFRAME: contenders.reframe(work),
            WITH_CCACHE: contenders.reframe(work, ccache),
            "cudabox on bubblewrap": _from_nothing(this, cached),
            "cudabox on Docker": _from_nothing(this, cached, "docker"),
            "No compiler cache, on bubblewrap": _from_nothing(this, plain),
            LIMIT: contenders.limit(work),
            "No compiler cache, on Docker": _from_nothing(this, plain, "docker"),
            "No compiler cache, on PRoot": _from_nothing(this, plain, "proot"),
            release.name: _from_nothing(release, recipe(release)),
        }
        race(runners, against=[REFRAME, WITH_CCACHE, LIMIT])
        _print_hits(ccache)


def toolkits(bench: Bench) -> None:
    """papi.yaml on every toolkit from 12.1 on"""
    cuda = "[12.4, 12.9]" if bench.is_small else EVERY_TOOLKIT
    cached, plain = (bench.recipe(bench.this, PAPI, is_on, cuda) for is_on in (True, False))
    with _work_for_peers(bench, plain) as work:
        ccache = contenders.install_ccache(work)
        runners = {
            REFRAME: contenders.reframe(work),
            WITH_CCACHE: contenders.reframe(work, ccache),
            "cudabox on bubblewrap": _from_nothing(bench.this, cached),
            "No compiler cache, on bubblewrap": _from_nothing(bench.this, plain),
        }
        race(runners, against=[REFRAME, WITH_CCACHE])
        _print_hits(ccache)


def bisect(bench: Bench) -> None:
    """The search for the toolkit that breaks papi.yaml's build"""
    this, release = bench.programs
    good, bad = "13.0" if bench.is_small else "12.1", "13.1"

    def search(program: Program, compiler_cache: bool | None) -> Work:
        recipe = bench.recipe(program, PAPI, compiler_cache, cuda=f'">={good},<={bad}"')
        program.provide_toolchains(recipe)
        options = ["--good", good, "--bad", bad, "--cell", "ldflags=stubs-lcuda,env=clean"]

        def verdicts() -> contenders.Results:
            found = program.document("bisect", recipe, *options, "--no-cache")
            if not found["boundaries"]:
                sys.exit(f"{program.name} found no boundary: {found}")
            return {each["from"]: each["to"] for each in found["boundaries"]}

        return verdicts

    runners = {
        "cudabox": search(this, compiler_cache=True),
        "No compiler cache": search(this, compiler_cache=False),
        release.name: search(release, compiler_cache=None),
    }
    race(runners, against=["No compiler cache", release.name])


def compiles(bench: Bench) -> None:
    """Link variants of a step that also compiles"""
    this, release = bench.programs

    def recipe(compiler_cache: bool) -> Path:
        copy = bench.recipe(this, "benchmarks/templates.yaml", compiler_cache)
        if bench.is_small:
            (copy.parent / "templates/sort.cu").write_text("__global__ void kernel() {}\n")
        return copy

    with _work_for_peers(bench, recipe(compiler_cache=False)) as work:
        ccache = contenders.install_ccache(work)
        runners = {
            WITH_CCACHE: contenders.reframe(work, ccache),
            "cudabox on bubblewrap": _from_nothing(this, recipe(compiler_cache=True)),
            release.name: _from_nothing(release, recipe(compiler_cache=True)),
        }
        race(runners, against=[WITH_CCACHE])
        _print_hits(ccache)


def cells(bench: Bench) -> None:
    """Trivial cells, on every engine"""
    this, release = bench.programs
    recipe = bench.trivial_recipe(n=4 if bench.is_small else 200)
    with _work_for_peers(bench, recipe) as work:
        runners = {
            LOOP: contenders.loop(work),
            REFRAME: contenders.reframe(work),
            "Docker alone": contenders.docker_alone(work),
            "bubblewrap alone": contenders.bubblewrap_alone(work),
        }
        for engine in ("bubblewrap", "Docker", "PRoot", "Podman", "Apptainer"):
            try:
                runners[f"cudabox on {engine}"] = _from_nothing(this, recipe, engine.lower())
            except SystemExit as failure:
                print(
                    f"{engine} is left out, as it does not work here:\n{failure}", file=sys.stderr
                )
        runners[release.name] = _from_nothing(release, recipe)
        race(runners, against=[LOOP], may_repeat=not bench.is_small)
