"""Resolve matrix values (12.4, a range, `latest`, `all`) to releases, by the lock or indexes."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from cudabox.model.errors import UnavailableError, UsageError
from cudabox.model.once import Once
from cudabox.model.recipe import Value
from cudabox.model.versions import Range, parse_version
from cudabox.store.store import Store
from cudabox.toolchain.compilers.conda import CondaCompilers
from cudabox.toolchain.interface import Catalogue, Spec, Supplier, alternatives, not_available


class Versions:
    """Resolves the values of the version axes. `unresolved` keeps the error of each that fails."""

    def __init__(
        self, store: Store, supplier: Supplier, compilers: dict[str, CondaCompilers]
    ) -> None:
        self._store = store
        self._supplier = supplier
        self._compilers = compilers
        self._once = Once()
        # By axis, requested text and system.
        self.unresolved: dict[tuple[str, str, str | None], UnavailableError | UsageError] = {}

    def resolve(self, axis: str, value: Value, system: str | None) -> list[Value]:
        """Return the values that this one stands for. An unavailable one is returned as it is."""
        requested = value.text
        # A compiler's version stays as written: the system may have a release of it already.
        if requested is None or (axis != "cuda" and parse_version(requested)):
            return [value]

        def text_of(version: str) -> str:
            return self.release(version, system) if axis == "cuda" else version

        try:
            if parse_version(requested):
                return [replace(value, text=text_of(requested))]
            chosen = self._series_matching(axis, requested, system)
            if requested == "latest":
                return [replace(value, text=text_of(chosen[0]))]
            return [replace(value, name=each, text=text_of(each)) for each in chosen]
        except (UnavailableError, UsageError) as error:
            # A lock that lacks a range leaves the cells unknown. Other errors wait for their cell.
            if isinstance(error, UsageError) and not parse_version(requested):
                raise
            self.unresolved[axis, requested, system] = error
            return [value]

    def problem(self, spec: Spec) -> UnavailableError | UsageError | None:
        """Return the error for the toolchain's CUDA or compiler version, if one did not resolve."""
        error = self.unresolved.get(("cuda", spec.cuda, spec.os))
        if error is None and spec.compiler:
            return self.unresolved.get((*spec.compiler, spec.os))
        return error

    def release(self, requested: str, system: str | None) -> str:
        """Return the CUDA release that a requested version stands for."""
        catalogue = self._supplier.catalogue(system)
        question = f"CUDA {requested} ({catalogue.label})"

        def ask() -> tuple[str]:
            if self._store.context.pins.pinned("toolkits", question):  # so the index is not needed
                return (requested,)
            if found := catalogue.find(requested):
                return (found,)
            raise catalogue.explain(requested)

        return self._answer(question, ask)[0]

    def _answer(self, question: str, ask: Callable[[], tuple[str, ...]]) -> tuple[str, ...]:
        pins = self._store.context.pins
        return self._once(question, lambda: pins.answer("versions", question, ask))

    def _series_matching(self, axis: str, requested: str, system: str | None) -> tuple[str, ...]:
        catalogue: Catalogue = self._compilers.get(axis) or self._supplier.catalogue(system)
        title, span = axis.replace("cuda", "CUDA"), Range.parse(requested)

        def ask() -> tuple[str, ...]:
            fitting = [each for each in catalogue.series() if span is None or each in span]
            if requested == "latest":
                chosen = list(islice(filter(catalogue.find, reversed(fitting)), 1))
            elif span and span.has_lower_bound:
                chosen = list(filter(catalogue.find, fitting))
            else:
                chosen = self._without_large(catalogue, fitting, requested)
            if not chosen:
                problem = f"no {title} version matches `{requested}`"
                raise not_available(problem, alternatives(catalogue))
            return tuple(chosen)

        return self._answer(f"{title} {requested} ({catalogue.label})", ask)

    def _without_large(self, catalogue: Catalogue, fitting: list[str], requested: str) -> list[str]:
        """Return the series that can be had, without the large ones unless there are no others."""
        large = list(filter(catalogue.is_large, fitting))
        chosen = [each for each in fitting if each not in large and catalogue.find(each)]
        if chosen and large:
            self._store.context.observer.note(
                f"`{requested}` leaves out CUDA {' and '.join(large)} to save a long download; "
                f"a range with >={large[0]} does not"
            )
        return chosen or list(filter(catalogue.find, large))
