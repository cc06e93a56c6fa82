"""A dry run needs no permission for what only a run would reach."""

import pytest

from cudabox.model.errors import UsageError
from cudabox.runner.plan.request import Request, accept

RECIPE = "matrix: {cuda: [12.9]}\nsteps: [{run: make%s}]\n%s"


@pytest.mark.parametrize(
    ("of_step", "of_recipe"),
    [(", network: fetch", ""), (", secrets: [TOKEN]", ""), ("", "source: ..")],
)
def test_what_only_a_run_reaches(tmp_path, of_step, of_recipe):
    path, text = tmp_path / "recipe.yaml", RECIPE % (of_step, of_recipe)
    assert not accept(Request(path, text=text, dry_run=True)).allowed
    with pytest.raises(UsageError) as refusal:
        accept(Request(path, text=text))
    assert "--allow" in refusal.value.hint


@pytest.mark.parametrize("of_recipe", ["toolkits: host", "source: {path: .., history: true}"])
def test_what_planning_reaches_is_still_refused(tmp_path, of_recipe):
    with pytest.raises(UsageError) as refusal:
        accept(Request(tmp_path / "recipe.yaml", text=RECIPE % ("", of_recipe), dry_run=True))
    assert "--allow" in refusal.value.hint
