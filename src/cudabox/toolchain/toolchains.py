"""A base system, a toolkit and a host compiler, put together and proven to work."""

import os
import re
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from cudabox.engine.interface import Engine, Mount, System
from cudabox.engine.probe import probe
from cudabox.model.environment import CUDA_HOME, HOME, SANDBOX_VERSION
from cudabox.model.errors import EngineError, UnavailableError
from cudabox.model.progress import Missing
from cudabox.model.recipe import HOST, Cell, Recipe, Value
from cudabox.model.record import Part, ToolchainRecord
from cudabox.model.systems import DEFAULT_SYSTEM
from cudabox.model.versions import Range, parse_version
from cudabox.store.store import Store, digest_of
from cudabox.toolchain.debian_base import DebianBase
from cudabox.toolchain.host_system import host_system
from cudabox.toolchain.host_toolkits import HostToolkits, installed_toolkits
from cudabox.toolchain.slim import SlimToolkits
from cudabox.toolchain.toolkits import Toolkit, ToolkitSource, not_available

T = TypeVar("T")

# `nvcc --version` passes on a broken toolkit.
_SELF_TEST = """
echo '__global__ void k(int *p) { *p = 1; } int main() { k<<<1, 1>>>(0); }' > test.cu
nvcc test.cu -o test
nvcc --version > nvcc
gcc -dumpfullversion -dumpversion > gcc
"""


@dataclass(frozen=True)
class Spec:
    """What a cell asks of its toolchain."""

    cuda: str
    os: str
    setup: str

    @classmethod
    def of(cls, cell: Cell) -> "Spec":
        return cls(
            cell.text("cuda") or "", cell.text("os") or DEFAULT_SYSTEM, cell.text("setup") or "bare"
        )


@dataclass(frozen=True)
class Toolchain:
    system: System
    record: ToolchainRecord
    parts: dict[str, Part]

    @property
    def is_reproducible(self) -> bool:
        """Whether its identity covers all that a step can see."""
        return not self.system.is_host


