"""`cudabox inspect`."""

from pathlib import Path

from typer import Argument, Option

from cudabox.cli.invocation import Invocation
from cudabox.cli.options import shared, takes
from cudabox.model.errors import UsageError


@takes(
    binary=Argument(metavar="BINARY", help="A program, library, object or mex."),
    recipe=Option(metavar="FILE", help="Look from inside a cell of this recipe."),
    **shared("cells step set allow as_json locked engine toolkits image gpus offline"),
)
def inspect(
    invocation: Invocation, binary: str, recipe: Path | None = None, step: str | None = None
) -> int:
    """Show what a binary would load and where its kernels can run, without running it.

    With --recipe, BINARY is a path in the cell, just before its failing step or after its last.
    Exits with 1 if a library is missing, is a stub, or is of another toolkit.
    """
    from cudabox.commands.inspect.inspect import inspect_here, inspect_in_cell
    from cudabox.report.inspection import inspection_document, print_inspection

    if recipe:
        with invocation.open_recipe(invocation.request(recipe), live=False) as (session, work):
            found = inspect_in_cell(session, work, binary, step)
    elif step or invocation.options.get("cells") or invocation.options.get("set"):
        raise UsageError("a cell needs its recipe", hint="add --recipe FILE")
    else:
        found = inspect_here(binary)
    invocation.show(print_inspection, found)
    if invocation.as_json:  # it lists every kernel, which takes long for a large library
        invocation.print_json(inspection_document(found))
    # A machine that only builds has no driver, which is nothing against the binary.
    return 1 if any(problem.kind != "no-driver" for problem in found.problems) else 0
