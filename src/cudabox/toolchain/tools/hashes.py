"""The `--hash` options of requirements, by pip's rules.

Once any requirement has one, every package must be pinned with == and have one of its hashes.
"""

from collections.abc import Callable, Collection, Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cudabox.fetch.python_packages import Advance, PythonPackages
from cudabox.fetch.wheels import Listed, is_wheel
from cudabox.model.errors import UnavailableError
from cudabox.model.lock import PackageFile
from cudabox.model.supplies import Supplies, split_hashes

# pip asks for no hash of what is installed already, and every Python here has these.
_PREINSTALLED = ("pip", "setuptools")


class Hashes:
    def __init__(self, supplies: Supplies, applies: Callable[[Requirement], bool]) -> None:
        entries, places = (*supplies.pip_values("constraint"), *supplies.pip), supplies.places
        hashed = [entry for entry in entries if split_hashes(entry)[1]]
        self.are_required = bool(hashed)
        self._first_place = places.get(hashed[0]) if hashed else None
        self._places: dict[str, str | None] = {}  # where each package is asked for, for errors
        self._allowed: dict[str, frozenset[str]] = {}  # by package, as ALGORITHM:DIGEST
        self._pinned: set[str] = set()
        for entry in entries:
            text, hashes = split_hashes(entry)
            if applies(requirement := Requirement(text)):
                name = canonicalize_name(requirement.name)
                self._places[name] = places.get(entry)
                if hashes:
                    self._allowed[name] = hashes & self._allowed.get(name, hashes)
                if [each.operator for each in requirement.specifier] in (["=="], ["==="]):
                    self._pinned.add(name)

    def preferred(self, name: str, files: list[Listed]) -> list[Listed]:
        """If a package has files with an allowed hash, leave out those that have another."""
        allowed = self._allowed.get(name, ())
        if all(f"sha256:{each.sha256}" not in allowed for each in files):
            return files
        return [each for each in files if not each.sha256 or f"sha256:{each.sha256}" in allowed]

    def leaves_to_python(self, dependency: Requirement) -> bool:
        """Whether a dependency on pip or setuptools has no hash, so Python's own copy serves."""
        name = canonicalize_name(dependency.name)
        has_only_lower_bounds = all(each.operator in (">", ">=") for each in dependency.specifier)
        is_unlisted = name in _PREINSTALLED and name not in self._places
        return self.are_required and is_unlisted and has_only_lower_bounds

    def require_for(self, names: Collection[str]) -> None:
        if lacking := sorted(set(names) - self._pinned.intersection(self._allowed)):
            raise UnavailableError(
                f"a requirement has a --hash, so {', '.join(lacking)} must have one too, "
                "and be pinned with ==",
                hint="list every package that way, as `pip-compile --generate-hashes` does",
                where=self._places.get(lacking[0], self._first_place),
            )

    def check(
        self, files: Sequence[PackageFile], packages: PythonPackages, advance: Advance | None
    ) -> None:
        """Raise unless each file has an allowed hash. Downloads are checked against `sha256`."""
        if not self.are_required:
            return
        names = {each.name for each in files} - set(_PREINSTALLED)
        # An older lock also lists the build requirements of sdists here, which need no hash.
        has_sdists = not all(is_wheel(each.file) for each in files)
        self.require_for(names.intersection(self._places) if has_sdists else names)
        for file in (each for each in files if each.name in self._allowed):
            allowed = self._allowed[file.name]
            others = {each.partition(":")[0] for each in allowed} - {"sha256"}
            digests = (f"{kind}:{packages.other_digest(file, kind, advance)}" for kind in others)
            if f"sha256:{file.sha256}" not in allowed and allowed.isdisjoint(digests):
                raise UnavailableError(
                    f"{file.file} has the hash sha256:{file.sha256}, which no --hash allows",
                    hint="if you trust that file, add its hash; if a lock pins it, "
                    "run `cudabox lock --update`",
                    where=self._places[file.name],
                )
