"""For `--on slurm`: the shared file to which a job appends pickled events, for its run to read."""

import io
import os
import pickle
import struct
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cudabox.runner.plan.tree import Node
from cudabox.runner.step.state import Outcome, State
from cudabox.toolchain.toolchains import Toolchain

_HEADER = struct.Struct("<II")  # size and checksum


@dataclass(frozen=True)
class JobBegan:
    host: str


@dataclass(frozen=True)
class StepStarted:
    node: Node  # the step in the plan's tree, and not a machine


@dataclass(frozen=True)
class StepFinished:
    node: Node
    outcome: Outcome
    entry: Any  # for the step cache, which only the run writes; None if it must not be kept


@dataclass(frozen=True)
class StepNotRun:
    node: Node
    reason: str
    lacks_gpu: bool


@dataclass(frozen=True)
class JobEnded:
    fault: str | None = None  # why steps are left undone


@dataclass(frozen=True)
class JobSignalled:
    """The job was ended by a signal, and only Slurm knows why."""


Event = JobBegan | StepStarted | StepFinished | StepNotRun | JobEnded | JobSignalled


def no_mend() -> None:
    """Replaces `State.mend`, which restores damaged sources: a job cannot read them again."""


class _Pickler(pickle.Pickler):
    """Pickles nodes and toolchains as references, since the run has the objects already."""

    positions: dict[Node, int]

    def persistent_id(self, value: object) -> int | str | None:
        if isinstance(value, Node):
            return self.positions[value]
        if isinstance(value, Toolchain):
            return "toolchain"  # like "mend" below, it names a field of the run's own `State`
        return "mend" if value is no_mend else None


class _Unpickler(pickle.Unpickler):
    nodes: Sequence[Node]
    state: State | None

    def persistent_load(self, name: int | str) -> object:
        return self.nodes[name] if isinstance(name, int) else getattr(self.state, name)


class JournalWriter:
    def __init__(self, path: Path, nodes: Iterable[Node]) -> None:
        self._path = path
        self._positions = {node: position for position, node in enumerate(nodes)}

    def write(self, *events: Event) -> None:
        """Append events. Raise FileNotFoundError once the run has given the job up."""
        pickler = _Pickler(body := io.BytesIO())
        pickler.positions = self._positions
        pickler.dump(events)
        data = body.getvalue()
        # NFS shows another host only what was written before a close.
        with open(os.open(self._path, os.O_WRONLY | os.O_APPEND), "wb") as file:
            file.write(_HEADER.pack(len(data), zlib.crc32(data)) + data)


class JournalReader:
    def __init__(self, path: Path, nodes: Iterable[Node], state: State | None) -> None:
        """`state` is any starting state of the job: all have the same toolchain and sources."""
        self.path = path
        self._nodes = list(nodes)
        self._state = state
        self._offset = 0
        path.touch()  # create it on this host, or NFS might cache its absence

    def read(self) -> list[Event]:
        """Return the new events. A record that is still incomplete is left for the next call."""
        events: list[Event] = []
        with self.path.open("rb") as file:
            file.seek(self._offset)
            while len(header := file.read(_HEADER.size)) == _HEADER.size:
                size, checksum = _HEADER.unpack(header)
                if not size or zlib.crc32(data := file.read(size)) != checksum:
                    break
                unpickler = _Unpickler(io.BytesIO(data))
                unpickler.nodes, unpickler.state = self._nodes, self._state
                events += unpickler.load()
                self._offset = file.tell()
        return events
