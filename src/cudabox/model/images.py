"""Parse names of container images, and templates such as nvidia/cuda:{cuda}-devel-{os}."""

import re
from dataclasses import dataclass

from cudabox.model.lock import DIGEST

OFFICIAL_TEMPLATE = "nvidia/cuda:{cuda}-devel-{os}"
SYSTEM_NAME = r"[a-z][a-z0-9.]*"

_WORD = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_HOST = r"[A-Za-z0-9.-]+(?::[0-9]+)?"
# [HOST/]REPOSITORY[:TAG][@DIGEST]. As in Docker, a HOST has a dot or a port, or is localhost.
_REFERENCE = re.compile(
    rf"(?:(?P<registry>(?=[^/]*[.:]|localhost/){_HOST})/)?(?P<repository>{_WORD}(?:/{_WORD})*)"
    rf"(?::(?P<tag>[\w{{][\w.{{}}-]*))?(?:@(?P<digest>{DIGEST}))?"
)


@dataclass(frozen=True)
class Reference:
    registry: str  # empty for Docker's default one
    repository: str
    tag: str
    digest: str = ""

    @property
    def name(self) -> str:
        return f"{self.registry}/{self.repository}" if self.registry else self.repository

    @property
    def tagged(self) -> str:
        return f"{self.name}:{self.tag}"

    @property
    def label(self) -> str:
        """The name and tag without the registry, which are the same behind any mirror."""
        return f"{self.repository}:{self.tag}"


def parse_template(text: str) -> Reference:
    """Parse an image's name, whose tag may hold {cuda} and {os}. A ValueError's text is a hint."""
    match = _REFERENCE.fullmatch(text)
    if match is None or re.search("[{}]", re.sub(r"\{(cuda|os)\}", "", match["tag"] or "")):
        raise ValueError("write [HOST/]NAME:TAG, where the tag may hold {cuda} and {os}")
    tag = match["tag"] or "latest"
    return Reference(match["registry"] or "", match["repository"], tag, match["digest"] or "")


def parse_mirror(text: str) -> str:
    if not re.fullmatch(rf"(https?://)?(?=[^/]*[.:]|localhost){_HOST}(/{_WORD})*/?", text):
        raise ValueError(
            "write HOST[:PORT][/PATH] or `none`, and give any password to `docker login`"
        )
    return text.rstrip("/")