class Toolchains:
    """The toolchains of one run, all from one source of toolkits."""

    def __init__(self, store: Store, recipe: Recipe, source_name: str) -> None:
        self._store = store
        self._recipe = recipe
        self._source_name = source_name
        self._toolkits: ToolkitSource = (
            HostToolkits(store.settings, recipe.components)
            if source_name == HOST
            else SlimToolkits(store, recipe.components)
        )
        self.unresolved: dict[str, UnavailableError] = {}
        self._results: dict[Hashable, Future[Any]] = {}
        self._lock = threading.Lock()

    def resolve(self, value: Value) -> list[Value]:
        """What a value of the `cuda` axis stands for. One that cannot be had stays as it is."""
        requested = value.text or ""
        try:
            if parse_version(requested):
                return [replace(value, text=self._release(requested))]
            available = self._once("available", self._toolkits.available)
            span = Range.parse(requested)
            chosen = [each for each in available if span is None or each in span]
            if not chosen:
                raise not_available(f"no CUDA version matches `{requested}`", available)
            if requested == "latest":
                return [replace(value, text=self._release(chosen[-1]))]
            return [replace(value, name=each, text=self._release(each)) for each in chosen]
        except UnavailableError as error:
            self.unresolved[requested] = error
            return [value]

    def _release(self, requested: str) -> str:
        return self._once(("release", requested), lambda: self._toolkits.resolve(requested))

    def check_resolved(self, spec: Spec) -> None:
        if spec.cuda in self.unresolved:
            raise self.unresolved[spec.cuda]

    def missing(self, spec: Spec) -> list[Missing]:
        if spec.cuda in self.unresolved:
            return []
        base = self._base(spec.os).missing() if spec.os != HOST else []
        return base + self._toolkits.missing(spec.cuda)

    def download(self, spec: Spec) -> Toolkit:
        """The part of `provide` that needs no engine, and so can go ahead of it."""
        self._store.stop.check()
        self.check_resolved(spec)
        return self._once(("toolkit", spec.cuda), lambda: self._toolkits.provide(spec.cuda))

    def provide(self, spec: Spec, engine: Engine) -> Toolchain:
        self.check_resolved(spec)
        base, base_part = self._once(("system", spec.os), lambda: self._system(spec.os, engine))
        toolkit = self.download(spec)
        system = replace(base, mounts=(Mount(toolkit.folder, CUDA_HOME, toolkit.part.digest),))
        if spec.setup == "image":
            system = self._with_loader_cache(system, engine, f"{CUDA_HOME}/lib64\n")
        nvcc, gcc = self._self_test(system, engine, spec)
        identity = digest_of(base_part.digest, toolkit.part.digest, spec.setup, gcc)[:32]
        record = ToolchainRecord(
            identity, self._source_name, spec.cuda, nvcc, f"gcc {gcc}", base_part.name, spec.setup
        )
        return Toolchain(system, record, {"os": base_part, "toolkit": toolkit.part})

    def _base(self, name: str) -> DebianBase:
        return self._once(
            ("base", name), lambda: DebianBase(self._store, name, self._recipe.packages)
        )

    def _system(self, name: str, engine: Engine) -> tuple[System, Part]:
        if name == HOST:
            system, part = host_system(installed_toolkits(self._store.settings))
            return self._with_loader_cache(_with_user(system), engine), part
        system, part = self._base(name).provide(engine)
        return _with_user(system), part

    def _with_loader_cache(self, system: System, engine: Engine, more_folders: str = "") -> System:
        config = _content(system, "/etc/ld.so.conf") + more_folders.encode()
        system = replace(system, files={**system.files, "/etc/ld.so.conf": config})

        def generate() -> str:
            with probe(self._store, engine, system, "ldconfig -X -i -C /work/cache") as answer:
                if not answer.ok:
                    raise EngineError(f"could not make the loader's cache: {answer.output}")
                return (answer.work / "cache").read_bytes().hex()

        cache = bytes.fromhex(self._memoised("loader", system, generate))
        return replace(system, files={**system.files, "/etc/ld.so.cache": cache})

    def _self_test(self, system: System, engine: Engine, spec: Spec) -> list[str]:
        """The versions of nvcc and gcc, once they have built a program."""

        def test() -> list[str]:
            with probe(self._store, engine, system, _SELF_TEST) as answer:
                if not answer.ok:
                    lines = answer.output.splitlines() or ["no output"]
                    reason = next((x for x in lines if re.search("error|fatal", x)), lines[-1])
                    message = (
                        f"CUDA {spec.cuda} on {spec.os} cannot build an empty kernel: {reason}"
                    )
                    raise UnavailableError(message)
                nvcc = re.search(r"\bV([\d.]+)", (answer.work / "nvcc").read_text())
                return [nvcc[1] if nvcc else "unknown", (answer.work / "gcc").read_text().strip()]

        return self._memoised("self-test", system, test)

    def _memoised(self, kind: str, system: System, compute: Callable[[], T]) -> T:
        if system.is_host:
            return compute()
        key = digest_of(kind, SANDBOX_VERSION, system.identity)
        answer: T | None = self._store.read_json("memos", key)
        if answer is None:
            answer = compute()
            self._store.write_json("memos", key, answer)
        return answer

    def _once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Share one outcome, a failure too, among all the cells and threads that need it."""
        future: Future[T] = Future()
        with self._lock:
            shared: Future[T] = self._results.setdefault(key, future)
        if shared is future:
            try:
                future.set_result(compute())
            except BaseException as error:
                future.set_exception(error)
        return shared.result()


def _content(system: System, path: str) -> bytes:
    original = system.root / path.lstrip("/")
    return system.files.get(path) or (original.read_bytes() if original.is_file() else b"")


def _with_user(system: System) -> System:
    """Steps run under the user's own ids, and many tools insist that those have names."""
    uid, gid = os.getuid(), os.getgid()
    users = {0: f"root:x:0:0::{HOME}:/bin/bash", 65534: "nobody:x:65534:65534::/:/bin/false"}
    groups = {0: "root:x:0:", 65534: "nogroup:x:65534:"}
    users.setdefault(uid, f"cudabox:x:{uid}:{gid}::{HOME}:/bin/bash")
    groups.setdefault(gid, f"cudabox:x:{gid}:")
    files = {"/etc/passwd": users, "/etc/group": groups}
    lines = {
        path: "".join(f"{x}\n" for x in each.values()).encode() for path, each in files.items()
    }
    return replace(system, files={**system.files, **lines})
