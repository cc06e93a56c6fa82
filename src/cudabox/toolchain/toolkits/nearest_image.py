"""Choose the NVIDIA image that is most like a slim or host toolchain, without the network."""

from dataclasses import dataclass

from cudabox.model.images import OFFICIAL_TEMPLATE
from cudabox.model.versions import series, version_order
from cudabox.toolchain.packages import newest_first
from cudabox.toolchain.toolkits.image_tags import nvidia_data, published_releases, published_systems

# Nearest by C library. Any other system gets the first Ubuntu that has the release.
_NEAREST_SYSTEM = {"debian13": "ubuntu24.04"}


@dataclass(frozen=True)
class OfficialImage:
    cuda: str
    os: str
    is_known: bool  # whether NVIDIA is known to have published it

    @property
    def name(self) -> str:
        return OFFICIAL_TEMPLATE.format(cuda=self.cuda, os=self.os)


def nearest_image(cuda: str, system: str) -> OfficialImage:
    """Choose an image of the same X.Y, on Ubuntu, whose packages have Debian's names."""
    known = newest_first(published_releases(), series(cuda))[::-1]
    older = [each for each in known if version_order(each) <= version_order(cuda)]
    if not known:
        release = f"{series(cuda)}.0"
    elif cuda == series(cuda):  # no patch release is named, so take the newest
        release = known[-1]
    else:
        release = older[-1] if older else known[0]
    having = [name for name in published_systems(release) if name.startswith("ubuntu")]
    wanted = _NEAREST_SYSTEM.get(system, system)
    return OfficialImage(release, wanted if wanted in having else having[0], bool(known))


def system_in(title: str) -> str | None:
    """Return the system in an image's name, or in a title such as `Ubuntu 24.04.1 LTS`."""
    title = title.lower().replace("gnu/linux", "").replace(" ", "")
    return next((name for name in nvidia_data("compilers") if name in title), None)


def can_install(system: str | None, compiler: str, version: str) -> bool:
    """Whether a system's package manager has this major version of a compiler."""
    return version in map(str, nvidia_data("compilers").get(system, {}).get(compiler, ()))
