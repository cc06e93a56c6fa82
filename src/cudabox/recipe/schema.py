"""The shape of a recipe file. The published JSON Schema is generated from these models."""

import json
import re
from functools import cache
from typing import Annotated, Any, Literal

import pydantic
from pydantic import AfterValidator, ConfigDict, Discriminator, Field, Tag, WithJsonSchema

from cudabox.model import keys
from cudabox.model import recipe as model
from cudabox.model.components import COMPONENTS
from cudabox.model.errors import UsageError, closest, suggest
from cudabox.model.images import parse_template
from cudabox.model.keys import Many, OrMap, Selection, Shape, Some, Text, Words, WorkPath, matching
from cudabox.model.supplies import LIBRARY_NAMES, PIP_WITH_INDEX
from cudabox.model.toolkit_sources import TOOLKIT_SOURCES
from cudabox.recipe.document import Document, Location

_HISTORY = "write `source: {path: ., history: true}`, or `{git: ADDRESS, history: true}`"


def _checked_image(text: str) -> str:
    try:
        parse_template(text)
    except ValueError as error:
        raise keys.mistake(f"`{text}` is not an image's name", str(error)) from None
    return text


def _source_form(value: object) -> str:
    """Tag a source as text, git, url or path, so that pydantic reports that form's errors."""
    if not isinstance(value, dict):
        return "<text>"
    for key in value:
        if kind := closest(key, ("git", "url", "path")):
            return f"<{kind}>"
    if "ref" in value:
        return "<git>"
    return "<url>" if "sha256" in value else "<path>"


def _sources_form(value: object) -> str:
    """Tell a `source` axis that names its values from a list, or from the map of one source."""
    if not isinstance(value, dict):
        return "<list>"
    is_one_source = (
        {"git", "url", "path"} & set(value)
        and set(value) <= {"git", "ref", "subdir", "history", "url", "sha256", "path", "into"}
        and not any(isinstance(each, dict) for each in value.values())
    )
    return "<list>" if is_one_source else "<map>"


Axis = OrMap[Many[Text | None], dict[str, Text | None]]
Setting = Text | dict[str, Any] | list[Any] | None  # checked once its axis is known


class Folder(Shape):
    path: Words = Field(description="A folder, relative to the recipe.")
    into: WorkPath = Field("", description="The folder under /work that receives it.")
    history: bool = Field(False, description="Add a .git, with its commits and tags.")


class Git(Shape):
    git: Annotated[str, matching(r"[^-].*", "a repository", "give its address")]
    ref: Annotated[
        Text, matching(r"[^-+\s:][^\s:*]*", "a ref", "give a branch, a tag or a commit")
    ] = "HEAD"
    subdir: WorkPath = Field("", description="Take only this folder of the repository.")
    history: bool = Field(False, description="Keep .git, with its commits and tags.")
    into: WorkPath = ""

    @classmethod
    def _meant(cls, key: str, value: object) -> str | None:
        if key in ("depth", "fetch-depth", "fetch-tags"):
            return "write `history: true` for the commits and tags"
        return "leave it out: submodules always come along" if key == "submodules" else None


_ADDRESS = matching(
    r"(https?://[^/\s]|mirror://(debian|pypi)/)\S+",
    "a download address",
    "start it with https://, http://, mirror://debian/ or mirror://pypi/",
)


class Url(Shape):
    url: Some[Annotated[str, _ADDRESS]] = Field(
        description="The address, or alternatives to try in order."
    )
    sha256: Annotated[
        Text, matching(r"[0-9a-fA-F]{64}", "a SHA-256 digest", "`sha256sum FILE` prints it")
    ]
    into: WorkPath = ""


OneSource = Annotated[
    Annotated[Words, Tag("<text>")]
    | Annotated[Folder, Tag("<path>")]
    | Annotated[Git, Tag("<git>")]
    | Annotated[Url, Tag("<url>")],
    Discriminator(_source_form),
]
Sources = Many[OneSource]
SourceAxis = Annotated[
    Annotated[Many[Sources], Tag("<list>")] | Annotated[dict[str, Sources], Tag("<map>")],
    Discriminator(_sources_form),
]


