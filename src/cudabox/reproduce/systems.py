"""Recognise operating systems in a bug report, and know the glibc and gcc of each release."""

import re
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Release:
    glibc: str
    gcc: str
    cuda: str | None = None  # the version of the distribution's CUDA package


_RELEASES = {
    "ubuntu16.04": Release("2.23", "5"),
    "ubuntu18.04": Release("2.27", "7", "9.1"),
    "ubuntu20.04": Release("2.31", "9", "10.1"),
    "ubuntu22.04": Release("2.35", "11", "11.5"),
    "ubuntu24.04": Release("2.39", "13", "12.0"),
    "ubuntu24.10": Release("2.40", "14"),
    "ubuntu25.04": Release("2.41", "14"),
    "ubuntu25.10": Release("2.42", "15"),
    "ubuntu26.04": Release("2.43", "15"),
    "debian10": Release("2.28", "8"),
    "debian11": Release("2.31", "10", "11.2"),
    "debian12": Release("2.36", "12", "11.8"),
    "debian13": Release("2.41", "14", "12.4"),
    "fedora40": Release("2.39", "14"),
    "fedora41": Release("2.40", "14"),
    "fedora42": Release("2.41", "15"),
    "fedora43": Release("2.42", "15"),
    "centos7": Release("2.17", "4"),
    "rockylinux8": Release("2.28", "8"),
    "rockylinux9": Release("2.34", "11"),
    "rockylinux10": Release("2.39", "14"),
    "amzn2023": Release("2.34", "11"),
}
_RED_HAT = ("RHEL", "CentOS", "Rocky Linux", "AlmaLinux", "Oracle Linux")

_FILLER = "GNU/Linux|Linux|Server|Desktop|Stream|Leap|release|version|LTS"
_GAP = rf"(?:[ :_-]{{0,3}}(?:{_FILLER}))*[ :_-]{{0,3}}"  # between a name and its version
_MAJOR = r"(?P<version>\d{1,2})(?:\.\d{1,4}){0,2}(?![\w-]|\.\d)"  # 9 in "9.3"
_YEARLY = r"(?P<version>[12]\d\.?(?:04|10))(?!\d)"  # "22.04" or "2204"
# Each system's patterns for its name and its version. "(?!)" never matches: a rolling release.
_NAMES = {
    "Ubuntu": ("[klx]?ubuntu", _YEARLY),
    "Pop!_OS": (r"pop!?[_ ]?os", _YEARLY),
    "Linux Mint": ("linux ?mint", _MAJOR),
    "Debian": ("debian", _MAJOR),
    "Fedora": ("fedora", _MAJOR),
    "CentOS": ("centos", _MAJOR),
    "RHEL": ("rhel|red ?hat enterprise", _MAJOR),
    "Rocky Linux": (r"rocky(?= ?(?:linux|\d))", _MAJOR),
    "AlmaLinux": ("alma ?linux", _MAJOR),
    "Oracle Linux": ("oracle ?linux", _MAJOR),
    "Amazon Linux": ("amazon ?linux", r"(?P<version>2(?:02\d)?)\b"),
    "openSUSE": ("open ?suse", r"(?P<version>\d\d\.\d)\b"),
    "SLES": ("sles|suse linux enterprise", _MAJOR),
    "Arch Linux": ("arch ?linux|endeavouros|cachyos", "(?!)"),
    "Manjaro": ("manjaro", "(?!)"),
    "Gentoo": ("gentoo", "(?!)"),
    "NixOS": ("nixos", r"(?P<version>\d\d\.\d\d)\b"),
    "Windows": (r"windows(?! subsystem)|win(?= ?1[01]\b)", r"(?P<version>7|8|1[01]|20[12]\d)\b"),
    "macOS": ("mac ?os(?: ?x)?|os ?x", r"(?P<version>\d\d(?:\.\d+)?)"),
}
_PATTERNS = {
    name: re.compile(rf"(?i)(?<![\w/.@])(?:{words})(?:{_GAP}{version}|(?![\w@/]|[.-]\w))")
    for name, (words, version) in _NAMES.items()
}


def named_systems(text: str) -> Iterator[tuple[str, int]]:
    """Yield each system that the text names, such as `Ubuntu 22.04`, with its offset."""
    for name, pattern in _PATTERNS.items():
        for match in pattern.finditer(text):
            version = match.groupdict().get("version") or ""
            if name in ("Ubuntu", "Pop!_OS") and version:
                version = f"{version[:2]}.{version[-2:]}"
            yield f"{name} {version}".strip(), match.start()


def system_tag(system: str | None) -> str | None:
    """Turn `Ubuntu 22.04` into a recipe's `ubuntu22.04`, or `RHEL 9` into `rockylinux9`."""
    name, _, version = (system or "").rpartition(" ")
    if not name or not re.fullmatch(r"[\d.]+", version):
        return None
    if name in _RED_HAT:
        return "centos7" if version == "7" else f"rockylinux{version}"
    name = {"Pop!_OS": "Ubuntu", "Amazon Linux": "amzn"}.get(name, name)
    return name.lower().replace(" ", "") + version


def release_of(tag: str | None) -> Release | None:
    return _RELEASES.get(tag or "")


def is_linux(system: str | None) -> bool:
    return not (system or "").startswith(("Windows", "macOS"))
