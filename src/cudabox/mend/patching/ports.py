"""Edits to sources: a missing include, and the ports that knowledge/data/ports.yaml lists."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import yaml

from cudabox.knowledge.cuda_index import DATA
from cudabox.mend.patching.cpp import SOURCE_FILE, Source, Use, ancestors, arguments_of
from cudabox.mend.patching.files import EditedFiles, FileEdit, Splice, spliced, with_line_end
from cudabox.model.versions import version_order

_KINDS = ("call", "name", "template", "base", "field", "header")
_COPY_OF_A_LIBRARY = re.compile(r"(^|/)(cub|thrust|cccl|libcudacxx|nvtx3?)/", re.IGNORECASE)
# Portable code calls the type by another name, such as hipDeviceProp_t.
_DECLARES_PROPERTIES = re.compile(r"\b\w*DeviceProp(?:_t)?\b(?:\s*>|[\s*&]|const\b)+(\w+)")


@dataclass(frozen=True)
class Port:
    kind: str
    name: str
    to: str = ""
    since: str = ""  # the first CUDA with the new form, if older ones need the old one
    include: str = ""
    note: str = ""
    by_hand: str = ""
    arguments: Sequence[int] = ()
    insert: Mapping[int, str] = field(default_factory=dict)
    wrap: Mapping[int, str] = field(default_factory=dict)
    drop: Sequence[int] = ()

    @property
    def condition(self) -> str:
        if not self.since:
            return ""
        major, minor = version_order(self.since)
        macro = "CUDA_VERSION" if re.match("cu[A-Z]", self.name) else "CUDART_VERSION"
        return f"{macro} >= {major * 1000 + minor * 10}"

    def successor(self, *arguments: str) -> str:
        unversioned, unqualified = re.sub(r"_v\d$", "", self.name), self.name.rpartition(":")[2]
        return self.to.format(
            *arguments, name=self.name, unversioned=unversioned, unqualified=unqualified
        )


@dataclass(frozen=True)
class ByHand:
    """A place that takes judgement to port."""

    file: str
    line: int
    name: str
    how: str


@cache
def _table() -> Any:
    return yaml.safe_load((DATA / "ports.yaml").read_text())


@cache
def all_ports() -> list[Port]:
    ports = []
    for row in _table()["ports"]:
        [kind] = (each for each in _KINDS if each in row)
        rest = {key.replace("-", "_"): value for key, value in row.items() if key != kind}
        ports += [Port(kind, name, **rest) for name in row[kind].split()]
    return ports


def ports_named_in(errors: str, code: str, cuda: str) -> frozenset[str]:
    """Return the names to port for this toolkit, given a compiler's errors and the code at them."""
    in_scope = r"""["'](cub|thrust)[\w:]*["'] has no member (?:\w+ )?["']"""
    scoped = re.sub(in_scope, r"\1::", errors)
    scoped = re.sub(
        r"'(\w+)' (?:is not a member of|in namespace) '(cub|thrust)", r"\2::\1 ", scoped
    )
    words = {*re.findall(r"(?:(?:cub|thrust)::)?\w+", scoped), *re.findall(r"[\w/]+\.\w+", scoped)}
    words |= {re.sub(r"_v\d$", "", each) for each in words}  # cuda.h renames by macros
    # An error about a call's arguments need not name the function.
    called = set(re.findall(r"(\w+?)(?:_v\d)?['\"]?\s*\(", f"{errors}\n{code}"))
    return frozenset(
        each.name
        for each in all_ports()
        if each.name in words or (each.kind == "call" and each.since and each.name in called)
        if version_order(each.since or "0") <= version_order(cuda)
        if each.kind != "field" or "cudaDeviceProp" in errors
    )


def _sources_with(files: EditedFiles, names: Collection[str]) -> Iterator[tuple[str, Source]]:
    words = [each.rpartition(":")[2] for each in names]
    for path in files.paths:
        if SOURCE_FILE.search(path) and not _COPY_OF_A_LIBRARY.search(path):
            text = files.text(path)
            if any(word in text for word in words):
                yield path, Source(text)


def by_hand(files: EditedFiles, names: Collection[str]) -> list[ByHand]:
    """Those that are ported in the same way come along, as the calls that bind a texture do."""
    ways = {each.by_hand for each in all_ports() if each.name in names} - {""}
    ports = [each for each in all_ports() if each.by_hand in ways]
    found = {
        ByHand(path, source.line_of(use), port.name, port.by_hand)
        for path, source in _sources_with(files, [each.name for each in ports])
        for port in ports
        for use in source.uses(port.name)
        if _is_meant(port, use)
    }
    return sorted(found, key=lambda each: (each.file, each.line, each.name))


