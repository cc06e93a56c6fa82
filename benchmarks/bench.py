"""What every part of the benchmark gets: a folder, and the programs to time, each with a cache."""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
_RELEASE_WITHOUT_A_TAG = "b445f0c"


@dataclass(frozen=True)
class Program:
    """An installed cudabox."""

    name: str
    script: Path
    checkout: Path
    cache: Path

    def command(self, *arguments: object) -> list[str]:
        return ["env", f"CUDABOX_CACHE={self.cache}", str(self.script), *map(str, arguments)]

    def document(self, *arguments: object) -> dict:
        """Return a command's JSON. Cells may fail, but cudabox must do all its work."""
        done = subprocess.run(self.command(*arguments, "--json"), capture_output=True, text=True)
        if done.returncode not in (0, 1) or not done.stdout:
            sys.exit(done.stderr)
        return json.loads(done.stdout)

    def provide_toolchains(self, recipe: Path, *options: str) -> None:
        """Put the toolchains and sources in place, by a run whose one step does nothing."""
        head, _ = recipe.read_text().split("\nsteps:")
        idle = recipe.with_name(f"idle-{recipe.name}")
        idle.write_text(f"{head}\nsteps: [{{run: 'true', sees: []}}]\n")
        self.document("run", idle, *options)

    @contextmanager
    def with_empty_cache(self, cache: Path) -> Iterator["Program"]:
        """Afterwards the cache is pruned, which also removes its images from Docker and Podman."""
        program = replace(self, cache=cache)
        try:
            yield program
        finally:
            subprocess.run(program.command("cache", "prune", "--all"), stdout=subprocess.DEVNULL)


@dataclass(frozen=True)
class Bench:
    folder: Path  # empty, and removed after the part
    jobs: int
    is_small: bool  # inputs are reduced, to try the part; its figures then mean nothing
    this: Program
    release: Callable[[], Program]  # installs it when it is first needed

    @property
    def programs(self) -> list[Program]:
        return [self.this, self.release()]

    def recipe(
        self, program: Program, path: str, compiler_cache: bool | None = None, cuda: str = ""
    ) -> Path:
        """Return a copy of one of a program's own recipes, with these settings changed."""
        original = program.checkout / path
        folder = self.folder / f"recipe-{len(list(self.folder.iterdir()))}"
        shutil.copytree(original.parent, folder)
        text = original.read_text()
        if compiler_cache is not None:
            text = re.sub(r"(?m)^compiler-cache:.*", "", text)
            text = f"compiler-cache: {json.dumps(compiler_cache)}\n{text}"
        if cuda:
            text = re.sub(r"(?m)^  cuda:.*", f"  cuda: {cuda}", text)
        (folder / original.name).write_text(text)
        return folder / original.name

    def trivial_recipe(self, **axes: int) -> Path:
        """Return a recipe of `echo`, whose axes have these numbers of values."""
        (self.folder / "empty").mkdir(exist_ok=True)
        matrix = {name: list(map(str, range(count))) for name, count in axes.items()}
        variables = " ".join(f"${name.upper()}" for name in axes)
        recipe = self.folder / f"echo-{'-'.join(map(str, axes.values()))}.yaml"
        recipe.write_text(
            f"source: empty\nmatrix: {json.dumps({'cuda': '12.9', **matrix})}\n"
            f"steps: [{{run: echo {variables}}}]\n"
        )
        return recipe


def require_same(results: dict[str, object]) -> None:
    """End the part unless all contenders gave one result, since their times would mean nothing."""
    (first, expected), *others = results.items()
    for name, result in others:
        if result != expected:
            sys.exit(f"{first} and {name} disagree: {expected} and {result}")


def last_release() -> str:
    tags = subprocess.check_output(["git", "tag", "--sort=-creatordate"], cwd=REPOSITORY, text=True)
    return next(iter(tags.split()), _RELEASE_WITHOUT_A_TAG)


def install_release(ref: str, folder: Path) -> Program:
    """Install one commit of this repository into a virtual environment of its own."""
    checkout, venv = folder / "checkout", folder / "venv"
    git = ["git", "-C", REPOSITORY]
    commit = subprocess.check_output([*git, "rev-parse", "--verify", ref], text=True).strip()
    for command in (
        [*git, "clone", "--quiet", "--shared", "--no-checkout", REPOSITORY, checkout],
        ["git", "-C", checkout, "switch", "--quiet", "--detach", commit],
        [sys.executable, "-m", "venv", "--without-pip", venv],
        [sys.executable, "-m", "pip", "--python", venv, "install", "--quiet", checkout],
    ):
        subprocess.run(command, check=True)
    return Program(f"release {ref}", venv / "bin/cudabox", checkout, folder / "cache")
