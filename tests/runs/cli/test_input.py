"""Odd input, from end to end."""

import random
import sys

from binaries import build_binaries
from mutations import with_wrong_numbers
from patience import patience

from cudabox.commands.inspect.inspect import inspect_here
from cudabox.model.errors import UsageError

RECIPE = """\
source: mes données
x-shout: &shout {run: printf 'a%.0s' $(seq 99); echo '!'; test $CASE != known}
matrix:
  cuda: CUDA 12.9
  case: [plain, check, known]
steps:
  - run: |
      cat "le café.txt"
      echo fin > "résultat final"
    artifacts: résultat final
    check: {matches: ^déjà vu$}
    sees: []
  - {<<: *shout, when: {case: check}, check: {matches: (a+)+$}}
  - {<<: *shout, when: {case: known}}
known-failures: {when: {case: known}, matches: (a+)+$}
"""
IMPATIENT = """
from cudabox.cli.main import main
from cudabox.runner.step import log_search
log_search.SECONDS = 0.2
main()
"""


def test_a_recipe_from_windows_runs_and_its_endless_patterns_are_errors(project):
    project.write("mes données/le café.txt", "déjà vu\n")
    path = project.folder / "ma recette é.yaml"
    path.write_bytes(RECIPE.replace("\n", "\r\n").encode("utf-16"))
    project.program = [sys.executable, "-c", IMPATIENT]
    done = project.run(recipe=path.name)
    assert (done.code, done.statuses) == (3, ["passed", "error", "error"])
    plain, *others = done.cells.values()
    [artifact] = plain["steps"][0]["artifacts"]
    assert (project.folder / artifact["path"]).read_bytes() == b"fin\n"
    assert all("`(a+)+$` was given up" in cell["reason"] for cell in others)


def test_real_device_code_with_wrong_numbers_in_its_headers(project, tmp_path):
    folder, generator, path = build_binaries(project), random.Random(1), tmp_path / "damaged"
    wholes = [(folder / name).read_bytes() for name in ("12.1/k.o", "13.2/k.o", "13.2/k.cubin")]
    wholes += [(folder / name).read_bytes() for name in ("12.1/sm90", "13.2/relocatable")]
    wholes.append(wholes[1][wholes[1].index(b"\x50\xed\x55\xba") :])  # its fatbin
    for whole in wholes:
        outcomes = set()
        for _ in range(25):
            path.write_bytes(with_wrong_numbers(whole, generator))
            try:
                with patience():
                    found = inspect_here(str(path))
                    outcomes.add("read" if found.kernels() or found.code.forms else "empty")
            except UsageError:
                outcomes.add("refused")
        assert outcomes >= {"read", "refused"}
