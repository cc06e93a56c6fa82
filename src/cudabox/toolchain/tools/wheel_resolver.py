"""Resolve a cell's `pip` requirements to wheels, with pip's own algorithm (resolvelib).

pip itself is not run, since the Python in question is the sandbox's. Only metadata is read. As in
pip, `torch[extra]` is a package of its own that depends on the same version of `torch`, and Python
is a package with one version. A `_Need` is a requirement, and a `_Candidate` is one version.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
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
from packaging.utils import canonicalize_name, canonicalize_version, parse_wheel_filename
from packaging.version import Version

from cudabox.fetch.python_packages import Advance, PythonPackages
from cudabox.fetch.wheels import Listed, is_wheel
from cudabox.model.errors import UnavailableError
from cudabox.model.lock import PackageFile
from cudabox.model.once import Once
from cudabox.model.supplies import ANY_GLIBC, Supplies, split_hashes
from cudabox.model.versions import series
from cudabox.model.wording import listed
from cudabox.toolchain.tools.hashes import Hashes

_PYTHON = "Python"  # no package's name, since those are in lower case
_MOST_ROUNDS = 20_000
_MANY_CONFLICTS = 5
_MOST_NAMED = 8
_LEGACY_TAGS = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}

_Key = tuple[str, tuple[str, ...]]  # a package, and the extras that are asked of it


@dataclass(frozen=True)
class Interpreter:
    version: str
    is_free_threaded: bool
    glibc: str
    machine: str

    @cached_property
    def ranks(self) -> dict[tags.Tag, int]:
        """The rank of each wheel tag that this Python accepts. The best has 0."""
        release = Version(self.version).release[:2]
        name = f"cp{release[0]}{release[1]}"
        suffix = "m" if release < (3, 8) else ""
        abi = name + ("t" if self.is_free_threaded else suffix)
        systems = [
            each
            for minor in range(int(self.glibc.split(".")[1]), 4, -1)
            for each in filter(None, (f"manylinux_2_{minor}", _LEGACY_TAGS.get(minor)))
        ]
        platforms = [f"{each}_{self.machine}" for each in ("linux", *systems)]
        every = (
            *tags.cpython_tags(release, [abi], platforms),
            *tags.compatible_tags(release, name, platforms),
        )
        return {tag: rank for rank, tag in enumerate(every)}

    @property
    def markers(self) -> dict[str, str]:
        """A value for every environment marker, so that none comes from this machine."""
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
            "python_version": series(self.version),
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
    entry: str | None = None  # the recipe's entry that asks for it, if one does
    is_for_extras: bool = False  # it ties a package to the version of its `package[extra]`

    def __str__(self) -> str:
        return "its metadata mended" if self is _UNUSABLE else f"{self.key[0]}{self.versions}"


# Nothing meets this need, so a version with faulty metadata gets it and is skipped, as in pip.
_UNUSABLE = _Need((_PYTHON, ()), SpecifierSet("<0"))


@dataclass(frozen=True)
class _Candidate:
    key: _Key
    version: Version
    wheel: Listed | None = field(compare=False)  # None for Python itself


def resolve(
    supplies: Supplies,
    python: Interpreter,
    packages: PythonPackages,
    advance: Advance | None,
    preferred: Sequence[PackageFile] = (),
) -> list[PackageFile]:
    """Choose the files for `supplies.pip`. Versions in `preferred` go before newer ones."""
    entries, places = supplies.pip, supplies.places
    hashes = Hashes(supplies, python.applies)
    versions = {each.name: Version(each.version) for each in preferred}
    provider = _Provider(supplies, python, packages, hashes, advance, versions)
    try:
        found = resolvelib.Resolver(provider, resolvelib.BaseReporter()).resolve(
            sorted(provider.roots, key=lambda each: bool(each.key[1])), _MOST_ROUNDS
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
        hashes.require_for({name for name, _ in found.mapping} - {_PYTHON})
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


@dataclass
class _Provider(resolvelib.AbstractProvider[_Need, _Candidate, _Key]):
    """Answers resolvelib's questions about packages as pip would."""

    _supplies: Supplies
    _python: Interpreter
    _packages: PythonPackages
    _hashes: Hashes
    _advance: Advance | None
    _preferred: Mapping[str, Version]

    def __post_init__(self) -> None:
        self._conflicts = Counter[_Key]()
        self._python_release = Version(Version(self._python.version).base_version)
        self._once = Once()
        asked = list(filter(None, map(self._needs_of_entry, self._supplies.pip)))
        self.roots = [need for needs in asked for need in needs]
        self._written_order = [needs[0].key for needs in asked]
        constraints = map(self._needs_of_entry, self._supplies.pip_values("constraint"))
        self._constraints = [need for needs in constraints for need in needs]

    def _needs_of_entry(self, entry: str) -> list[_Need]:
        return self._needs(Requirement(split_hashes(entry)[0]), (), entry)

    def _needs(
        self, requirement: Requirement, extras: Sequence[str], entry: str | None = None
    ) -> list[_Need]:
        if not any(self._python.applies(requirement, each) for each in extras or [""]):
            return []
        if requirement.url:
            message = f"a package asks for {requirement.name} by its address, and not from an index"
            raise UnavailableError(message, hint="install it in a step with `network: fetch`")
        name, versions = canonicalize_name(requirement.name), requirement.specifier
        wanted_extras = tuple(sorted(map(canonicalize_name, requirement.extras)))
        need = _Need((name, wanted_extras), versions, entry)
        return [replace(need, key=(name, ())), need] if wanted_extras and versions else [need]

    def identify(self, requirement_or_candidate: _Need | _Candidate) -> _Key:
        return requirement_or_candidate.key

    def narrow_requirement_selection(
        self, identifiers: Iterable[_Key], *_: Any, **state: Any
    ) -> list[_Key]:
        """As in pip, Python goes first, then what just clashed, then what clashed often."""
        causes = state["backtrack_causes"]
        parties = (party for cause in causes for party in (cause.requirement, cause.parent))
        clashed = [party.key for party in parties if party]
        self._conflicts.update(key for key in clashed if key not in state["resolutions"])
        waiting = list(identifiers)
        return (
            [key for key in waiting if key[0] == _PYTHON]
            or [key for key in waiting if key in clashed]
            or waiting
        )

    def get_preference(self, identifier: _Key, *_: Any, **state: Any) -> Any:
        """Return pip's sort key for which package to decide next. False sorts first."""
        needs = [each.requirement for each in state["information"][identifier]]
        clauses = [clause for need in needs if not need.is_for_extras for clause in need.versions]
        name, extras = identifier
        return (
            self._conflicts[identifier] < _MANY_CONFLICTS,
            not any(each.is_for_extras for each in needs),
            not _is_exact(clauses),
            not any(re.fullmatch(r"(<|~=).*|==.*\*", str(each)) for each in clauses),
            [*self._written_order, identifier].index(identifier),
            not clauses,
            f"{name}[{','.join(extras)}]" if extras else name,
        )

    def find_matches(
        self,
        identifier: _Key,
        requirements: Mapping[_Key, Iterator[_Need]],
        incompatibilities: Mapping[_Key, Iterator[_Candidate]],
    ) -> list[_Candidate]:
        name, extras = identifier
        needs = [*requirements[identifier], *self._constraints_on(name)]
        if extras:
            needs += (need for need in requirements.get((name, ()), ()) if not need.is_for_extras)
        versions = SpecifierSet(",".join(str(each.versions) for each in needs))
        refused = set(incompatibilities[identifier])
        return [each for each in self._matches(identifier, versions) if each not in refused]

    def _constraints_on(self, name: str) -> list[_Need]:
        return [each for each in self._constraints if each.key[0] == name]

    def _matches(self, key: _Key, versions: SpecifierSet) -> list[_Candidate]:
        if key[0] == _PYTHON:
            python = self._python_release
            return [_Candidate(key, python, None)] if python in versions else []
        files, preferred = self._best_files(key[0]), self._preferred.get(key[0])
        fitting = list(versions.filter(files, prereleases=True))
        eligible = list(versions.filter(fitting))  # with no pre-release that was not asked for
        if not eligible or self._supplies.pip_values("pre"):
            eligible = fitting
        # A yanked release is taken only if it is pinned exactly and there is no other.
        if not (_is_exact(versions) and all(files[each].is_yanked for each in eligible)):
            eligible = [each for each in eligible if not files[each].is_yanked]
        chosen = [each for each in fitting if each == preferred]
        chosen += sorted((each for each in eligible if each != preferred), reverse=True)
        return [_Candidate(key, each, files[each]) for each in chosen]

    def _best_files(self, name: str) -> dict[Version, Listed]:
        """Return each version's best wheel for this Python, or else its source distribution."""

        def choose() -> dict[Version, Listed]:
            ranks, ranked = self._python.ranks, []
            for file, version, build, its_tags in self._listed(name):
                fitting = [ranks[tag] for tag in its_tags if tag in ranks]
                if not its_tags:  # a source distribution ranks after every wheel
                    fitting = [len(ranks)]
                if fitting and self._python_release in _specifiers(file.requires_python):
                    ranked.append(((not file.is_yanked, -min(fitting), build), version, file))
            ranked.sort(key=lambda entry: entry[0])  # the best comes last, and so stays
            return {version: file for _, version, file in ranked}

        return self._once(name, choose)

    def _listed(self, name: str) -> Iterator[tuple[Listed, Version, Any, Collection[tags.Tag]]]:
        """Yield each file with its version, build and tags. A source distribution has no tags."""
        sdist = re.compile(rf"(?i){name.replace('-', '[-_.]+')}-(.+)\.(zip|tgz|tar(\.[gbx]z2?)?)")
        for each in self._hashes.preferred(name, self._packages.files(name)):
            with suppress(ValueError):
                if is_wheel(each.name):
                    project, version, build, its_tags = parse_wheel_filename(each.name)
                    if project == name:
                        yield each, version, build, its_tags
                elif found := sdist.fullmatch(each.name):
                    yield each, Version(found[1]), (), ()

    def is_satisfied_by(self, requirement: _Need, candidate: _Candidate) -> bool:
        return requirement.versions.contains(candidate.version, prereleases=True)

    def get_dependencies(self, candidate: _Candidate) -> list[_Need]:
        (name, extras), wheel = candidate.key, candidate.wheel
        if wheel is None:
            return []
        text = self._once(wheel, lambda: self._packages.metadata(wheel, self._advance))
        metadata, needs = HeaderParser().parsestr(text), []
        stated = canonicalize_version(metadata.get("Version", "").strip())
        if stated not in ("", canonicalize_version(candidate.version)):
            return [_UNUSABLE]
        if extras:
            itself = SpecifierSet(f"==={candidate.version}")
            needs.append(_Need((name, ()), itself, is_for_extras=True))
        elif pythons := _specifiers(metadata.get("Requires-Python")):
            needs.append(_Need((_PYTHON, ()), pythons))
        for line in metadata.get_all("Requires-Dist", ()):
            try:
                requirement = Requirement(" ".join(line.split()))
            except InvalidRequirement:
                return [_UNUSABLE]
            if not self._hashes.leaves_to_python(requirement):
                needs += self._needs(requirement, extras)
        return needs

    def explain(self, causes: Sequence[tuple[_Need, _Candidate | None]]) -> UnavailableError:
        for need, parent in causes:
            if need.key[0] != _PYTHON and not self._matches(need.key, need.versions):
                needed_by = f", which {_title(parent)} needs" if parent else ""
                return self._explain_no_match(need, needed_by)
        asks = dict.fromkeys(
            f"{_title(parent)} needs {need}" for need, parent in causes if need.versions
        )
        for need, _ in causes:
            constraints = self._constraints_on(need.key[0])
            asks |= dict.fromkeys(f"a constraint is {each}" for each in constraints)
        subject = f"these do not fit together on Python {series(self._python.version)}"
        message = f"{subject}: {listed(list(asks), _MOST_NAMED, '; ')}"
        return UnavailableError(message, hint="loosen a requirement")

    def _explain_no_match(self, need: _Need, needed_by: str) -> UnavailableError:
        name, python, index = need.key[0], self._python, self._packages.label
        files, parsed = self._packages.files(name), list(self._listed(name))
        if files != self._hashes.preferred(name, files):
            needed_by += " among the files with one of its hashes"
        if not files:
            hint = "check its spelling, and the index"
            return UnavailableError(f"{index} has no {name}{needed_by}", hint=hint)
        build = "or build it from source in a step, after one with `network: fetch`"
        usable = sorted(SpecifierSet().filter(self._best_files(name)), reverse=True)
        releases = listed(list(map(str, usable)), _MOST_NAMED)
        if not any(its_tags for *_, its_tags in parsed):
            hint = f"take one of {releases}" if releases else f"look for it in `tools`, {build}"
            return UnavailableError(f"{index} has no {need} for Linux{needed_by}", hint=hint)
        offered = {tag for _, version, _, its in parsed if version in need.versions for tag in its}
        for_newer = replace(python, glibc=ANY_GLIBC).ranks.keys() - python.ranks.keys()
        is_too_old = not for_newer.isdisjoint(offered)
        system = f"Python {series(python.version)}"
        system += f" and glibc {python.glibc}" if is_too_old else ""
        hints = [f"take one of {releases}"] if releases else []
        minors = {int(m[1]) for tag in offered if (m := re.fullmatch(r"cp3(\d+)", tag.interpreter))}
        if is_too_old:
            hints.append("choose a newer `os`")
        elif minors:
            hints.append(f"it has wheels for Python {', '.join(f'3.{m}' for m in sorted(minors))}")
        message = f"{index} has no wheel of {need} for {system}{needed_by}"
        return UnavailableError(message, hint="; ".join([*hints, build]))


def _title(parent: _Candidate | None) -> str:
    return f"{parent.key[0]} {parent.version}" if parent else "the recipe"


def _is_exact(versions: Iterable[Any]) -> bool:
    return any(each.operator in ("==", "===") and "*" not in each.version for each in versions)


def _specifiers(text: str | None) -> SpecifierSet:
    try:
        return SpecifierSet(text or "")
    except InvalidSpecifier:  # pip ignores it too
        return SpecifierSet()
