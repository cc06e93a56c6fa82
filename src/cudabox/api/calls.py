"""What all functions of the API have in common: their arguments, their errors and their result."""

import functools
import json
import os
from collections.abc import Callable, Sequence
from inspect import signature
from types import UnionType
from typing import Any, ParamSpec, TypedDict, get_args, get_origin

from cudabox.model.errors import CudaboxError, UsageError, describe, suggest

VERSIONED = {"format": 1}  # the first field of each JSON document that is not a stored record

Document = dict[str, Any]
FileName = str | os.PathLike[str]
P = ParamSpec("P")


class BuildOptions(TypedDict, total=False):
    """The options that `run`, `bisect`, `fix` and `repro` share."""

    cells: Sequence[str]
    set: Sequence[str]
    allow: Sequence[str]
    no_cache: bool
    engine: str | None
    toolkits: str | None
    image: str | None
    jobs: int | str | None
    gpus: str | None
    out: FileName | None
    offline: bool


def api_function(function: Callable[P, Document]) -> Callable[P, Document]:
    """Check a function's arguments, and return its document in the plain values of JSON."""
    declared = signature(function)
    annotations = {name: each.annotation for name, each in declared.parameters.items()}
    if annotations.pop("options", None):
        annotations |= BuildOptions.__annotations__

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> Document:
        given = declared.bind_partial(*args).arguments | kwargs
        for name in given.keys() - annotations.keys():
            hint = suggest(name, [each for each in annotations if not each.startswith("_")])
            raise UsageError(f"`{function.__name__}` has no such argument", hint=hint, where=name)
        checked = {name: _checked(name, value, annotations[name]) for name, value in given.items()}
        try:
            bound = declared.bind(**checked)
        except TypeError as error:  # a required argument is missing
            raise UsageError(str(error)) from None
        try:
            return dict(json.loads(json.dumps(function(*bound.args, **bound.kwargs))))
        except OSError as error:
            raise CudaboxError(describe(error)) from error

    return call


def _checked(name: str, value: Any, annotation: Any) -> Any:
    """Raise if a value does not have the annotated type. Wrap a single item for a sequence.

    Nothing is converted, since the number 12.10 would come out as the version 12.1.
    """
    if get_origin(annotation) is Sequence:
        items = value if isinstance(value, list | tuple | set | frozenset) else [value]
        return [_checked(name, each, get_args(annotation)[0]) for each in items]
    choices = get_args(annotation) if isinstance(annotation, UnionType) else [annotation]
    classes = tuple(get_origin(each) or each for each in choices)
    if not isinstance(value, classes):
        hint = "give " + " or ".join(each.__name__.removesuffix("Type") for each in classes)
        raise UsageError(f"{type(value).__name__} will not do", hint=hint, where=name)
    return value
