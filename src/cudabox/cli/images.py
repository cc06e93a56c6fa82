"""`cudabox images`."""

from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

from typer import Argument, Context, Option, Typer

from cudabox.cli.invocation import Invocation
from cudabox.cli.options import shared, takes
from cudabox.model.errors import UsageError

app = Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
@takes(**shared("as_json toolkits image offline"))
def images(invocation: Invocation, context: Context) -> int:
    """List the toolchains that can be had, or build one as an image."""
    if context.invoked_subcommand is None:
        return list_(as_json=invocation.as_json, **invocation.options)
    if invocation.as_json or any(invocation.options.values()):
        hint = f"put it after `{context.invoked_subcommand}`"
        raise UsageError("an option is misplaced", hint=hint)
    return 0


@app.command("list")
@takes(**shared("as_json toolkits image offline"))
def list_(invocation: Invocation) -> int:
    """List the toolkits, systems and compilers that can be had."""
    from cudabox.commands.images import list_offer
    from cudabox.report.tools import print_offer

    with invocation.open_store(**invocation.options) as store:
        offer = list_offer(store, store.context.settings.toolkits)
    invocation.show(print_offer, offer)
    invocation.print_json(asdict(offer))
    return 0


@app.command()
@takes(
    recipe=Argument(metavar="[RECIPE]", help="Take the toolchain of one of its cells."),
    tag=Option("--tag", "-t", metavar="NAME", help="The image's name."),
    cuda=Option(metavar="VERSION", help="Short for --set cuda=VERSION."),
    **shared("cells set"),
    component=Option(metavar="NAME", help="A toolkit component, without a recipe."),
    package=Option(metavar="NAME", help="A system package, without a recipe."),
    **shared("allow as_json locked toolkits image offline"),
)
def build(
    invocation: Invocation,
    recipe: Path | None = None,
    tag: str | None = None,
    cuda: str | None = None,
    set: list[str] | None = None,
    component: list[str] | None = None,
    package: list[str] | None = None,
) -> int:
    """Build a toolchain as an ordinary tagged Docker image, and print its name.

    Example: cudabox images build --cuda 12.9 --set gcc=13 --component cublas --tag my/cuda:12.9
    """
    from cudabox.commands.images import build_image, stand_in_recipe

    overrides = [*([f"cuda={cuda}"] if cuda else []), *(set or ())]
    if recipe and (component or package):
        raise UsageError("the recipe names the components and packages", hint="add them there")
    if not recipe and not any(each.startswith("cuda=") for each in overrides):
        hint = "give --cuda VERSION, or a recipe and --cell"
        raise UsageError("no toolchain is named", hint=hint)
    with (
        nullcontext(recipe) if recipe else stand_in_recipe(component or (), package or ()) as file,
        invocation.watching() as (observer, stop),
    ):
        name, toolchain = build_image(invocation.request(file, set=overrides), tag, observer, stop)
    invocation.show(lambda terminal: terminal.write(f"{name}\n"))
    invocation.print_json({"image": name, "toolchain": asdict(toolchain)})
    return 0
