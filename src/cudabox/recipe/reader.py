"""Read a recipe file, and refuse every mistake that shows without a download."""

import hashlib
import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from cudabox.model import recipe as model
from cudabox.model.environment import CUDA_HOME, HOME, RESERVED_VARIABLES, WORK
from cudabox.model.errors import UsageError, suggest
from cudabox.model.keys import Selection
from cudabox.model.toolkit_sources import NVIDIA, uses_images
from cudabox.model.versions import parse_version
from cudabox.recipe import limits, schema
from cudabox.recipe.document import Document, Location
from cudabox.recipe.matrix_reader import MatrixReader, read_assignments
from cudabox.recipe.overrides import apply_overrides
from cudabox.recipe.prefix import has_own_prefix
from cudabox.recipe.selectors import checked_patterns, vocabulary
from cudabox.recipe.supplies import checked, is_common
from cudabox.recipe.values import text_value

_RESERVED_PATHS = (WORK, HOME, CUDA_HOME, "/tmp", "/var/tmp", "/proc", "/dev", "/sys")


def read_recipe(path: Path, overrides: Sequence[str] = (), text: str | None = None) -> model.Recipe:
    """Read a recipe. `overrides` are the texts of `--set`; `text` replaces the file's content."""
    content = _read(path) if text is None else text.encode()
    document = Document(path, content)
    recipe = _Reader(document, overrides).recipe(hashlib.sha256(content).hexdigest())
    if recipe.prefix and has_own_prefix(recipe):
        message = "`prefix: true` sets $PREFIX, and so does this recipe"
        raise document.error(["prefix"], message, "keep one")
    return recipe


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(limits.BYTES.most + 1)
    except OSError as error:
        folder = path if isinstance(error, IsADirectoryError) else path.parent
        nearby = sorted(str(each) for each in folder.glob("*.y*ml"))
        hint = suggest(str(path), nearby) if nearby else "give the path of a recipe file"
        message = f"cannot read the recipe ({error.strerror})"
        raise UsageError(message, hint=hint, where=str(path)) from None


