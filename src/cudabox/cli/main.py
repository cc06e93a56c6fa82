"""The `cudabox` command: dispatch to a subcommand, and turn its errors into exit codes."""

import gc
import importlib
import json
import os
import sys
from typing import Annotated

import typer

from cudabox import __version__
from cudabox.cli.json_wanted import wants_json
from cudabox.model.errors import Cancelled, CudaboxError, ExitCode, describe

_OBJECTS_BETWEEN_COLLECTIONS = 100_000

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
# Each is a module of this package, with a function of its name or an `app` of subcommands.
_COMMANDS = (
    *("run", "bisect", "fix", "explain", "inspect", "report", "shell", "capture", "repro"),
    *("resume", "init", "export", "lock", "doctor", "images", "cache"),
)


def add_commands(wanted: str | None = None) -> None:
    """Add only the command that is called, if that is known: each costs start-up time."""
    for name in [wanted] if wanted in _COMMANDS else _COMMANDS:
        module = importlib.import_module(f"cudabox.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command()(getattr(module, name))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"cudabox {__version__}")
        raise typer.Exit


_VERSION = typer.Option(
    "--version", callback=_print_version, is_eager=True, help="Print the version."
)


@app.callback()
def _cudabox(version: Annotated[bool, _VERSION] = False) -> None:
    """Find out which CUDA toolkits, flags and environments a project works with."""


@app.command()
def schema() -> None:
    """Print the JSON Schema of recipes, for editors."""
    from cudabox.recipe.schema import json_schema

    print(json_schema(), end="")


def _fail(code: ExitCode, message: str) -> int:
    from cudabox.report.text import printable

    print(f"cudabox: {printable(message)}", file=sys.stderr)
    if wants_json():
        print(json.dumps({"format": 1, "error": message, "exit_code": code}))
    return code


def _dispatch() -> int:
    try:
        add_commands(next(iter(sys.argv[1:]), None))
        return int(app(prog_name="cudabox", standalone_mode=False) or 0)
    except CudaboxError as error:
        return _fail(error.exit_code, str(error))
    except (Cancelled, KeyboardInterrupt, typer.Abort):
        return _fail(ExitCode.INTERRUPTED, "interrupted")
    except Exception as error:
        # Typer's usage errors have no public class in common across its versions.
        if getattr(error, "exit_code", None) == ExitCode.USAGE and hasattr(error, "format_message"):
            if not sys.argv[1:]:
                print(error.format_message(), file=sys.stderr)
                return ExitCode.USAGE
            return _fail(ExitCode.USAGE, error.format_message().rstrip(".") + " (see --help)")
        if os.environ.get("CUDABOX_TRACEBACK"):
            raise
        return _fail(ExitCode.INCOMPLETE, describe(error))


def main() -> None:
    # Collect garbage rarely: imports make many objects, and collecting took a tenth of the time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        code = _dispatch()
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError:  # such as a full disk under the output
        code = ExitCode.INCOMPLETE
    # Skip Python's shutdown, which abandoned download threads could delay or crash.
    os._exit(code)
