"""`cudabox init`: a first recipe for a project."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from cudabox.engine.choose import engine_on_demand
from cudabox.fetch.python_packages import PythonPackages
from cudabox.model.components import LIBRARIES
from cudabox.model.errors import CudaboxError, UnavailableError, UsageError, suggest
from cudabox.model.versions import Range, parse_version, version_order
from cudabox.project.draft import RecipeDraft
from cudabox.project.files import ProjectFiles
from cudabox.project.probes import tests_of_the_machine
from cudabox.project.ways import KINDS, ways_to_build
from cudabox.store.store import Store
from cudabox.toolchain.interface import Catalogue
from cudabox.toolchain.toolchains import Needs, Toolchains
from cudabox.toolchain.tools.cuda_builds import cuda_of, newest_of_each_series, releases_for_cuda

RECIPE_NAME = "cudabox.yaml"


@dataclass(frozen=True)
class FirstRecipe:
    path: Path
    name: str
    source: str  # relative to the recipe's folder
    draft: RecipeDraft
    versions: Sequence[str]
    why_versions: str
    pytorch: Mapping[str, str]  # for an extension, the release for each of the versions
    # The project's .cu files, each with the sources that compile it.
    cuda_files: Mapping[str, Sequence[str]] = field(default_factory=dict)
    probes: Sequence[str] = ()  # files that only test the compiler, look for a GPU, or are vendored
    sources: Sequence[str] = ()  # its C, C++ and CUDA files, but for tests of the machine
    # The rest is what `--try` has found.
    is_tried: bool = False
    compiler: tuple[str, str] | None = None
    patch: str | None = None  # relative to the recipe's folder
    step_variables: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # Why an entry is there, by its key in the recipe and its name, such as ("packages", "nasm").
    reasons: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    @property
    def permissions(self) -> list[str]:
        needed = {
            "path": Path(self.source).parts[:1] == ("..",),
            "network": any(step.network for step in self.draft.steps),
        }
        return [name for name, is_needed in needed.items() if is_needed]


def check_request(folder: Path, kind: str | None, versions: Sequence[str]) -> None:
    if not folder.is_dir():
        problem = "it is not a folder" if folder.exists() else "there is no such folder"
        raise UsageError(problem, hint="name the project's folder", where=str(folder))
    if kind and kind not in KINDS:
        raise UsageError(
            f"`{kind}` is no kind of project", hint=suggest(kind, KINDS), where="--kind"
        )
    for text in versions:
        is_release = len(parse_version(text) or ()) in (2, 3)
        if not (is_release or Range.parse(text) or text in ("all", "latest")):
            hint = "write 12.9, 12.9.1, a range such as '>=12.4', latest or all"
            raise UsageError(f"`{text}` is not a CUDA version", hint=hint, where="--cuda")


def check_free(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise UsageError("it is a folder", hint="give --out a file's name", where=str(path))
    if os.path.lexists(path) and not overwrite:
        hint = "add --force to replace it, --out FILE for another, or --print to see the new one"
        raise UsageError("it exists already", hint=hint, where=str(path))


def patch_beside(recipe: Path) -> Path:
    return recipe.with_name(f"{recipe.stem}.adapt.patch")


def first_recipes(
    store: Store, folder: Path, path: Path, kind: str | None, versions: Sequence[str]
) -> Iterator[FirstRecipe]:
    """Yield a recipe for each way to build the project, the likeliest first."""
    project = ProjectFiles(folder.resolve(), {store.root, path.resolve()}, store.context.stop.check)
    tests = tests_of_the_machine(project)
    probes = [e.name for e in project.units if e.name in tests or e.name in project.vendored]
    sources = [name for name in project.code if name not in tests]
    cuda_files = project.cuda_compiled_by()
    for draft in ways_to_build(project, kind, str(folder)):
        recipe = _with_versions(store, project, draft, path, versions)
        yield replace(recipe, cuda_files=cuda_files, probes=probes, sources=sources)


def _with_versions(
    store: Store, project: ProjectFiles, draft: RecipeDraft, path: Path, versions: Sequence[str]
) -> FirstRecipe:
    why = ""
    pytorch = pytorch_for_each(store, draft, versions) if draft.pytorch is not None else {}
    if pytorch:
        why = "Each CUDA has a PyTorch that was built for it, as PyTorch's metadata tells."
        versions = list(pytorch)
    elif not versions:
        versions = _default_versions(store, draft)
    if draft.pytorch is not None:
        draft.pip.insert(0, "torch==$TORCH" if pytorch else f"torch{draft.pytorch}")
    name, source = project.folder.name, os.path.relpath(project.folder, path.parent.resolve())
    return FirstRecipe(path, name, source, draft, list(dict.fromkeys(versions)), why, pytorch)


@contextmanager
def _catalogue(store: Store, draft: RecipeDraft) -> Iterator[Catalogue]:
    settings = store.context.settings
    toolkit_components = [name for name in draft.components if name not in LIBRARIES]
    needs = Needs(settings.toolkits, settings.image, components=toolkit_components)
    with engine_on_demand(store) as engine:
        yield Toolchains(store, engine, needs).supplier.catalogue(None)


def pytorch_for_each(store: Store, draft: RecipeDraft, asked: Sequence[str]) -> dict[str, str]:
    """Map each CUDA version to a PyTorch built for it. On failure, add a note and return {}.

    If none is asked for, choose the newest pair for each of the last two major CUDA versions.
    """
    index, chosen = PythonPackages(store), dict[str, str]()
    try:
        allowed = SpecifierSet(draft.pytorch or "").filter(index.versions("torch"))
        releases = newest_of_each_series(allowed)
        for cuda in asked:
            fitting = (
                releases_for_cuda(index, "torch", releases, cuda) if parse_version(cuda) else []
            )
            if not fitting:
                draft.notes.append(
                    f"No PyTorch was found for CUDA {cuda}, so `pip` takes the newest."
                )
                return {}
            chosen[cuda] = fitting[0]
        if not asked:
            with _catalogue(store, draft) as catalogue:
                chosen = _newest_pairs(index, releases, catalogue)
    except UnavailableError as error:
        draft.notes.append(f"PyTorch's releases could not be matched to CUDA's ({error.message}).")
        return {}
    return chosen


def _newest_pairs(
    index: PythonPackages, releases: Sequence[str], catalogue: Catalogue
) -> dict[str, str]:
    pairs: dict[int, tuple[str, str]] = {}
    for release in reversed(releases):
        if len(pairs) == 2 or (cuda := cuda_of(index, "torch", release)) is None:
            break
        if version_order(cuda)[0] not in pairs and _is_cheap(catalogue, cuda):
            pairs[version_order(cuda)[0]] = cuda, release
    return dict(pairs[major] for major in sorted(pairs))


def _default_versions(store: Store, draft: RecipeDraft) -> list[str]:
    settings = store.context.settings
    try:
        with _catalogue(store, draft) as catalogue:
            versions = choose_versions(catalogue)
    except UnavailableError as error:
        draft.notes.append(f"The CUDA versions could not be listed ({error.message}).")
        return ["latest"]
    if not versions:
        parts = f" with {', '.join(draft.components)}" if draft.components else ""
        draft.notes.append(
            f"No {settings.toolkits} toolkit{parts} can be had: try `--toolkits nvidia`."
        )
    return versions or ["latest"]


def choose_versions(catalogue: Catalogue) -> list[str]:
    """Return the newest release of the last two major versions, or the ends of the only one."""
    offered = catalogue.series()
    newest = next(filter(catalogue.find, reversed(offered)), None)
    if newest is None:
        return []
    earlier = [each for each in offered if version_order(each)[0] < version_order(newest)[0]]
    others = (each for each in [*reversed(earlier), *offered] if _is_cheap(catalogue, each))
    return list(dict.fromkeys([next(others, newest), newest]))


def _is_cheap(catalogue: Catalogue, version: str) -> bool:
    """Whether this version is available, and its download is not large."""
    return not catalogue.is_large(version) and catalogue.find(version) is not None


def save(path: Path, content: bytes, overwrite: bool) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Replace a symlink, since a project's may point to any file of the user's. Spare
        # /dev/stdout.
        if overwrite and path.is_symlink() and not path.absolute().is_relative_to("/dev"):
            path.unlink()
        with path.open("wb" if overwrite else "xb") as file:
            file.write(content)
    except OSError as error:
        message, hint = f"cannot write it ({error.strerror})", "use --out FILE, or --print"
        raise CudaboxError(message, hint=hint, where=str(path)) from None
