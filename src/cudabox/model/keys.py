"""The kinds of value that a recipe's keys take, and how a key is declared.

A `Shape` is the pydantic model of one map in the recipe file. Where a dataclass has the same keys,
it declares them on its fields with `key`, and `shape_of` derives the `Shape`.
"""

import re
from contextlib import suppress
from dataclasses import MISSING, field, fields
from typing import Annotated, Any, Literal, TypeVar

import pydantic
from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, WithJsonSchema
from pydantic_core import PydanticCustomError

from cudabox.model.durations import parse_seconds
from cudabox.model.errors import suggest
from cudabox.model.limits import parse_size

T = TypeVar("T")
M = TypeVar("M")

_LEAST_SIZE = 10**6  # a smaller size is surely a number whose unit was forgotten
VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"


def mistake(message: str, hint: str, key: str | None = None) -> PydanticCustomError:
    return PydanticCustomError("mistake", "mistake", {"message": message, "hint": hint, "key": key})


def matching(pattern: str, what: str, hint: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.DOTALL):
            raise mistake(f"`{text}` is not {what}" if text else f"{what} is missing", hint)
        return text

    return AfterValidator(check)


def _regular_expression(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, RecursionError, OverflowError, ValueError) as error:
        raise mistake(f"`{text}` is not a regular expression", str(error)) from None
    return text


def _inside_work(text: str) -> str:
    relative = re.sub(r"^/work(/+|$)", "", text)
    if relative.startswith("/") or ".." in relative.split("/"):
        raise mistake(f"`{text}` leads out of /work", "give a path inside the source")
    return relative or "."


def _seconds(value: object) -> float:
    if isinstance(value, str) and (seconds := parse_seconds(value)):
        return seconds
    raise mistake(f"`{value}` is not a length of time", "write it as 30s, 2m or 1h30m")


def _size(value: object) -> int:
    with suppress(ValueError):
        if isinstance(value, str) and (size := parse_size(value)) >= _LEAST_SIZE:
            return size
    raise mistake(f"`{value}` is not a size of 1MB or more", "write it as 512MB or 4GB")


def _secret(value: object) -> object:
    if isinstance(value, str) and re.fullmatch(VARIABLE, value):
        return value
    # The message does not quote the value, since that may be the secret itself.
    hint = "write `secrets: [HF_TOKEN]`, with no `$` and no value"
    raise mistake("`secrets` takes the names of variables", hint)


def _with_hint(key: str, hint: str) -> pydantic.WrapValidator:
    def check(value: object, validate: pydantic.ValidatorFunctionWrapHandler) -> Any:
        with suppress(pydantic.ValidationError):
            return validate(value)
        raise mistake(f"`{key}` cannot be `{value}`", hint)

    return pydantic.WrapValidator(check)


def as_list(value: object) -> list[object]:
    if isinstance(value, list):
        return value
    return [] if value == "" else [value]


class _OneOrMany:
    """Tells an editor that one value may stand where a list is expected."""

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        many = handler(schema)
        return {"anyOf": [many["items"], many]}


# Both take a list or a single value. `Many` may be empty, and `Some` may not.
Many = Annotated[tuple[T, ...], BeforeValidator(as_list), _OneOrMany()]
Some = Annotated[tuple[T, ...], Field(min_length=1), BeforeValidator(as_list), _OneOrMany()]
# Reads a map as M and anything else as T, so that an error speaks of the form that was written.
OrMap = Annotated[
    Annotated[T, Tag("<other>")] | Annotated[M, Tag("<map>")],
    Discriminator(lambda value: "<map>" if isinstance(value, dict) else "<other>"),
]
# An editor's YAML reader takes 12.4 for a number and `on` for true; cudabox takes both for text.
Text = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Words = Annotated[Text, matching(r".*\S.*", "some text", "write it, or remove the key")]
Pattern = Annotated[Words, AfterValidator(_regular_expression)]
WorkPath = Annotated[Text, AfterValidator(_inside_work)]
Seconds = Annotated[
    float, BeforeValidator(_seconds), WithJsonSchema({"type": ["string", "number"]})
]
Size = Annotated[int, BeforeValidator(_size), WithJsonSchema({"type": "string"})]
VariableName = Annotated[str, matching(VARIABLE, "a variable's name", "write `NAME: value`")]
Variables = Annotated[dict[VariableName, Text | None], BeforeValidator(lambda value: value or {})]
SecretName = Annotated[str, BeforeValidator(_secret)]
MetricName = Annotated[Text, matching(r"\w[\w./%+-]*", "a metric's name", "use letters and digits")]
Selection = dict[str, Many[Text | None]]  # a `when`: for each axis, the values that match
Network = Annotated[bool | Literal["fetch"], _with_hint("network", "write true, false or fetch")]
_GPU_HINT = 'write true or false, or a map such as {count: 2, arch: ">=sm_80"}'
GpuSwitch = Annotated[bool, _with_hint("gpu", _GPU_HINT)]


class Shape(pydantic.BaseModel, extra="forbid", defer_build=True):
    model_config = pydantic.ConfigDict(alias_generator=lambda name: name.replace("_", "-"))

    @classmethod
    def known_keys(cls) -> list[str]:
        return [each.alias or name for name, each in cls.model_fields.items()]

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: object) -> object:
        if isinstance(data, dict):
            keys = cls.known_keys()
            for key, value in data.items():
                if key not in keys:
                    hint = cls._meant(key, value) or suggest(key, keys)
                    raise mistake(f"unknown key `{key}`", hint, key)
        return data

    @classmethod
    def _meant(cls, key: str, value: object) -> str | None:
        """Return the hint for an unknown key that is not misspelt but belongs elsewhere."""
        return None


def key(shape: Any, default: Any = MISSING, description: str | None = None, **in_file: Any) -> Any:
    """Declare a dataclass field that is also a recipe key, whose value has the type `shape`.

    `alias=` gives the key's name and `unset=` its default, where they differ from the field's.
    """
    unset = in_file.pop("unset", ... if default is MISSING else default)
    declaration = (shape, Field(unset, description=description, **in_file))
    return field(default=default, metadata={"key": declaration})


def shape_of(kind: Any) -> Any:
    """Return the `Shape` with the keys that a dataclass declares."""
    keys = {each.name: each.metadata["key"] for each in fields(kind) if each.metadata}
    return pydantic.create_model(kind.__name__, __base__=Shape, **keys)
