"""The shape of a recipe file. The published JSON Schema is generated from these models."""

import json
import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    WithJsonSchema,
)

from cudabox.model.components import COMPONENTS
from cudabox.model.errors import closest
from cudabox.model.images import parse_template
from cudabox.model.supplies import LIBRARY_NAMES, PIP_WITH_INDEX
from cudabox.model.toolkit_sources import TOOLKIT_SOURCES
from cudabox.recipe.fields import (
    VARIABLE,
    Many,
    OneOrMany,
    Pattern,
    Seconds,
    Shape,
    Size,
    Some,
    Text,
    VariableName,
    Variables,
    Words,
    WorkPath,
    matching,
    mistake,
    truth,
)

_HISTORY = "write `source: {path: ., history: true}`, or `{git: ADDRESS, history: true}`"


def _template(text: str) -> str:
    try:
        parse_template(text)
    except ValueError as error:
        raise mistake(f"`{text}` is not an image's name", str(error)) from None
    return text


def _network(value: object) -> object:
    return value if value == "fetch" else truth(value, "network", "write true, false or fetch")


def _gpu(value: object) -> bool:
    return truth(value, "gpu", 'write true or false, or a map such as {count: 2, arch: ">=sm_80"}')


def _secret(value: object) -> object:
    if isinstance(value, str) and re.fullmatch(VARIABLE, value):
        return value
    # It is not quoted, since it may be the secret itself.
    hint = "write `secrets: [HF_TOKEN]`, with no `$` and no value"
    raise mistake("`secrets` takes the names of variables", hint)


def _form(value: object) -> str:
    if isinstance(value, dict):
        return "<map>"
    return "<list>" if isinstance(value, list) else "<text>"


def _source_form(value: object) -> str:
    if not isinstance(value, dict):
        return "<text>"
    for key in value:
        if kind := closest(key, ("git", "url", "path")):
            return f"<{kind}>"
    return "<git>" if "ref" in value else "<url>" if "sha256" in value else "<path>"


def _sources_form(value: object) -> str:
    """A map is one source if it has a source's keys, and otherwise names several."""
    is_named = isinstance(value, dict) and not (
        {"git", "url", "path"} & set(value)
        and set(value) <= {"git", "ref", "subdir", "history", "url", "sha256", "path", "into"}
        and not any(isinstance(each, dict) for each in value.values())
    )
    return "<map>" if is_named else "<list>"


Selection = dict[str, Many[Text | None]]
Axis = Annotated[
    Annotated[Many[Text | None], Tag("<list>")] | Annotated[dict[str, Text | None], Tag("<map>")],
    Discriminator(lambda value: "<map>" if isinstance(value, dict) else "<list>"),
]
Setting = Annotated[
    Annotated[Text | None, Tag("<text>")]
    | Annotated[dict[str, Any], Tag("<map>")]
    | Annotated[list[Any], Tag("<list>")],
    Discriminator(_form),
]


class Folder(Shape):
    path: Words = Field(description="A folder, relative to the recipe.")
    into: WorkPath = Field(default="", description="The folder under /work that receives it.")
    history: bool = Field(default=False, description="Add a .git, with its commits and tags.")


class Git(Shape):
    git: Annotated[str, matching(r"[^-].*", "a repository", "give its address")]
    ref: Annotated[
        Text, matching(r"[^-+\s:][^\s:*]*", "a ref", "give a branch, a tag or a commit")
    ] = "HEAD"
    subdir: WorkPath = Field(default="", description="Take only this folder of the repository.")
    history: bool = Field(default=False, description="Keep .git, with its commits and tags.")
    into: WorkPath = ""

    @classmethod
    def _meant(cls, key: str, value: object) -> str | None:
        if key in ("depth", "fetch-depth", "fetch-tags"):
            return "write `history: true` for the commits and tags"
        return "leave it out: submodules always come along" if key == "submodules" else None


class Url(Shape):
    url: Annotated[
        Many[
            Annotated[
                str,
                matching(
                    r"(https?://[^/\s]|mirror://(debian|pypi)/)\S+",
                    "a download address",
                    "start it with https://, http://, mirror://debian/ or mirror://pypi/",
                ),
            ]
        ],
        Field(min_length=1, description="The address, or alternatives to try in order."),
    ]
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
Mounts = Annotated[
    Annotated[Many[Words], Tag("<list>")] | Annotated[dict[str, Words], Tag("<map>")],
    Discriminator(lambda value: "<map>" if isinstance(value, dict) else "<list>"),
]
SourceAxis = Annotated[
    Annotated[Many[Sources], Tag("<list>")] | Annotated[dict[str, Sources], Tag("<map>")],
    Discriminator(_sources_form),
]


