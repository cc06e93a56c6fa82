"""Reports `cudabox inspect` in the terminal and as JSON: a binary's libraries, code and GPUs."""

from dataclasses import asdict

from cudabox.analysis.binaries.compatibility import Support
from cudabox.analysis.binaries.kernels import by_name, metrics_of
from cudabox.analysis.binaries.loader import Library
from cudabox.commands.inspect.inspect import Inspection
from cudabox.knowledge.gpus import Architecture, architectures
from cudabox.model.record import KERNEL_METRICS
from cudabox.report.numbers import print_numbers, table_of_kernels
from cudabox.report.terminal import Terminal, styled

_MOST_KERNELS = 40


def _architecture(support: Support) -> Architecture:
    return architectures().get(support.architecture) or Architecture(support.architecture, "")


def _drivers(support: Support) -> str:
    """Word the drivers on which the kernels run. `codes` are the forms of code that fit the GPU."""
    if not support.codes:
        return "-"
    if not support.is_ptx_driver_known:
        return f"later than {support.driver - 1}"
    return f"{support.driver} or later" if support.driver else "any"


def _row(library: Library) -> list[str]:
    path = (library.path or "NOT FOUND") + (" (STUB)" if library.is_stub else "")
    return [library.name, path, library.found_by or "-", library.needed_by]


def print_inspection(terminal: Terminal, found: Inspection) -> None:
    where = "" if found.where == "this machine" else f", in {found.where}"
    terminal.say(styled(found.binary, "bold"), where)
    terminal.say()
    if found.libraries:
        terminal.table(("library", "would load", "through", "for"), map(_row, found.libraries))
    else:
        terminal.say("it loads no library")
    for problem in found.problems:
        if problem.kind == "no-driver":
            terminal.notes([problem.text])
        else:
            terminal.say(styled("problem: ", "bold red"), problem.text)
    terminal.say()
    code = found.code
    if code.runtime:
        kind = "static" if "." in code.runtime else "shared"  # A soname has only a major version.
        terminal.say(styled("CUDA runtime: ", "bold"), f"{code.runtime}, {kind}")
    if not code.forms:
        terminal.say("it has no kernels of its own")
        return
    for title, is_ptx in (("machine code: ", False), ("PTX: ", True)):
        forms = [str(form) for form in code.forms if bool(form.ptx) == is_ptx]
        terminal.say(styled(title, "bold"), ", ".join(forms) or "none")
    terminal.say()
    rows = [
        (
            f"sm_{each.architecture}",
            f"{_architecture(each).generation}: {', '.join(_architecture(each).gpus)}".strip(": "),
            ", ".join(map(str, each.codes)) or ("NOT ALL" if each.is_partial else "NO"),
            _drivers(each),
        )
        for each in found.gpus
    ]
    terminal.table(("gpu", "such as", "kernels would run", "drivers"), rows)
    numbers = {
        key: dict(zip(KERNEL_METRICS, kernel.numbers, strict=True))
        for key, kernel in by_name(found.kernels()).items()
    }
    table = table_of_kernels(numbers, _MOST_KERNELS)
    if table.rows:
        print_numbers(terminal, table, ", which --json lists")


def inspection_document(found: Inspection) -> dict[str, object]:
    forms = found.code.forms
    return {
        "binary": found.binary,
        "where": found.where,
        "libraries": [asdict(each) for each in found.libraries],
        "problems": [asdict(each) for each in found.problems],
        "runtime": found.code.runtime,
        "machine_code": [str(form) for form in forms if not form.ptx],
        "ptx": [
            {"arch": f"compute_{form.architecture}{form.suffix}", "version": form.ptx}
            for form in forms
            if form.ptx
        ],
        "metrics": [vars(each) for each in metrics_of(found.kernels())],  # `asdict` is slow
        "gpus": [
            {
                "arch": f"sm_{each.architecture}",
                "generation": _architecture(each).generation or None,
                "runs": bool(each.codes),
                "through": list(map(str, each.codes)),
                "min_driver": each.driver if each.codes else None,
                "min_driver_is_exact": each.is_ptx_driver_known,
            }
            for each in found.gpus
        ],
    }