def _is_meant(port: Port, use: Use) -> bool:
    if port.kind in ("name", "field", "header"):
        return True
    found = arguments_of(use, "argument_list" if port.kind == "call" else "template_argument_list")
    return found is not None and (not port.arguments or len(found[1]) in port.arguments)


def port_edit(names: Collection[str]) -> FileEdit | None:
    """Port these names in all the project's sources, since a build stops at the first few."""
    ports = [each for each in all_ports() if each.name in names and not each.by_hand]
    if not ports:
        return None
    label = f"port {', '.join(dict.fromkeys(each.name for each in ports))}"
    notes = tuple(dict.fromkeys(each.note for each in ports if each.note))
    return FileEdit(label, partial(_ported, ports), notes, is_needed=True)


def include_edit(path: str, header: str) -> FileEdit:
    def texts(files: EditedFiles) -> dict[str, str]:
        source = Source(files.text(path))
        return {path: spliced(source.text, _includes(source, [(header, "")]))}

    return FileEdit(f"include <{header}> in {path}", texts, is_needed=True)


def _includes(source: Source, wanted: Collection[tuple[str, str]]) -> list[Splice]:
    """Each header comes with the condition under which it is wanted."""
    under: dict[str, str] = {}
    for header, condition in sorted(wanted):
        if not re.search(rf'(?m)^#\s*include\s*[<"]{re.escape(header)}[>"]', source.text):
            under[condition] = f"{under.get(condition, '')}#include <{header}>\n"
    lines = [
        f"#if {condition}\n{includes}#endif\n" if condition else includes
        for condition, includes in sorted(under.items())
    ]
    return [source.including("".join(lines))] if lines else []


def _ported(ports: Sequence[Port], files: EditedFiles) -> dict[str, str]:
    declaring = _sources_with(
        files, ["DeviceProp"] if any(p.kind == "field" for p in ports) else []
    )
    properties = {name for _, each in declaring for name in _DECLARES_PROPERTIES.findall(each.text)}
    return {
        path: _Porter(source, properties).ported(ports)
        for path, source in _sources_with(files, [each.name for each in ports])
    }


