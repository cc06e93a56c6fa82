"""From requirements to wheels, by pip's own algorithm. Only metadata is read, and nothing runs."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.parser import HeaderParser
from functools import cached_property
from typing import Any

import resolvelib
from packaging import tags
from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from cudabox.fetch.python_packages import Advance, Listed, PythonPackages
from cudabox.model.errors import UnavailableError
from cudabox.model.lock import PackageFile
from cudabox.model.once import Once
from cudabox.model.supplies import ANY_GLIBC, split_hashes
from cudabox.toolchain.tools.hashes import Hashes

_PYTHON = "Python"  # no package's name, since those are in lower case
_MOST_ROUNDS = 2000
_MOST_NAMED = 8
_OLD_PLATFORMS = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}

_Key = tuple[str, str]  # a package, and one of its extras or none


@dataclass(frozen=True)
class Interpreter:
    version: str
    is_free_threaded: bool
    glibc: str
    machine: str

    @property
    def series(self) -> str:
        return ".".join(self.version.split(".")[:2])

    @cached_property
    def ranks(self) -> dict[tags.Tag, int]:
        """The wheels that it takes, best first."""
        release = Version(self.version).release[:2]
        name = f"cp{release[0]}{release[1]}"
        abi = name + ("t" if self.is_free_threaded else "m" if release < (3, 8) else "")
        systems = [
            each
            for minor in range(int(self.glibc.split(".")[1]), 4, -1)
            for each in filter(None, (f"manylinux_2_{minor}", _OLD_PLATFORMS.get(minor)))
        ]
        platforms = [f"{each}_{self.machine}" for each in (*systems, "linux")]
        every = (
            *tags.cpython_tags(release, [abi], platforms),
            *tags.compatible_tags(release, name, platforms),
        )
        return {tag: rank for rank, tag in enumerate(every)}

    @property
    def markers(self) -> dict[str, str]:
        """All of them, so that none comes from the machine that resolves."""
        return {
            "implementation_name": "cpython",
            "implementation_version": self.version,
            "os_name": "posix",
            "platform_machine": self.machine,
            "platform_python_implementation": "CPython",
            "platform_release": "4.18",
            "platform_system": "Linux",
            "platform_version": "",
            "python_full_version": self.version,
            "python_version": self.series,
            "sys_platform": "linux",
        }

    def applies(self, requirement: Requirement, extra: str = "") -> bool:
        marker = requirement.marker
        try:
            return not marker or marker.evaluate({**self.markers, "extra": extra})
        except (UndefinedComparison, UndefinedEnvironmentName, KeyError, ValueError):
            raise UnavailableError(f"the condition of `{requirement}` has no meaning") from None


@dataclass(frozen=True)
class _Need:
    key: _Key
    versions: SpecifierSet
    entry: str | None = None  # of the recipe
    is_for_build: bool = False  # of a source distribution

    def __str__(self) -> str:
        return f"{self.key[0]}{self.versions}"


@dataclass(frozen=True)
class _Candidate:
    key: _Key
    version: Version
    wheel: Listed | None = field(compare=False)  # None for Python itself


def resolve(
    entries: Sequence[str],
    places: Mapping[str, str],
    python: Interpreter,
    packages: PythonPackages,
    advance: Advance | None,
) -> list[PackageFile]:
    hashes = Hashes(entries, places, python.applies)
    provider = _Provider(python, packages, hashes, advance)
    needs = [
        need
        for text in entries
        for need in provider.needs(Requirement(split_hashes(text)[0]), "", text)
    ]
    try:
        found = resolvelib.Resolver(provider, resolvelib.BaseReporter()).resolve(
            needs, _MOST_ROUNDS
        )
    except resolvelib.ResolutionImpossible as failure:
        causes = [(each.requirement, each.parent) for each in failure.causes]
        error = provider.explain(causes)
        own = [need.entry for need, _ in causes if need.entry]
        error.where = places.get([*own, *entries][0])
        raise error from None
    except resolvelib.ResolutionTooDeep:
        message, hint = "too many versions would have to be tried", "narrow the requirements"
        raise UnavailableError(message, hint=hint, where=places.get(entries[0])) from None
    if hashes.are_required:
        hashes.require_for(provider.needed_to_run(needs, found.mapping))
    wheels = []
    for (name, extra), chosen in sorted(found.mapping.items()):
        if (wheel := chosen.wheel) and not extra:
            digest = packages.digest(wheel, advance)
            try:
                version = str(chosen.version)
                wheels.append(PackageFile(name, version, wheel.name, digest, wheel.size or 0))
            except ValueError as error:
                raise UnavailableError(f"{packages.label} lists {name} wrongly: {error}") from None
    hashes.check(wheels, packages, advance)
    return wheels


class _Provider(resolvelib.AbstractProvider[_Need, _Candidate, _Key]):
    def __init__(
        self, python: Interpreter, packages: PythonPackages, hashes: Hashes, advance: Advance | None
    ) -> None:
        self._python = python
        self._packages = packages
        self._hashes = hashes
        self._advance = advance
        self._once = Once()

    def needs(self, requirement: Requirement, extra: str, entry: str | None = None) -> list[_Need]:
        if not self._python.applies(requirement, extra):
            return []
        if requirement.url:
            message = f"a package asks for {requirement.name} by its address, and not from an index"
            raise UnavailableError(message, hint="install it in a step with `network: fetch`")
        name, extras = canonicalize_name(requirement.name), sorted(requirement.extras)
        keys = [(name, canonicalize_name(each)) for each in ("", *extras)]
        return [_Need(key, requirement.specifier, entry) for key in keys]

    def identify(self, requirement_or_candidate: _Need | _Candidate) -> _Key:
        return requirement_or_candidate.key

    def get_preference(
        self,
        identifier: _Key,
        resolutions: Mapping[_Key, _Candidate],
        candidates: Mapping[_Key, Iterator[_Candidate]],
        information: Mapping[_Key, Iterator[Any]],
        backtrack_causes: Sequence[Any],
    ) -> Any:
        """What has the least choice goes first, so that few wheels are tried in vain."""
        needs = [each.requirement for each in information[identifier]]
        return (
            identifier[0] != _PYTHON,
            not any(_is_exact(each.versions) for each in needs),
            all(each.requirement.key != identifier for each in backtrack_causes),
            not any(each.entry for each in needs),
            not any(each.versions for each in needs),
            identifier,
        )

    def find_matches(
        self,
        identifier: _Key,
        requirements: Mapping[_Key, Iterator[_Need]],
        incompatibilities: Mapping[_Key, Iterator[_Candidate]],
    ) -> list[_Candidate]:
        versions = SpecifierSet()
        for need in requirements[identifier]:
            versions &= need.versions
        refused = set(incompatibilities[identifier])
        return [each for each in self._matches(identifier, versions) if each not in refused]

    def _matches(self, key: _Key, versions: SpecifierSet) -> list[_Candidate]:
        if key[0] == _PYTHON:
            own = self._python_release
            return [_Candidate(key, own, None)] if own in versions else []
        for files in (self._wheels(key[0]), self._sources(key[0])):
            usable = [v for v, file in files.items() if not file.is_yanked or _is_exact(versions)]
            chosen = list(versions.filter(usable)) or list(
                versions.filter(usable, prereleases=True)
            )
            if chosen:
                return [_Candidate(key, each, files[each]) for each in sorted(chosen, reverse=True)]
        return []

    def _sources(self, name: str) -> dict[Version, Listed]:
        """Return the releases that have no wheel for any Linux.

        Where a wheel is only for another Python or C library, its build would most likely fail.
        """
        with_wheels, found = {version for _, version, _, _ in self._listed(name)}, {}
        for each in self._files(name):
            with suppress(ValueError):
                project, version = parse_sdist_filename(each.name)
                fits = self._python_release in _specifiers(each.requires_python)
                if project == name and each.name.endswith(".tar.gz") and fits:
                    found[version] = each
        return {version: each for version, each in found.items() if version not in with_wheels}

    @cached_property
    def _python_release(self) -> Version:
        return Version(Version(self._python.version).base_version)

    def _wheels(self, name: str) -> dict[Version, Listed]:
        """The best one of each version that has any for this Python."""

        def choose() -> dict[Version, Listed]:
            ranks, ranked = self._python.ranks, []
            for wheel, version, build, its_tags in self._listed(name):
                fitting = [ranks[tag] for tag in its_tags if tag in ranks]
                if fitting and self._python_release in _specifiers(wheel.requires_python):
                    ranked.append(((not wheel.is_yanked, -min(fitting), build), version, wheel))
            return {version: wheel for _, version, wheel in sorted(ranked, key=lambda e: e[0])}

        return self._once(name, choose)

    def _files(self, name: str) -> list[Listed]:
        return self._hashes.preferred(name, self._packages.files(name))

    def _listed(self, name: str) -> Iterator[tuple[Listed, Version, Any, frozenset[tags.Tag]]]:
        for each in self._files(name):
            with suppress(ValueError):  # a source distribution
                project, version, build, its_tags = parse_wheel_filename(each.name)
                if project == name:
                    yield each, version, build, its_tags

    def is_satisfied_by(self, requirement: _Need, candidate: _Candidate) -> bool:
        return requirement.versions.contains(candidate.version, prereleases=True)

    def get_dependencies(self, candidate: _Candidate) -> list[_Need]:
        (name, extra), wheel = candidate.key, candidate.wheel
        if wheel is None:
            return []
        text = self._once(wheel, lambda: self._packages.metadata(wheel, self._advance))
        metadata = HeaderParser().parsestr(text)
        needs = [_Need((_PYTHON, ""), _specifiers(metadata.get("Requires-Python")))]
        needs += [_Need((name, ""), SpecifierSet(f"=={candidate.version}"))] if extra else []
        for heading, line in metadata.items():
            if heading.lower() not in ("requires-dist", "requires-build"):
                continue
            try:
                requirement = Requirement(" ".join(line.split()))
            except InvalidRequirement:  # as pip does, pass over this version
                return [_Need((_PYTHON, ""), SpecifierSet("<0"))]
            if heading == "Requires-Build":
                needs += [replace(e, is_for_build=True) for e in self.needs(requirement, extra)]
            elif not self._hashes.leaves_to_python(requirement):
                needs += self.needs(requirement, extra)
        return needs

    def needed_to_run(self, roots: Sequence[_Need], chosen: Mapping[_Key, _Candidate]) -> set[str]:
        """Return the chosen packages, less those that only a build needs."""
        reached, waiting = set(), list(roots)
        while waiting:
            need = waiting.pop()
            if not need.is_for_build and need.key not in reached:
                reached.add(need.key)
                waiting += self.get_dependencies(chosen[need.key])
        return {name for name, _ in reached} - {_PYTHON}

    def explain(self, causes: Sequence[tuple[_Need, _Candidate | None]]) -> UnavailableError:
        for need, parent in causes:
            if need.key[0] != _PYTHON and not self._matches(need.key, need.versions):
                return self._explain_lack(
                    need, (f", which {_title(parent)} needs" if parent else "")
                )
        asks = dict.fromkeys(
            f"{_title(parent)} needs {need}" for need, parent in causes if need.versions
        )
        subject = f"these do not fit together on Python {self._python.series}"
        return UnavailableError(f"{subject}: {_some(asks, '; ')}", hint="loosen a requirement")

    def _explain_lack(self, need: _Need, needed_by: str) -> UnavailableError:
        name, python, index = need.key[0], self._python, self._packages.label
        files, listed = self._packages.files(name), list(self._listed(name))
        if files != self._files(name):
            needed_by += " among the files with one of its hashes"
        if not files:
            hint = "check its spelling, and the index"
            return UnavailableError(f"{index} has no {name}{needed_by}", hint=hint)
        build = "or build it from source in a step, after one with `network: fetch`"
        if not listed:
            releases = _some(map(str, sorted(self._sources(name), reverse=True)), ", ")
            hint = f"take one of {releases}" if releases else f"look for it in `tools`, {build}"
            return UnavailableError(f"{index} has no {need} for Linux{needed_by}", hint=hint)
        offered = {tag for _, version, _, its in listed if version in need.versions for tag in its}
        for_newer = replace(python, glibc=ANY_GLIBC).ranks.keys() - python.ranks.keys()
        is_too_old = not for_newer.isdisjoint(offered)
        system = f"Python {python.series}" + (f" and glibc {python.glibc}" if is_too_old else "")
        hints = []
        if versions := sorted(SpecifierSet().filter(self._wheels(name)), reverse=True):
            hints.append(f"take one of {_some(map(str, versions), ', ')}")
        minors = {int(m[1]) for tag in offered if (m := re.fullmatch(r"cp3(\d+)", tag.interpreter))}
        if is_too_old:
            hints.append("choose a newer `os`")
        elif minors:
            hints.append(f"it has wheels for Python {', '.join(f'3.{m}' for m in sorted(minors))}")
        message = f"{index} has no wheel of {need} for {system}{needed_by}"
        return UnavailableError(message, hint="; ".join([*hints, build]))


def _title(parent: _Candidate | None) -> str:
    return f"{parent.key[0]} {parent.version}" if parent else "the recipe"


def _some(texts: Iterable[str], separator: str) -> str:
    every = list(texts)
    more = f" and {len(every) - _MOST_NAMED} more" if every[_MOST_NAMED:] else ""
    return separator.join(every[:_MOST_NAMED]) + more


def _is_exact(versions: SpecifierSet) -> bool:
    return any(e.operator in ("==", "===") and "*" not in e.version for e in versions)


def _specifiers(text: str | None) -> SpecifierSet:
    try:
        return SpecifierSet(text or "")
    except InvalidSpecifier:  # pip ignores it too
        return SpecifierSet()
