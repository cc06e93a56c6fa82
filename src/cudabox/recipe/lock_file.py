"""Read and write the file of `cudabox lock`: YAML with a package on each line, for clear diffs."""

import os
import re
import uuid
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from cudabox.model.errors import CudaboxError, UsageError
from cudabox.model.lock import LOCK_FORMAT, Lock
from cudabox.recipe.syntax import FAST_LOADER, check_nesting

_HEADER = "# Written by `cudabox lock`. Commit it with the recipe.\n"
_REMEDY = "restore it, or write a new one with `cudabox lock --update`"
# The word "cudabox" would not do, since another program's lock may name it as a dependency.
_OUR_MARKERS = re.compile(rb"Written by `cudabox lock`|^toolchains:", re.MULTILINE)
_MAX_BYTES = 16 << 20


def _read_if_ours(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UsageError(f"cannot read the lock ({error.strerror})", where=str(path)) from None
    without_nulls = content.replace(b"\0", b"")  # an editor may have saved it as UTF-16
    is_truncated_header = _HEADER.encode().startswith(content.strip())
    if not (is_truncated_header or _OUR_MARKERS.search(without_nulls)):
        hint = "rename the recipe, since its lock takes this name"
        raise UsageError("this file is not a lock of cudabox", hint=hint, where=str(path))
    return content


def read_lock(path: Path) -> Lock | None:
    content = _read_if_ours(path)
    if content is None:
        return None
    if len(content) > _MAX_BYTES:
        raise UsageError("the lock is over 16 MB", hint=_REMEDY, where=str(path))
    from pydantic import TypeAdapter, ValidationError

    try:
        # cudabox writes no aliases, and a few of them could expand to gigabytes.
        check_nesting(path, content, aliases=False, hint=_REMEDY)
        fields = yaml.load(content, FAST_LOADER)
        if int(fields["format"]) > LOCK_FORMAT:
            message = f"this lock has format {fields['format']}"
            raise UsageError(message, hint="upgrade cudabox", where=str(path))
        return TypeAdapter(Lock).validate_python(fields)
    except yaml.MarkedYAMLError as error:
        where = f"{path}:{error.problem_mark.line + 1}" if error.problem_mark else str(path)
        raise UsageError(f"not YAML ({error.problem})", hint=_REMEDY, where=where) from None
    except ValidationError as failure:
        first = failure.errors()[0]
        place = "/".join(map(str, first["loc"])) or "the lock"
        message = f"{place} is damaged ({first['msg'].removeprefix('Value error, ')})"
        raise UsageError(message, hint=_REMEDY, where=str(path)) from None
    except (yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError):
        raise UsageError("the lock is damaged", hint=_REMEDY, where=str(path)) from None


def write_lock(path: Path, lock: Lock) -> None:
    _read_if_ours(path)  # raises, so that another program's file is not overwritten
    fields = {name: each for name, each in asdict(lock).items() if each}
    text = yaml.dump(fields, Dumper=_Dumper, sort_keys=False, width=10_000, allow_unicode=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        temporary.write_text(_HEADER + text, "utf-8")
        os.replace(temporary, path)
    except OSError as error:
        with suppress(OSError):
            temporary.unlink()
        raise CudaboxError(f"cannot write the lock ({error.strerror})", where=str(path)) from None


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def mapping(self, fields: dict[str, Any]) -> yaml.Node:
        is_package = "sha256" in fields
        present = {name: value for name, value in fields.items() if value is not None}
        return self.represent_mapping("tag:yaml.org,2002:map", present, flow_style=is_package)

    def sequence(self, items: tuple[Any, ...]) -> yaml.Node:
        is_one_line = all(isinstance(each, str) and " " not in each for each in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_one_line)


_Dumper.add_representer(dict, _Dumper.mapping)
_Dumper.add_representer(tuple, _Dumper.sequence)