class _Reader:
    """Builds a `model.Recipe` from `shape`, the document as validated by the schema."""

    def __init__(self, document: Document, overrides: Sequence[str]) -> None:
        self._document, self._where, self._error = document, document.where, document.error
        self._shape: schema.Recipe = schema.validated(schema.Recipe, document.data, document)
        matrix_reader = MatrixReader(document, self._shape)
        written, written_fixed = matrix_reader.matrix(), matrix_reader.fixed()  # before --set
        self._rows = written.rows
        self._matrix, self._fixed = apply_overrides(written, written_fixed, overrides)
        if "cuda" not in self._matrix.order:
            raise self._error(["matrix"], "`cuda` is missing from `matrix`", "add `cuda: [12.9]`")
        # Selectors may name the values that --set replaced as well as those it added.
        self._vocabulary = vocabulary(self._matrix, self._fixed, vocabulary(written, written_fixed))

    def recipe(self, sha256: str) -> model.Recipe:
        shape = self._shape
        steps, entries = self._steps(), list(self._entries())
        common = [each for each in entries if is_common(each)]  # the same for all cells
        exclude = self._selectors(shape.matrix.exclude, ("matrix", "exclude"))
        return model.Recipe(
            path=self._document.path,
            sha256=sha256,
            name=shape.name or self._document.path.stem,
            toolkits=self._toolkits(),
            image=model.Value(shape.image, where=self._where("image")) if shape.image else None,
            extra_toolkits=dict(self._extra_toolkits()),
            mounts=self._mounts(),
            components=tuple(sorted({each.text for each in common if each.key == "components"})),
            packages=tuple(sorted({each.text for each in common if each.key == "packages"})),
            entries=tuple(each for each in entries if not is_common(each)),
            env=read_assignments(self._document, shape.env, ("env",)),
            fixed=self._fixed,
            matrix=replace(self._matrix, exclude=exclude),
            steps=tuple(steps.values()),
            targets=tuple(self._targets()),
            compiler_cache=shape.compiler_cache,
            prefix=shape.prefix,
            patches=tuple(self._patches()),
            known_failures=tuple(self._known_failures(list(steps))),
        )

    def _patches(self) -> Iterator[model.Patch]:
        for index, raw in enumerate(self._shape.patches):
            file, when = (raw, ()) if isinstance(raw, str) else (raw.file, raw.when)
            path, at = self._document.path.parent / file, ("patches", index)
            if not os.path.isfile(path):
                hint = "give the path of a unified diff, from the recipe's folder"
                raise self._error(at, f"there is no file `{file}`", hint)
            selectors = self._selectors(when, (*at, "when"))
            yield model.Patch(path.resolve(), selectors, self._where(*at))

    def _toolkits(self) -> model.Value | None:
        shape = self._shape
        if shape.image and shape.toolkits and not uses_images(shape.toolkits):
            message = f"`image` does not go with `toolkits: {shape.toolkits}`"
            raise self._error(["image"], message, "keep one")
        name = NVIDIA if shape.image else shape.toolkits
        return model.Value(name, where=self._where("toolkits")) if name else None

    def _entries(self) -> Iterator[model.Entry]:
        shape = self._shape
        lists: dict[Location, Sequence[schema.Entry]] = {
            (key,): getattr(shape, key) for key in ("components", "packages", "tools")
        }
        if isinstance(shape.pip, schema.Pip):
            lists["pip", "requirements"] = shape.pip.requirements
            where = self._where("pip", "index")
            for address in shape.pip.index:
                yield model.Entry("index", checked("index", address, where), (), where)
        else:
            lists["pip",] = shape.pip
        for at, written in lists.items():
            for index, each in enumerate(written):
                key, where = str(at[0]), self._where(*at, index)
                texts, raw = ([each], ()) if isinstance(each, str) else (each.name, each.when)
                when = self._selectors(raw, (*at, index, "when"))
                for text in texts:
                    yield model.Entry(key, checked(key, text, where), when, where)

    def _targets(self) -> Iterator[model.Target]:
        if self._shape.targets and not any(step.artifacts for step in self._shape.steps):
            hint = "list the programs or libraries under a step's `artifacts`"
            raise self._error(["targets"], "`targets` has nothing to check", hint)
        for index, raw in enumerate(self._shape.targets):
            branch = int(raw.driver.partition(".")[0]) if raw.driver else None
            yield model.Target(raw.gpu, branch, self._where("targets", index))

    def _extra_toolkits(self) -> Iterator[tuple[str, str]]:
        for variable, text in self._shape.extra_toolkits.items():
            at = ("extra-toolkits", variable)
            version = text_value("cuda", text, self._where(*at)).name
            if variable in RESERVED_VARIABLES:
                raise self._error(at, f"the sandbox sets ${variable} itself", "choose another name")
            if not parse_version(version):
                raise self._error(at, f"`{text}` is not one version", "write 12.2")
            yield variable, version

    def _mounts(self) -> tuple[model.HostMount, ...]:
        """Read `mounts`: a map from sandbox paths to host paths, or a list of paths for both."""
        raw = self._shape.mounts
        mounts: list[model.HostMount] = []
        for key, path in raw.items() if isinstance(raw, dict) else enumerate(raw):
            at = ("mounts", key)
            written = key if isinstance(key, str) else path
            target = PurePosixPath("/" + posixpath.normpath(written).lstrip("/"))
            if not written.startswith("/"):
                hint = "write `/PLACE/IN/THE/SANDBOX: PATH HERE`"
                raise self._error(at, f"`{written}` is not an absolute path", hint)
            for other in (*_RESERVED_PATHS, *(each.target for each in mounts)):
                if target.is_relative_to(other) or PurePosixPath(other).is_relative_to(target):
                    hint = "choose another place, as in `/opt/NAME: PATH HERE`"
                    raise self._error(at, f"a mount at {target} overlaps {other}", hint)
            source = Path(os.path.realpath(self._document.path.parent / os.path.expanduser(path)))
            if not (os.path.isdir(source) or os.path.isfile(source)):
                hint = "a map is written `/PLACE/IN/THE/SANDBOX: PATH HERE`"
                raise self._error(at, f"this machine has no folder or file {source}", hint)
            mounts.append(model.HostMount(source, str(target), self._where(*at)))
        return tuple(mounts)

    def _selectors(self, raw: Sequence[Selection], at: Location) -> tuple[model.Selector, ...]:
        selectors = []
        for index, entry in enumerate(raw):
            patterns = {}
            for axis, texts in entry.items():
                words = ["null" if text is None else text for text in texts or [""]]
                where = self._where(*at, index, axis)
                patterns[axis] = checked_patterns(axis, words, self._vocabulary, where)
            selectors.append(model.Selector(patterns, self._where(*at, index)))
        return tuple(selectors)

    def _steps(self) -> dict[str, model.Step]:
        steps: dict[str, model.Step] = {}
        for index, raw in enumerate(self._shape.steps):
            at, name = ("steps", index), raw.name or f"step-{index + 1}"
            if name in steps:
                raise self._error((*at, "name"), f"two steps are named `{name}`", "rename one")
            for key in ("profiling", "inputs"):
                if getattr(raw, key) and not raw.gpu:
                    raise self._error((*at, key), f"`{key}` needs a GPU", "add `gpu: true`")
            gpus = raw.gpu if isinstance(raw.gpu, model.Gpus) else model.Gpus()
            # These keys need converting. Every other key is copied to the field of the same name.
            converted = {
                "name": name,
                "where": self._where(*at),
                "sees": None if raw.sees is None else self._seen_axes(raw.sees, (*at, "sees")),
                "env": read_assignments(self._document, raw.env, (*at, "env")),
                "when": self._selectors(raw.when, (*at, "when")),
                "check": model.Check(**dict(raw.check or {})),
                "metrics": tuple(_own_metric(*pair) for pair in raw.metrics.items()),
                "gpu": bool(raw.gpu),
                "gpu_count": gpus.count,
                "gpu_archs": gpus.arch,
                "network": bool(raw.network),
                "fetch": raw.network == "fetch",
            }
            steps[name] = model.Step(**dict(raw) | converted)
        return steps

    def _seen_axes(self, axes: Sequence[str], at: Location) -> frozenset[str]:
        for index, axis in enumerate(axes):
            if axis not in self._vocabulary and axis not in model.TOOLCHAIN_AXES:
                hint = suggest(axis, self._vocabulary)
                raise self._error((*at, index), f"`{axis}` is not an axis", hint)
        if model.ROWS in axes:  # `sees: rows` stands for every axis that a row sets
            return frozenset(axes).union(*self._rows.values())
        return frozenset(axes)

    def _known_failures(self, steps: Sequence[str]) -> Iterator[model.KnownFailure]:
        for index, raw in enumerate(self._shape.known_failures):
            at = ("known-failures", index)
            if raw.step is not None and raw.step not in steps:
                hint = suggest(raw.step, steps)
                raise self._error((*at, "step"), f"there is no step `{raw.step}`", hint)
            when = self._selectors(raw.when, (*at, "when"))
            yield model.KnownFailure(when, raw.step, raw.reason, raw.matches)


def _own_metric(name: str, raw: str | model.Metric) -> model.OwnMetric:
    metric = model.Metric(match=raw) if isinstance(raw, str) else raw
    return model.OwnMetric(name, metric.match, metric.higher_is_better)