class _Porter:
    """Ports one file."""

    def __init__(self, source: Source, properties: Collection[str]) -> None:
        """`properties` are the project's variables and functions of the type cudaDeviceProp."""
        self._source = source
        own = re.findall(r"(\w+)\s*=[^;]*DeviceProperties\w*\s*\(\s*\w*\s*\)", source.text)
        self._properties = {*properties, *own, *re.findall(r"\w*DeviceProperties\b", source.text)}
        self._helpers: dict[str, Use] = {}  # each with its first use

    def ported(self, ports: Sequence[Port]) -> str:
        source, plain = self._source, list[Splice]()
        guarded: list[tuple[int, int, str, list[Splice]]] = []
        includes: set[tuple[str, str]] = set()
        for port in ports:
            for use in self._uses(port):
                if not (splices := list(getattr(self, f"_{port.kind}")(port, use))):
                    continue
                includes |= {(port.include, port.condition)} if port.include else set()
                if port.condition:
                    start, end = source.lines_around(use, max(each[1] for each in splices))
                    guarded.append((start, end, port.condition, splices))
                else:
                    plain += splices
        helpers = [source.before_definition(use, _helper(n)) for n, use in self._helpers.items()]
        both_ways = list(self._in_both_forms(guarded, plain))
        rest = [s for s in plain if not any(start <= s[0] < end for start, end, _ in both_ways)]
        return spliced(source.text, [*_includes(source, includes), *helpers, *both_ways, *rest])

    def _uses(self, port: Port) -> Iterator[Use]:
        if port.kind != "header":
            yield from (each for each in self._source.uses(port.name) if _is_meant(port, each))
            return
        directive = rf'(?m)^[ \t]*#[ \t]*(include)[ \t]*([<"]{re.escape(port.name)}[>"])'
        for match in re.finditer(directive, self._source.text):
            yield Use(*match.span(2), self._source.node_at(match.start(1)))

    def _in_both_forms(
        self, guarded: list[tuple[int, int, str, list[Splice]]], plain: Sequence[Splice]
    ) -> Iterator[Splice]:
        """Write lines in their new form and their old one. Lines that touch share one `#if`."""
        text, merged = self._source.text, guarded[:0]
        for start, end, condition, splices in sorted(guarded, key=lambda each: each[:3]):
            if merged and (start < merged[-1][1] or (start, condition) == merged[-1][1:3]):
                first, last, condition, earlier = merged.pop()
                start, end, splices = first, max(last, end), [*earlier, *splices]
            merged.append((start, end, condition, splices))
        for start, end, condition, splices in merged:
            inside = [each for each in plain if start <= each[0] < end]
            new, old = (
                with_line_end(spliced(text, s, start, end)) for s in (inside + splices, inside)
            )
            yield start, end, f"#if {condition}\n{new}#else\n{old}#endif\n"

    def _name(self, port: Port, use: Use) -> Iterator[Splice]:
        yield use.start, use.end, port.successor()

    def _header(self, port: Port, use: Use) -> Iterator[Splice]:
        yield use.start, use.end, f"<{port.successor()}>"

    def _call(self, port: Port, use: Use) -> Iterator[Splice]:
        found = arguments_of(use, "argument_list")
        assert found is not None
        arguments = found[1]
        if port.to:
            yield use.start, use.end, port.successor()
        for at, helper in port.wrap.items():
            self._need(helper, use)
            yield arguments[at].start_byte, arguments[at].start_byte, f"{helper}("
            yield arguments[at].end_byte, arguments[at].end_byte, ")"
        for at in port.drop:
            yield arguments[at - 1].end_byte, arguments[at].end_byte, ""
        for at, text in port.insert.items():
            if at:
                yield arguments[at - 1].end_byte, arguments[at - 1].end_byte, f", {text}"
            else:
                yield arguments[0].start_byte, arguments[0].start_byte, f"{text}, "

    def _template(self, port: Port, use: Use) -> Iterator[Splice]:
        found = arguments_of(use, "template_argument_list")
        assert found is not None
        with suppress(IndexError):  # fewer arguments than the successor needs
            yield use.start, found[0].end_byte, port.successor(*map(self._source.text_of, found[1]))

    def _base(self, port: Port, use: Use) -> Iterator[Splice]:
        clause = next((n for n in ancestors(use.node) if n.type == "base_class_clause"), None)
        if clause is None:
            return
        text = self._source.text
        marks = [each for each in clause.children if each.type in (":", ",")]
        before = [each for each in marks if each.end_byte <= use.start][-1]
        if after := next((each for each in marks if each.start_byte >= use.end), None):
            yield before.end_byte, after.end_byte, ""
        else:
            yield len(text[: before.start_byte].rstrip()), clause.end_byte, ""

    def _field(self, port: Port, use: Use) -> Iterator[Splice]:
        access, source = use.node.parent, self._source
        owner = access.child_by_field_name("argument") if access else None
        if access is None or access.type != "field_expression" or owner is None:
            return
        written = source.text_of(owner)
        is_assigned = re.match(r"\s*[-+*/|&]?=(?!=)", source.text[use.end : use.end + 20])
        if is_assigned or set(re.findall(r"\w+", written)).isdisjoint(self._properties):
            return
        address = written if "->" in source.text[owner.end_byte : use.start] else f"&{written}"
        self._need("deviceAttribute", use)
        if not (device := self._device_of(address, use)):
            self._need("deviceWithProperties", use)
            device = f"deviceWithProperties({address})"
        yield access.start_byte, use.end, f"deviceAttribute({port.to}, {device})"

    def _device_of(self, address: str, use: Use) -> str | None:
        """Return the device whose properties these are, if a block around the use says so."""
        source, blocks = (
            self._source,
            [n for n in ancestors(use.node) if n.type == "compound_statement"],
        )
        for call in reversed(list(source.uses("cudaGetDeviceProperties"))):
            found = arguments_of(call, "argument_list")
            own_block = next(
                (n for n in ancestors(call.node) if n.type == "compound_statement"), None
            )
            if found and len(found[1]) == 2 and call.end < use.start and own_block in blocks:
                target, device = map(source.text_of, found[1])
                changes = (
                    rf"\b{re.escape(device)}\s*(\+\+|--|[-+]?=(?!=))|(\+\+|--"
                    rf"|&){re.escape(device)}\b"
                )
                is_same = not re.search(changes, source.text[call.end : use.start])
                if target.replace(" ", "") == address.replace(" ", ""):
                    return device if re.fullmatch(r"\w+", device) and is_same else None
        return None

    def _need(self, helper: str, use: Use) -> None:
        is_first = helper not in self._helpers or use.start < self._helpers[helper].start
        if is_first and f"{helper}(" not in self._source.text:
            self._helpers[helper] = use


def _helper(name: str) -> str:
    """A header and a source that includes it may both get the helper."""
    mark = f"HAVE_{re.sub('(?=[A-Z])', '_', name).upper()}"
    return f"#ifndef {mark}\n#define {mark}\n{_table()['helpers'][name]}#endif\n"