class Matrix(Shape):
    """Any other key is an axis, and becomes the variable of its name in capitals."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Axis] = Field(init=False)

    cuda: Axis = Field((), description='Versions, ranges such as ">=12.4,<13", latest or all.')
    source: SourceAxis = Field((), description="Sources to compare.")
    env: dict[str, keys.Variables] = Field({}, description="Named maps of variables.")
    rows: dict[str, dict[str, Setting]] = Field(
        {}, description="Named maps that set several axes together."
    )
    exclude: Many[Selection] = Field((), description="Cells to leave out.")
    include: Many[dict[str, Setting]] = Field((), description="Whole cells to append.")

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        """Any key may name an axis, so refuse only one that is surely a misspelling."""
        known = cls.known_keys()
        for key, raw in data.items() if isinstance(data, dict) else ():
            values = raw.values() if isinstance(raw, dict) else keys.as_list(raw)
            holds_maps = any(isinstance(value, dict) for value in values)
            meant = None if key in known else closest(key, known)
            if meant and (holds_maps or (meant == "cuda" and not {"cuda", "rows"} & set(data))):
                raise keys.mistake(f"unknown key `{key}`", f"did you mean `{meant}`?", key)
        return data


class Conditional(Shape):
    name: Some[Words] = Field(description="The entry as it would stand alone, or several.")
    when: Many[Selection] = Field((), description="The cells that get it.")

    @classmethod
    def _meant(cls, key: str, value: object) -> str | None:
        if "index" in key:
            return f"an index is for all requirements: write {PIP_WITH_INDEX}"
        if closest(key, cls.model_fields):
            return None
        return "an entry is one text, with its version in it, or {name: TEXT, when: {AXIS: VALUE}}"


Entry = OrMap[str, Conditional]
_COMPONENT = {
    "anyOf": [
        {"enum": sorted({*COMPONENTS, *LIBRARY_NAMES})},
        {"type": "string", "pattern": rf"^({'|'.join(LIBRARY_NAMES)})=|\$"},
    ]
}
Component = OrMap[Annotated[str, WithJsonSchema(_COMPONENT)], Conditional]


class Patch(Shape):
    file: Words = Field(description="A unified diff, relative to the recipe.")
    when: Many[Selection] = Field((), description="The cells that get it.")


class Pip(Shape):
    index: Some[Words] = Field((), description="One or more, before this machine's.")
    requirements: Some[Entry]

    @classmethod
    def _meant(cls, key: str, value: object) -> str | None:
        return f"write a list, such as [numpy==2.1.3, pytest], or {PIP_WITH_INDEX}"


class Step(keys.shape_of(model.Step)):  # type: ignore[misc]
    @classmethod
    def _meant(cls, key: str, value: object) -> str | None:
        if key.replace("_", "-") in Recipe.known_keys():
            return "it is for all steps, so move it to the top level"
        return "did you mean `shm`?" if key.startswith("shm") else None


KnownFailure: Any = keys.shape_of(model.KnownFailure)


_DRIVER = matching(r"[0-9]{3,4}(\.[0-9]+)*", "a driver's version", "write it as 535 or 535.104.05")


class Target(Shape):
    gpu: Words = Field(description="An architecture such as sm_80, or a GPU such as A100.")
    driver: Annotated[Text, _DRIVER] | None = None


class Recipe(Shape):
    """A project and the CUDA matrix over which cudabox builds and runs it."""

    model_config = ConfigDict(
        title="cudabox recipe", json_schema_extra={"patternProperties": {"^x-": {}}}
    )

    format: Annotated[
        str,
        matching("1", "a recipe format that this cudabox reads", "upgrade cudabox, or write 1"),
        WithJsonSchema({"enum": [1, "1"]}),
    ] = "1"
    name: Words | None = None
    source: Sources = Field((), description="What /work starts as; by default, this folder.")
    patches: Many[OrMap[Words, Patch]] = Field(
        (), description="Unified diffs to apply to the source, in this order."
    )
    toolkits: Literal[tuple(TOOLKIT_SOURCES)] | None = None  # type: ignore[valid-type]
    image: Annotated[str, AfterValidator(_checked_image)] | None = Field(
        None, description="An image's name, whose tag may hold {cuda} and {os}."
    )
    os: Words | None = Field(None, description="The base system.")
    gcc: Words | None = Field(None, description="The host compiler's version.")
    clang: Words | None = Field(None, description="The host compiler's version.")
    setup: Words | None = Field(None, description="bare, image, as-shipped or no-toolkit.")
    components: Many[Component] = Field(
        (),
        description="Toolkit parts beyond nvcc, cudart, CCCL and the driver stubs; nccl, cudnn, "
        "driver.",
    )
    packages: Many[Entry] = Field((), description="System packages.")
    tools: Many[Entry] = Field(
        (), description="Programs from conda-forge, such as cmake=3.28 or python=$PYTHON."
    )
    pip: Annotated[
        Annotated[Many[Entry], Tag("<list>")] | Annotated[Pip, Tag("<map>")],
        Discriminator(lambda v: "<map>" if isinstance(v, dict) and "name" not in v else "<list>"),
    ] = Field((), description="Python packages, as requirements.")
    extra_toolkits: dict[keys.VariableName, Words] = Field(
        {}, description="Variables, each set to a further toolkit of the given version."
    )
    mounts: OrMap[Many[Words], dict[str, Words]] = Field(
        (), description="Paths of this machine to show read-only (--allow path)."
    )
    env: keys.Variables = Field({}, description="Variables for every step.")
    compiler_cache: bool = Field(
        False, description="Reuse compiles across cells, toolkits and runs."
    )
    prefix: bool | None = Field(
        None, description="Whether steps get $PREFIX; by default, if the recipe uses it."
    )
    matrix: Matrix
    steps: Some[Step]
    known_failures: Many[KnownFailure] = Field((), description="Cells that are expected to fail.")
    targets: Many[Target] = Field(
        (), description="GPUs and drivers for which to check the artifacts."
    )

    @classmethod
    def _meant(cls, key: str, value: object) -> str | None:
        if key in LIBRARY_NAMES or key in ("python", "cmake"):
            entry = f"{key}={value if isinstance(value, str) else 'VERSION'}"
            return f"write `{'components' if key in LIBRARY_NAMES else 'tools'}: [{entry}]`"
        if key.replace("_", "-") in Step.known_keys():
            return "it is a step's key, so give it to each step that needs it"
        return {"history": _HISTORY, "conda": "did you mean `tools`?"}.get(key)


def json_schema() -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | Recipe.model_json_schema(), indent=2) + "\n"


_EXPECTED = {
    "string_type": "text",
    "dict_type": "a map of `name: value`",
    "model_type": "a map of `key: value`",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "too_short": "at least one entry",
}


_adapter = cache(pydantic.TypeAdapter)


def validated(shape: Any, raw: object, document: Document, at: Location = ()) -> Any:
    """Return a part of the document in this shape, or raise its first mistake."""
    try:
        return _adapter(shape).validate_python(raw)
    except pydantic.ValidationError as failure:
        raise _as_usage_error(failure.errors()[0], document, at) from None


def _as_usage_error(error: Any, document: Document, at: Location) -> UsageError:
    location = (*at, *error["loc"])
    names = [part for part in document.locate(location) if isinstance(part, str)]
    subject = f"`{names[-1]}`" if names else "the recipe"
    context, found = error.get("ctx", {}), error["input"]
    hint: str | None = None
    if error["type"] == "mistake":
        message, hint = context["message"], context["hint"]
        location = (*location, context["key"] or "")
    elif error["type"] == "missing":
        message, hint = f"`{location[-1]}` is missing from {subject}", "add it"
    elif error["type"] == "literal_error":
        message = f"{subject} cannot be `{found}`"
        hint = suggest(str(found), re.findall(r"'([^']*)'", context["expected"]))
    else:
        message = f"{subject} needs {_EXPECTED.get(error['type'], error['msg'])}"
        if error["type"] == "string_type" and isinstance(found, dict):
            hint = "YAML reads a map here; quote the value if it holds `: `"
        elif error["type"] == "model_type" and names == ["steps"]:
            hint = "write each step as `- run: COMMAND`"
        elif isinstance(found, str) and found:
            hint = f"found `{found}`"
    return document.error(location, message, hint)
