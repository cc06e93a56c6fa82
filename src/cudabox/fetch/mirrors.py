"""Choose a Debian mirror: from the settings, this machine's apt, or Debian's container image."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from cudabox.context.context import Context
from cudabox.context.settings import Settings
from cudabox.fetch.download import ask, fetch_all
from cudabox.fetch.memos import remember
from cudabox.model.addresses import without_credentials
from cudabox.model.errors import NetworkError, UnavailableError
from cudabox.model.images import parse_template
from cudabox.model.systems import DEFAULT_SYSTEM, system_definition
from cudabox.store.layers import apply_layer
from cudabox.store.store import Store

MACHINE_ROOT = Path("/")
DEBIAN_SCHEME = "mirror://debian/"
_HINT = "set CUDABOX_DEBIAN_MIRROR to one (http://HOST/debian; Debian's web site lists them)"

_AptSource = tuple[str, str, list[str]]  # an address, a suite and its components

_DEBIAN_SUITE = re.compile(
    r"(old)*stable|testing|unstable|sid|buster|bullseye|bookworm|trixie|forky"
)

# Ubuntu does not use Debian's archive, but these files name it. The pattern's group is its URL.
_FILES_NAMING_THE_ARCHIVE = {
    **dict.fromkeys(
        (f"usr/share/python-apt/templates/{name}.info" for name in ("Debian", "debian")),
        r"^BaseURI: (https?://\S+/debian)/?$",
    ),
    "usr/share/debootstrap/functions": r"^\s*DEF_MIRROR=\"(https?://\S+/debian)\"",
}


def known_debian_mirror(settings: Settings, root: Path | None = None) -> str | None:
    """Return the likeliest mirror, without asking any server."""
    return settings.debian_mirror or next(iter(_candidates(root or MACHINE_ROOT)), None)


def _candidates(root: Path) -> list[str]:
    """Return the Debian mirrors that a system's files name, the likeliest first."""
    listed = [
        (address.rstrip("/"), suite)
        for address, suite, components in _apt_sources(root / "etc/apt")
        if re.fullmatch(r"https?://[^/]+(/pub|/mirrors?|/linux)*/debian/?", address)
        if _DEBIAN_SUITE.fullmatch(suite) and "main" in components
    ]
    # Rank `stable` last: many vendors' repositories call their suite so, and their folder `debian`.
    likely = [address for address, suite in listed if suite != "stable"]
    found = (
        re.search(line, text_of(root / file), re.M)
        for file, line in _FILES_NAMING_THE_ARCHIVE.items()
    )
    defaults = [match[1] for match in found if match]
    return list(dict.fromkeys([*likely, *defaults, *(address for address, _ in listed)]))


def debian_mirror(store: Store) -> str:
    """Return the first mirror that serves Debian's index. The signature is not checked here."""
    settings = store.context.settings
    if settings.debian_mirror:
        return settings.debian_mirror
    candidates = _candidates(MACHINE_ROOT)

    def choose() -> str:
        failures: list[str] = []
        mirror = _first_with_index(store.context, candidates, failures)
        try:
            mirror = mirror or _first_with_index(
                store.context, read_from_debians_image(store, _candidates), failures
            )
        except UnavailableError as error:
            failures.append(f"Debian's image, whose apt sources name one: {error.message}")
        if mirror is None:
            raise NetworkError(f"no Debian mirror was found ({'; '.join(failures)})", hint=_HINT)
        return mirror

    try:
        return remember(store, ("debian mirror", candidates), choose, what="a Debian mirror")
    except NetworkError:
        if settings.offline and candidates:  # the cache may have all that is needed from it
            return candidates[0]
        raise


def _first_with_index(context: Context, mirrors: Sequence[str], failures: list[str]) -> str | None:
    suite = system_definition(DEFAULT_SYSTEM)["suite"]
    for mirror in mirrors:
        try:
            answer = ask(context, f"{mirror}/dists/{suite}/InRelease", attempts=2)
        except UnavailableError as error:
            failures.append(error.message)
            continue
        if re.match(rb"(?s)-----BEGIN PGP SIGNED.{0,200}\nOrigin: Debian\r?\n", answer.content):
            return mirror
        failures.append(f"{without_credentials(mirror)} has no index of Debian's {suite}")
    return None


def read_from_debians_image(store: Store, read: Callable[[Path], list[str]]) -> list[str]:
    """Return the addresses that `read` finds under the root of Debian's container image."""
    from cudabox.fetch.registry import Repository, through_mirror

    name = f"library/debian:{system_definition(DEFAULT_SYSTEM)['suite']}-slim"
    image = through_mirror(parse_template(name), store.context.settings)
    repository = Repository(store, image)
    layers = repository.manifest(replace(image, digest=repository.digest(image.tag))).layers
    with store.temporary_folder() as root:
        for layer in fetch_all(store, image.tagged, layers):
            apply_layer(layer, root, store.context.stop.check)
        return read(root)


def text_of(path: Path) -> str:
    """Return a file's text, or nothing if it cannot be read."""
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _apt_sources(folder: Path) -> Iterator[_AptSource]:
    """Yield the entries of apt's sources, from Debian's own files first."""
    others = sorted(folder.glob("sources.list.d/*"))
    others.sort(key=lambda path: path.stem != "debian")
    for path in (folder / "sources.list", *others):
        if path.suffix == ".list":
            yield from _one_line_sources(text_of(path))
        elif path.suffix == ".sources":
            yield from _deb822_sources(text_of(path))


def _one_line_sources(text: str) -> Iterator[_AptSource]:
    text = re.sub(r"(?m)#.*$", "", text)
    for uri, suite, rest in re.findall(r"(?m)^\s*deb\s+(?:\[.*?\]\s+)?(\S+)\s+(\S+)(.*)", text):
        yield from ((address, suite, rest.split()) for address in _expand_mirror_list(uri))


def _deb822_sources(text: str) -> Iterator[_AptSource]:
    for stanza in re.split(r"\n\s*\n", text):
        pairs = re.findall(r"(?m)^([\w-]+):(.*)", stanza)
        fields = {name.lower(): text.split() for name, text in pairs}
        if fields.get("enabled") != ["no"]:
            uris = fields.get("uris", ())
            for address in (mirror for uri in uris for mirror in _expand_mirror_list(uri)):
                for suite in fields.get("suites", ()):
                    yield address, suite, fields.get("components", [])


def _expand_mirror_list(address: str) -> list[str]:
    """Return the address, or the mirrors in the file that it names, as on Debian's cloud images."""
    if address.startswith("mirror+file:"):
        return re.findall(r"(?m)^https?://\S+", text_of(Path(address.removeprefix("mirror+file:"))))
    return [address]
