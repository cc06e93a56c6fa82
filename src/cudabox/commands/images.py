"""`cudabox images`: list the available CUDA versions and compilers, or build a Docker image."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cudabox.commands.sessions import open_recipe
from cudabox.context.cancellation import Stop
from cudabox.context.progress import Observer
from cudabox.engine.choose import engine_on_demand
from cudabox.model.errors import UnavailableError, UsageError
from cudabox.model.images import parse_template
from cudabox.model.recipe import HOST
from cudabox.model.record import ToolchainRecord
from cudabox.model.systems import slim_systems
from cudabox.recipe.variables import extra_variables
from cudabox.runner.plan.request import Request
from cudabox.store.store import Store
from cudabox.toolchain.toolchains import Needs, Toolchains
from cudabox.toolchain.toolkits.image_supplier import ImageSupplier


@dataclass(frozen=True)
class Offered:
    cuda: str  # such as 12.9
    release: str  # such as 12.9.1
    systems: list[str]
    download: int | None  # in bytes; 0 if it is cached, None if unknown


@dataclass(frozen=True)
class Offer:
    toolkits: str
    versions: list[Offered]
    compilers: dict[str, list[str]]
    problems: list[str]


def list_offer(store: Store, toolkits: str) -> Offer:
    with engine_on_demand(store) as engine:
        toolchains = Toolchains(store, engine, Needs(toolkits, store.context.settings.image))
        supplier, versions = toolchains.supplier, []
        catalogue = supplier.catalogue(None)
        for each in catalogue.series():
            if (release := catalogue.find(each)) is None:
                continue
            if isinstance(supplier, ImageSupplier):  # each size would count against the rate limit
                versions.append(Offered(each, release, supplier.tags.systems(release), None))
            else:
                size = sum(part.size or 0 for part in supplier.missing_toolkit(release, None))
                versions.append(Offered(each, release, [*slim_systems(), HOST], size))
    compilers, problems = {}, []
    for name, available in toolchains.compilers.items():
        try:
            compilers[name] = [major for major in available.series() if available.find(major)]
        except UnavailableError as error:
            problems.append(f"{name}: {error}")
    return Offer(toolkits, versions, compilers, problems)


def check_image_name(name: str | None, option: str, *, may_have_digest: bool) -> None:
    """Refuse an option's value that is no image's name, or that is a template for many."""
    if name is None:
        return
    try:
        parse_template(re.sub("{" if may_have_digest else "[{@]", " ", name))  # " " is invalid
    except ValueError:
        hint = "write [HOST/]NAME:TAG, with the name in lower case"
        raise UsageError(f"`{name}` is not an image's name", hint=hint, where=option) from None


@contextmanager
def stand_in_recipe(components: Sequence[str], packages: Sequence[str]) -> Iterator[Path]:
    """Yield a temporary recipe that only asks for a toolchain. Errors do not name its file."""
    recipe = {"matrix": {}, "steps": [{"run": ":"}], "components": components, "packages": packages}
    with TemporaryDirectory() as folder:
        file = Path(folder, "toolchain.yaml")
        file.write_text(json.dumps(recipe))
        try:
            yield file
        except UsageError as error:
            if folder in (error.where or ""):
                error.where = None
            raise


def build_image(
    request: Request, name: str | None, observer: Observer, stop: Stop
) -> tuple[str, ToolchainRecord]:
    from cudabox.engine.docker.engine import Docker

    check_image_name(name, "--tag", may_have_digest=False)
    request = replace(request, flags={**request.flags, "engine": "docker"})
    with open_recipe(request, observer, stop) as (_, work):
        if len(work.specs) > 1:
            hint = "choose one, as in --cell cuda=12.9"
            raise UsageError(f"these cells have {len(work.specs)} toolchains", hint=hint)
        [spec] = work.specs
        if spec.os == HOST:
            raise UsageError("this machine's system cannot become an image", hint="choose an `os`")
        engine = work.engine()
        assert isinstance(engine, Docker)
        # Leave the recipe's mounts out of the image, since they belong to this machine.
        toolchains = Toolchains(work.store, work.engine, replace(work.task.needs, mounts=()))
        work.toolchains.check_resolved(spec)
        observer.will_download([each for each in toolchains.missing(spec) if each.is_certain])
        toolchain = toolchains.provide(spec)
        record = toolchain.record
        words = [record.cuda, record.compiler.replace(" ", ""), record.os]
        words += [record.toolkits] if record.image else []
        name = name or "cudabox-toolchain:" + re.sub(r"[^\w.-]", "_", "-".join(words))
        variables = {key: text for key, text in toolchain.variables.items() if key != "JOBS"}
        engine.publish(toolchain.system, variables | extra_variables(work.task.recipe), name)
    return name, record
