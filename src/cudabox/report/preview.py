"""Reports a `--dry-run`: the cells, the tree of steps that they share, and the downloads."""

from dataclasses import asdict

from cudabox.commands.dry_run import Preview
from cudabox.model.record import RECORD_FORMAT
from cudabox.report.terminal import Terminal, styled
from cudabox.report.text import common_values, counted, download_list, varying_axes
from cudabox.runner.plan.tree import Branch, Node


def print_preview(terminal: Terminal, preview: Preview) -> None:
    cells = preview.cells
    terminal.say(styled(f"{preview.name}: {counted(len(cells), 'cell')}", "bold"))
    if not cells:
        terminal.say("this shard is empty: there are more shards than toolchains")
        return
    terminal.lines((cell.id for cell in cells), "  ")
    runs = sum(1 for root in preview.plan.roots for _ in root.below())
    unshared = sum(map(len, preview.plan.paths))
    terminal.heading(f"{counted(runs, 'step')} to run, of {unshared} without sharing")
    varying = varying_axes([cell.axes for cell in cells])

    def print_branch(branch: Branch, name: str, depth: int, unnamed_axes: list[str]) -> None:
        """Print a subtree. Each axis is named at the first node whose cells agree on it."""
        axes = [cells[position].axes for position in branch.cells]
        details = [common_values(axes, unnamed_axes)]
        details += [f"shared by {len(axes)} cells"] if len(axes) > 1 and depth else []
        details += ["needs a GPU"] if isinstance(branch, Node) and branch.step.gpu else []
        terminal.say("  " * (depth + 1) + name, *(styled(f"  {d}", "dim") for d in details if d))
        still_unnamed = [axis for axis in unnamed_axes if axis in varying_axes(axes)]
        for child in branch.children.values():
            print_branch(child, child.step.name, depth + 1, still_unnamed)

    for root in preview.plan.roots:
        print_branch(root, str(preview.toolchains[root.toolchain]), 0, varying)
    terminal.say()
    downloads = "unknown" if preview.downloads is None else download_list(preview.downloads)
    terminal.say(styled("to download: ", "bold"), downloads or "nothing")
    terminal.lines(preview.problems, styled("cannot be had: ", "magenta"))
    terminal.notes(preview.notes)


def preview_document(preview: Preview) -> dict[str, object]:
    ids = [cell.id for cell in preview.cells]
    nodes = [node for root in preview.plan.roots for node in root.below()]
    downloads = [{"name": each.label, "bytes": each.size} for each in preview.downloads or ()]
    return {
        "format": RECORD_FORMAT,
        "dry_run": True,
        "cells": [asdict(cell) for cell in preview.cells],
        "steps": [{"name": n.step.name, "cells": [ids[at] for at in n.cells]} for n in nodes],
        "downloads": None if preview.downloads is None else downloads,
        "problems": preview.problems,
        "notes": preview.notes,
        "findings": [],
    }
