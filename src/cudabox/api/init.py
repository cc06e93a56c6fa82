"""`cudabox.init`."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cudabox.api.calls import VERSIONED, Document, FileName, api_function
from cudabox.api.frontend import SILENT, Frontend
from cudabox.model.errors import UsageError

if TYPE_CHECKING:
    from cudabox.commands.init_try import TryOptions

DEFAULT_TIME = "30m"
DEFAULT_DOWNLOADS = "2GB"

_Options = dict[str, Sequence[object]]  # the values of each option of the command


@api_function
def init(
    folder: FileName = ".",
    *,
    try_: bool = False,
    out: FileName | None = None,
    force: bool = False,
    print: bool = False,
    kind: str | None = None,
    cuda: Sequence[str] = (),
    time: str | None = None,
    downloads: str | None = None,
    allow: Sequence[str] = (),
    offline: bool = False,
    _frontend: Frontend = SILENT,
) -> Document:
    """Write a first recipe for a project, as `cudabox init` does.

    With `try_`, the recipe is built and mended. With `print`, it is only returned, and not written.
    """
    from cudabox.commands import init as init_command
    from cudabox.report.init import first_recipe_document, print_first_recipe, recipe_text

    folder = Path(folder)
    init_command.check_request(folder, kind, cuda)
    if str(out) == "-":
        out, print = None, True
    if print and (force or try_):
        other = "--force" if force else "--try"
        raise UsageError(f"--print writes nothing, so {other} does not go with it", hint="keep one")
    for_try: _Options = {"--time": [time], "--downloads": [downloads], "--allow": allow}
    for name, values in for_try.items():
        if any(values) and not try_:
            raise UsageError("it goes with --try", where=name)
    path = Path(out or folder / init_command.RECIPE_NAME)
    if not print:
        init_command.check_free(path, force)
    if try_:
        from cudabox.commands.init_try import TryOptions
        from cudabox.model.durations import seconds_of_option
        from cudabox.recipe.permissions import parse_permissions
        from cudabox.runner.plan.request import Request

        init_command.check_free(init_command.patch_beside(path), force)
        allowed = sorted(parse_permissions(allow))
        request = Request.from_options(path, allow=allowed, offline=offline, gpus="none")
        seconds = seconds_of_option(time or DEFAULT_TIME, "--time")
        given: _Options = {"--out": [out and path], "--kind": [kind], "--cuda": cuda, **for_try}
        rerun = _rerun_command(folder, given, offline)
        try_options = TryOptions(folder, kind, cuda, force, seconds, request, rerun)
        return _try(try_options, _bytes(downloads or DEFAULT_DOWNLOADS), _frontend)
    with _frontend.open_store(offline=offline) as store:
        recipe = next(init_command.first_recipes(store, folder, path, kind, cuda))
    text = recipe_text(recipe)
    if print:
        _frontend.show(lambda terminal: terminal.write(text))
    else:
        init_command.save(path, text.encode(), force)
        _frontend.show(print_first_recipe, recipe)
    return VERSIONED | first_recipe_document(recipe, text, is_saved=not print)


def _try(try_options: "TryOptions", most_bytes: int | None, frontend: Frontend) -> Document:
    from cudabox.commands.init_budget import DownloadBudget
    from cudabox.commands.init_try import RecipeSearch
    from cudabox.commands.sessions import new_session
    from cudabox.context.context import Context
    from cudabox.context.settings import load_settings
    from cudabox.report.init import print_try, recipe_text, try_document

    with (
        # Plain lines, since a live grid would draw over a question.
        frontend.watching(brief=True, live=False) as (observer, stop),
        new_session(Context(load_settings(try_options.request.flags), stop, observer)) as session,
    ):
        budget = DownloadBudget(most_bytes, frontend.ask, try_options.rerun)
        result = RecipeSearch(session, try_options, budget, recipe_text).run()
    frontend.show(print_try, result, beside_json=True)
    frontend.set_exit_code(result.exit_code)
    return VERSIONED | try_document(result)


def _rerun_command(folder: Path, given: _Options, offline: bool) -> str:
    """Return the command line that repeats this --try, for hints that add an option to it."""
    words = ["cudabox", "init", "--try"]
    if folder != Path():
        words.append(f"./{folder}" if str(folder).startswith("-") else str(folder))
    for name, values in given.items():
        words += [word for value in values if value for word in (name, str(value))]
    if offline:
        words.append("--offline")
    return shlex.join([*words, "--force"])


def _bytes(text: str) -> int | None:
    from cudabox.model.limits import parse_size

    try:
        return None if text == "none" else parse_size(text)
    except ValueError as error:
        raise UsageError(f"`{text}` is not a size", hint=str(error), where="--downloads") from None
