"""Propose the packages, toolkit components and tools that provide what a failed build lacks."""

import re
from collections.abc import Iterable, Sequence

from cudabox.analysis.diagnosis.remedies import VERBS
from cudabox.knowledge.providers import Missing, Provider, providers_of
from cudabox.logs.missing import missing_in
from cudabox.mend.changes import TriedChange
from cudabox.mend.edits import Edit, TextEdit, ToolchainEdit
from cudabox.mend.loop import Proposal
from cudabox.model.recipe import HOST, Cell
from cudabox.model.supplies import name_of
from cudabox.project.files import StoredFiles
from cudabox.project.own import OwnThings
from cudabox.project.requirements import DECLARING_FILE, requirement_for
from cudabox.runner.plan.workload import Workload
from cudabox.store.blobs import read_blob
from cudabox.store.trees import Tree, read_listing
from cudabox.toolchain.interface import Spec

_COST = VERBS["package"]
_SEARCH_PATHS = {"header": "CPATH", "library": "LIBRARY_PATH"}


def supplied(tried: TriedChange, *, for_submodules: bool = False) -> list[Proposal[Edit]]:
    """Propose a provider for each header, library, program or module that is missing.

    What the project should provide itself gets none, unless `for_submodules` and it is in an empty
    git submodule.
    """
    work, trial = tried.work, tried.trial
    if trial.failure is None or tried.log is None:
        return []
    tree = read_listing(work.store, trial.failure.state.tree) or {}
    files = {path: entry for path, entry in tree.items() if entry.kind == "file"}
    own = OwnThings(StoredFiles(work.store, tree))
    supplies: dict[tuple[Edit, ...], Proposal[Edit]] = {}
    for missing in missing_in(tried.log):
        if missing.is_among(files):
            continue
        providers = providers_of(missing)
        if missing.kind == "python" and (declared := _requirement(missing.name, work, files)):
            providers = [Provider("pip", declared)]
        provider = _next_to_add(providers, work, trial.cell)
        is_own = provider and own.rule_out(missing, provider)
        if provider and (not is_own or (for_submodules and own.is_in_submodule(missing, provider))):
            why = "A package stands in for an empty submodule with" if is_own else "the build needs"
            entry = ToolchainEdit(provider.key, provider.name)
            edits: tuple[Edit, ...] = (entry, *_search_path_edits(missing, provider, work))
            supply = Proposal(edits, f"{why} {missing}", missing.name, _COST, is_sure=True)
            supplies.setdefault(edits, supply)
    return list(supplies.values())


def edits_for_remedy(verb: str, name: str, work: Workload, cell: Cell) -> list[ToolchainEdit]:
    """Return the edit for the remedy `package PROGRAM` or `component NAME`, if there is one."""
    providers = providers_of(Missing("program", name))
    if verb == "component":
        library = re.sub(r"^CUDA(::|_)|_LIBRARY$", "", name)
        providers += providers_of(Missing("library", library))
        providers += providers_of(Missing("cmake", name))
        providers = [each for each in providers if each.key == "components"]
    provider = _next_to_add(providers, work, cell)
    return [ToolchainEdit(provider.key, provider.name)] if provider else []


def _requirement(module: str, work: Workload, files: Tree) -> str | None:
    paths = sorted(filter(DECLARING_FILE.search, files), key=lambda path: path.count("/"))
    contents = (read_blob(work.store, files[path].content) or b"" for path in paths)
    return requirement_for(module, (each.decode("utf-8-sig", "replace") for each in contents))


def _next_to_add(providers: Sequence[Provider], work: Workload, cell: Cell) -> Provider | None:
    """Return the first provider that the cell can install, or None if it has any of them."""
    spec = Spec.of(cell)
    present = {
        "components": [*work.toolchains.components(spec), *spec.supplies.libraries],
        "packages": work.toolchains.packages(spec),
        "tools": spec.supplies.tools,
        "pip": spec.supplies.pip,
    }
    if any(name_of(each.name) in map(name_of, present[each.key]) for each in providers):
        return None
    return next((e for e in providers if e.key != "packages" or spec.os != HOST), None)


def _search_path_edits(missing: Missing, provider: Provider, work: Workload) -> Iterable[TextEdit]:
    if provider.folder:
        steps = tuple(step.name for step in work.task.recipe.steps)
        folder = provider.folder.replace("x86_64", work.store.context.machine)
        yield TextEdit(_SEARCH_PATHS[missing.kind], steps, "prepend", folder)