class Matrix(Shape):
    """Any other key is an axis, and becomes the variable of its name in capitals."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Axis] = Field(init=False)

    cuda: Axis = Field(
        default=[], description='Versions, ranges such as ">=12.4,<13", latest or all.'
    )
    source: SourceAxis = Field(default=[], description="Sources to compare.")
    env: dict[str, Variables] = Field(default={}, description="Named maps of variables.")
    rows: dict[str, dict[str, Setting]] = Field(
        default={}, description="Named maps that set several axes together."
    )
    exclude: Many[Selection] = Field(default=[], description="Cells to leave out.")
    include: Many[dict[str, Setting]] = Field(default=[], description="Whole cells to append.")

    @classmethod
    def _unknown_key(cls, key: str, keys: list[str], data: Any) -> None:
        values = data[key].values() if isinstance(data[key], dict) else OneOrMany.wrap(data[key])
        holds_maps = any(isinstance(value, dict) for value in values)
        meant = closest(key, keys)
        if meant and (holds_maps or (meant == "cuda" and not {"cuda", "rows"} & set(data))):
            raise mistake(f"unknown key `{key}`", f"did you mean `{meant}`?", key)


class Conditional(Shape):
    name: Some[Words] = Field(description="The entry as it would stand alone, or several.")
    when: Many[Selection] = Field(default=[], description="The cells that get it.")

    @classmethod
    def _meant(cls, key: str, value: object) -> str | None:
        if "index" in key:
            return f"an index is for all requirements: write {PIP_WITH_INDEX}"
        if closest(key, cls.model_fields):
            return None
        return "an entry is one text, with its version in it, or {name: TEXT, when: {AXIS: VALUE}}"


_entry_form = Discriminator(lambda value: "<map>" if isinstance(value, dict) else "<text>")
Entry = Annotated[Annotated[str, Tag("<text>")] | Annotated[Conditional, Tag("<map>")], _entry_form]
_COMPONENT = {
    "anyOf": [
        {"enum": sorted({*COMPONENTS, *LIBRARY_NAMES})},
        {"type": "string", "pattern": rf"^({'|'.join(LIBRARY_NAMES)})=|\$"},
    ]
}
Component = Annotated[
    Annotated[str, WithJsonSchema(_COMPONENT), Tag("<text>")]
    | Annotated[Conditional, Tag("<map>")],
    _entry_form,
]


class Patch(Shape):
    file: Words = Field(description="A unified diff, relative to the recipe.")
    when: Many[Selection] = Field(default=[], description="The cells that get it.")


class Pip(Shape):
    index: Some[Words] = Field(default=[], description="One or more, before this machine's.")
    requirements: Some[Entry]

    @classmethod
    def _meant(cls, key: str, value: object) -> str | None:
        return f"write a list, such as [numpy==2.1.3, pytest], or {PIP_WITH_INDEX}"


class Check(Shape):
    contains: Some[Words] = Field(default=[], description="Text that the output must hold.")
    lacks: Some[Words] = Field(default=[], description="Text that the output must not hold.")
    matches: Some[Pattern] = Field(
        default=[], description="A regular expression that it must match."
    )
    compiles_cuda: bool = Field(default=False, description="The step must compile device code.")


class Gpus(Shape):
    count: Words = Field(default="1", description="How many it needs.")
    arch: Some[Words] = Field(
        default=[], description='Such as sm_90, or a range such as ">=sm_80".'
    )


class Metric(Shape):
    match: Pattern = Field(description="A regular expression whose first group is the number.")
    higher_is_better: bool = False

    @classmethod
    def _meant(cls, key: str, value: object) -> str | None:
        return "write {match: REGEX, higher-is-better: true}"


MetricName = Annotated[Text, matching(r"\w[\w./%+-]*", "a metric's name", "use letters and digits")]
MetricOrPattern = Annotated[
    Annotated[Pattern, Tag("<text>")] | Annotated[Metric, Tag("<map>")], _entry_form
]


class Step(Shape):
    run: Words = Field(description="Commands for `bash -eo pipefail`.")
    name: Words | None = None
    sees: Many[Text] | None = Field(
        default=None, description="The axes that reach it; by default, all."
    )
    dir: WorkPath = Field(default=".", description="The folder under /work in which it starts.")
    env: Variables = Field(default={}, description="Variables for this step.")
    when: Many[Selection] = Field(default=[], description="The cells to which it applies.")
    check: Check | None = None
    artifacts: Many[WorkPath] = Field(
        default=[], description="Files to copy out; patterns are allowed."
    )
    kernels: Some[WorkPath] = Field(
        default=[], description="Objects, libraries or programs whose kernels to measure."
    )
    metrics: dict[MetricName, MetricOrPattern] = Field(
        default={}, description="Numbers to read from its output, each by a regular expression."
    )
    timeout: Seconds | None = Field(
        default=None, description="Such as 30s or 2m; by default, none."
    )
    memory: Size | None = Field(default=None, description="What each of its $JOBS needs.")
    shm: Size | None = Field(default=None, description="The size of /dev/shm.")
    gpu: Annotated[
        Annotated[bool, BeforeValidator(_gpu), Tag("<text>")] | Annotated[Gpus, Tag("<map>")],
        Discriminator(lambda value: "<map>" if isinstance(value, dict) else "<text>"),
    ] = Field(default=False, description="It needs a GPU, or several of some kind.")
    inputs: Some[WorkPath] = Field(
        default=[], description="The files that a bundle carries for it; patterns are allowed."
    )
    network: Annotated[bool | Literal["fetch"], BeforeValidator(_network)] = Field(
        default=False,
        description="It needs the network (--allow network); with fetch, only to download.",
    )
    secrets: Many[Annotated[str, BeforeValidator(_secret)]] = Field(
        default=[], description="Variables of this machine that it gets (--allow secrets)."
    )
    caches: Many[Words] = Field(default=[], description="Folders that are kept between runs.")
    profiling: bool = Field(default=False, description="It reads the GPU's hardware counters.")
    may_fall_back: bool = Field(
        default=False, description="It copes with kernels that do not load, launch or finish."
    )

    @classmethod
    def _meant(cls, key: str, value: object) -> str | None:
        if Recipe._has(key):
            return "it is for all steps, so move it to the top level"
        return "did you mean `shm`?" if key.startswith("shm") else None


class Target(Shape):
    gpu: Words = Field(description="An architecture such as sm_80, or a GPU such as A100.")
    driver: (
        Annotated[
            Text,
            matching(
                r"[0-9]{3,4}(\.[0-9]+)*", "a driver's version", "write it as 535 or 535.104.05"
            ),
        ]
        | None
    ) = None


class KnownFailure(Shape):
    when: Many[Selection] = Field(default=[], description="The cells that are known to fail.")
    step: Words | None = Field(default=None, description="The step at which they fail.")
    reason: Text = ""
    matches: Pattern | None = Field(
        default=None, description="A regular expression for that step's log."
    )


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
    source: Sources = Field(
        default=[], description="What /work starts as; by default, this folder."
    )
    patches: Many[
        Annotated[Annotated[Words, Tag("<text>")] | Annotated[Patch, Tag("<map>")], _entry_form]
    ] = Field(default=[], description="Unified diffs to apply to the source, in this order.")
    toolkits: Literal[tuple(TOOLKIT_SOURCES)] | None = None  # type: ignore[valid-type]
    image: Annotated[str, AfterValidator(_template)] | None = Field(
        default=None, description="An image's name, whose tag may hold {cuda} and {os}."
    )
    os: Words | None = Field(default=None, description="The base system.")
    gcc: Words | None = Field(default=None, description="The host compiler's version.")
    clang: Words | None = Field(default=None, description="The host compiler's version.")
    setup: Words | None = Field(default=None, description="bare, image or as-shipped.")
    components: Many[Component] = Field(
        default=[],
        description=(
            "Toolkit parts beyond nvcc, cudart, CCCL and the driver stubs; nccl, cudnn, driver."
        ),
    )
    packages: Many[Entry] = Field(default=[], description="System packages.")
    tools: Many[Entry] = Field(
        default=[], description="Programs from conda-forge, such as cmake=3.28 or python=$PYTHON."
    )
    pip: Annotated[
        Annotated[Many[Entry], Tag("<list>")] | Annotated[Pip, Tag("<map>")],
        Discriminator(lambda v: "<map>" if isinstance(v, dict) and "name" not in v else "<list>"),
    ] = Field(default=[], description="Python packages, as requirements.")
    extra_toolkits: dict[VariableName, Words] = Field(
        default={}, description="Variables, each set to a further toolkit of the given version."
    )
    mounts: Mounts = Field(
        default=[], description="Paths of this machine to show read-only (--allow path)."
    )
    env: Variables = Field(default={}, description="Variables for every step.")
    compiler_cache: bool = Field(
        default=False, description="Put ccache in front of nvcc and the host compiler."
    )
    prefix: bool | None = Field(
        default=None, description="Whether steps get $PREFIX; by default, if the recipe uses it."
    )
    matrix: Matrix
    steps: Some[Step]
    known_failures: Many[KnownFailure] = Field(
        default=[], description="Cells that are expected to fail."
    )
    targets: Many[Target] = Field(
        default=[], description="GPUs and drivers for which to check the artifacts."
    )

    @classmethod
    def _meant(cls, key: str, value: object) -> str | None:
        if key in LIBRARY_NAMES or key in ("python", "cmake"):
            entry = f"{key}={value if isinstance(value, str) else 'VERSION'}"
            return f"write `{'components' if key in LIBRARY_NAMES else 'tools'}: [{entry}]`"
        if Step._has(key):
            return "it is a step's key, so give it to each step that needs it"
        return {"history": _HISTORY, "conda": "did you mean `tools`?"}.get(key)


def json_schema() -> str:
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema"
    } | Recipe.model_json_schema()
    return json.dumps(schema, indent=2) + "\n"
