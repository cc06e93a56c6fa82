"""Port sources by the tables ports.yaml and torch_ports.yaml, which list old names and new ones.

A *port* edits the source at a compiler's error (`Site`), or tells the user how to (`ByHand`).
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import yaml

from cudabox.knowledge.cuda_index import DATA
from cudabox.mend.patching.cpp import Use, arguments_of, sources_of, unique_name
from cudabox.mend.patching.files import Splice, whole_lines
from cudabox.mend.patching.guards import under
from cudabox.mend.patching.sites import ByHand, Rewrite, Site
from cudabox.mend.patching.warps import is_reached_by_whole_warps
from cudabox.model.versions import version_order

_KINDS = ("call", "name", "template", "base", "field", "header")
_LISTS = {"call": "argument_list", "template": "template_argument_list"}
_DRIVER_TYPE, _RUNTIME_TYPE = "CUmemLocation", "struct cudaMemLocation"
# For each API's location struct: the device number of the CPU, and the types for host and GPU.
_LOCATIONS = {
    _DRIVER_TYPE: ("CU_DEVICE_CPU", "CU_MEM_LOCATION_TYPE_HOST", "CU_MEM_LOCATION_TYPE_DEVICE"),
    _RUNTIME_TYPE: ("cudaCpuDeviceId", "cudaMemLocationTypeHost", "cudaMemLocationTypeDevice"),
}
_LOCATION_HELPER = """static inline {0} {1}(int device) {{
  {0} location = {{device == {2} ? {3} : {4}, device}};
  return location;
}}
"""
_OLD_ALIAS = "using NEW = OLD;\n"
_DEBUG_GUARD_AND_NOTE = "CUDART_VERSION >= 13000", "define CUB_DEBUG_SYNC for debug_synchronous"
_ABOUT_A_NAMESPACE = re.compile(r"namespace|not been declared|not a member")
_QUALIFIER = re.compile(r"(\.|->|[\w>]::)\s*\Z")
_NEEDS_TYPEDEFS = r"result_type|argument_type|\bnot[12]\s*\("
_ABOUT_ARGUMENTS = re.compile(r"argument|conver(t|sion)|no matching|overloaded")


@dataclass(frozen=True)
class Port:
    """A row of the table for one name. docs/patches.md explains the keys."""

    kind: str
    name: str
    to: str = ""
    since: str = ""  # the first CUDA with the new form, if older ones need the old one
    guard: str = ""  # a condition for `#if`, in place of the one that `since` gives
    include: str = ""
    helper: str = ""
    alias: str = ""  # the type that `to` stands for from `since` on, in place of a helper
    note: str = ""
    by_hand: str = ""
    arguments: Sequence[int] = ()
    insert: Mapping[int, str] = field(default_factory=dict)
    drop: Sequence[int] = ()
    location: int | None = None  # the argument that was a device, and is now a memory location
    whole_warp: bool = False  # the edit is safe only where all threads of a warp reach the call
    is_torchs: bool = False  # the row is from torch_ports.yaml

    def condition_at(self, site: Site) -> str:
        """Return the `#if` under which the new form goes, or nothing if it is right everywhere."""
        call = "cudaGetDeviceProperties" if self.kind == "field" else self.name
        is_cuda_api = self.kind != "header" and re.match("cu|CU|__", call)
        is_shared_with_hip = is_cuda_api and site.is_known_to_hip(call)
        if self.guard or not (self.since or is_shared_with_hip):
            return self.guard
        major, minor = version_order(self.since or f"{version_order(site.toolchain.cuda)[0]}.0")
        macro = "CUDA_VERSION" if re.match("cu[A-Z]", self.name) else "CUDART_VERSION"
        return f"{macro} >= {major * 1000 + minor * 10}"

    def at(self, site: Site) -> Iterator[Rewrite | ByHand]:
        """Port the uses that an error points at."""
        for use in self._uses(site):
            to, condition = self._successor(use), self.condition_at(site)
            is_safe = self.whole_warp and is_reached_by_whole_warps(use, site.files)
            word = self.name.rpartition(":")[2]
            is_a_type = self.alias or _OLD_ALIAS in self.helper
            # After `using a::old;`, the code goes on using the bare old name.
            loses_its_name = use.follows("using") and not (is_a_type or to.endswith(f"::{word}"))
            if loses_its_name or (self.by_hand and not is_safe):
                yield ByHand.at(use, self.name, self.by_hand or "write it in full where it is used")
                continue
            splices, helper = list(self._splices(use, to)), ""
            if self.location is not None:
                splices[:0], helper = self._with_location(use, self.location)
            elif self.kind == "base" and _is_unused_base(use, site):
                splices = list(_without_base(use))
            elif self.helper or self.alias:  # the definition has the `#if`; a macro needs its own
                helper, alias = self._definition(site), f"{word} = " if use.follows("using") else ""
                splices = [(use.start, use.end, alias + (to or use.text))]
                condition = condition if to and use.source.is_in_macro(use) else ""
            includes, label = tuple(self.include.split()), f"port {self.name}"
            yield Rewrite(label, use, tuple(splices), condition, includes, self.note, helper)

    def _definition(self, site: Site) -> str:
        """Return the helper's code. It has one name in all files, so that specializations apply."""
        code = self.helper or under(
            self.condition_at(site), f"using NEW = {self.alias};\n", _OLD_ALIAS
        )
        word = re.compile(rf"\b({self.name.rpartition(':')[2]}|{self.to})\b")
        users = [each for each in sources_of(site.files) if word.search(each.text)]
        if self.helper and self.to and len(users) > 1:
            once = re.sub(r"\B(?=[A-Z])", "_", self.to).upper() + "_DEFINED"
            code = f"#ifndef {once}\n#define {once}\n{code}#endif\n"
        return code.replace("NEW", self.to).replace("OLD", self.name)

    def _uses(self, site: Site) -> list[Use]:
        if self.kind == "header":
            line = site.whole_line
            found = re.compile(rf'[<"]{re.escape(self.name)}[>"]').search(line.text)
            return [site.source.span(*(line.start + e for e in found.span()))] if found else []
        uses = site.uses(self.name)
        if self.arguments and not self.to:  # such as `#define gpuMemAdvise cudaMemAdvise`
            uses += [use for alias in site.aliases_of(self.name) for use in site.uses(alias)]
        scope, _, word = self.name.rpartition("::")
        if scope and not uses and (not self.to or self.kind == "base"):  # after `using namespace`
            return site.uses(word)
        if not (uses or site.error.scope) and site.any_source_has(f"using namespace {scope};"):
            uses = [e for e in site.uses(word) if not e.follows(".", "->", "::")]
        uses = [each for each in uses if self.has_old_form(each)]
        # Prefer unqualified uses: beside those, `x.name` and `x::name` are the project's own.
        plain = [e for e in uses if scope or not _QUALIFIER.search(e.source.text[: e.start][-80:])]
        return plain or uses

    def has_old_form(self, use: Use) -> bool:
        if self.kind == "field":
            return use.follows(".", "->")
        if self.kind not in ("call", "template"):
            return True
        found = arguments_of(use, _LISTS[self.kind])
        return found is not None and (not self.arguments or len(found[1]) in self.arguments)

    def _successor(self, use: Use) -> str:
        found = arguments_of(use, _LISTS["template"]) if self.kind == "template" else None
        return self.to.removeprefix("::" if use.follows("::") else "").format(
            *(map(use.source.text_of, found[1]) if found else ()),
            name=self.name,
            unversioned=re.sub(r"_v\d$", "", self.name),
            unqualified=self.name.rpartition(":")[2],
        )

    def _splices(self, use: Use, to: str) -> Iterator[Splice]:
        if self.kind == "template" and (found := arguments_of(use, _LISTS["template"])):
            yield use.start, found[0].end_byte, to
        elif self.kind == "header" and not use.source.including(to, "", use):  # included already
            yield *whole_lines(use.source.text, use.start, use.end), ""
        elif to:
            yield use.start, use.end, f"<{to}>" if self.kind == "header" else to
        if self.kind == "call" and (found := arguments_of(use, _LISTS["call"])):
            spans = [each.byte_range for each in found[1]]
            for at in self.drop:
                if at:
                    yield spans[at - 1][1], spans[at][1], ""
                else:
                    yield spans[0][0], spans[1][0] if len(spans) > 1 else spans[0][1], ""
            has_nullptr = re.search(r"[(,=]\s*nullptr", use.source.text)
            null = "nullptr" if has_nullptr and not use.source.is_for_c_too else "NULL"
            for at, given in self.insert.items():
                text = null if given == "NULL" else given
                offset = spans[at - 1][1] if at else spans[0][0]
                yield offset, offset, f", {text}" if at else f"{text}, "

    def _with_location(self, use: Use, position: int) -> tuple[list[Splice], str]:
        """Turn a device number into a cudaMemLocation. Return the splice, and any helper's code."""
        source, found = use.source, arguments_of(use, _LISTS["call"])
        assert found is not None
        argument = found[1][position]
        device, helper = source.text_of(argument), ""
        struct = _RUNTIME_TYPE if self.name.startswith("cuda") else _DRIVER_TYPE
        cpu, on_host, on_gpu = _LOCATIONS[struct]
        kind = on_host if device == cpu else f"{device} == {cpu} ? {on_host} : {on_gpu}"
        cast = f"({struct})" if source.path.endswith(".c") else ""
        declaration = rf"\b(int|CUdevice) {device} *[=,;)]"
        # In a macro, a name may be a parameter, which stands for any expression.
        is_plain = device.isidentifier() and not source.is_in_macro(use)
        is_variable = is_plain and re.search(declaration, source.text)
        if (device.isdigit() or device == cpu or is_variable) and not source.is_for_c_too:
            new = f"{cast}{{{on_gpu if device.isdigit() else kind}, {device}}}"
        else:  # use a function: the argument may have side effects, or C may compile it
            name = unique_name(source, "memLocationOf" if "cuda" in struct else "driverLocationOf")
            new = f"{name}({device})"
            helper = _LOCATION_HELPER.format(struct, name, cpu, on_host, on_gpu)
        return [(*argument.byte_range, new)], helper


@cache
def all_ports() -> list[Port]:
    ports = []
    for table, is_torchs in (("ports.yaml", False), ("torch_ports.yaml", True)):
        for row in yaml.safe_load((DATA / table).read_text()):
            [kind] = (each for each in _KINDS if each in row)
            rest = {key.replace("-", "_"): value for key, value in row.items() if key != kind}
            ports += [Port(kind, name, is_torchs=is_torchs, **rest) for name in row[kind].split()]
    return ports


def listed_ports(site: Site) -> Iterator[Rewrite | ByHand]:
    """Port what the error names or, for an error about arguments, what its statement calls."""
    error = site.error
    named = {error.name, re.sub(r"_v\d$", "", error.name)}  # cuda.h renames by macros
    if "_16a" in error.message:  # `make_double4` makes the old type, and gets no warning
        named.add(f"make_{error.name}")
    elif _ABOUT_A_NAMESPACE.search(error.message):
        # A namespace has gone, and the compiler does not say what was looked for in it.
        nested = (each.name for each in all_ports() if each.name.count("::") > 1)
        named |= {each.rpartition(":")[2] for each in nested if each in site.statement.text}
    elif _ABOUT_ARGUMENTS.search(error.message):
        code = f"{error.code} {site.statement.text} {site.hidden_in_macros(site.statement.text)}"
        called = set(re.findall(r"(\w+?)(?:_v\d)?\s*\(", code))
        calls = (each.name for each in all_ports() if each.arguments)
        named = {each for each in calls if each in called | named or site.aliases_of(each)}
    for port in (each for each in all_ports() if site.uses_torch or not each.is_torchs):
        is_available = version_order(port.since or "0") <= version_order(site.toolchain.cuda)
        if is_available and port.kind != "field" and port.name.rpartition("::")[2] in named:
            yield from port.at(site)


def debug_synchronous(site: Site) -> Iterator[Rewrite]:
    """Drop the `bool` after the stream of CUB's device-wide calls, which CUDA 12 had ignored."""
    error, types = site.error, site.error.argument_types
    is_cubs = re.fullmatch(r"cub::(\w+::)*Device\w+", error.scope)
    if not (is_cubs and types and types[-1] in ("bool", "__nv_bool")):
        return
    for use in site.uses(error.name):
        found = arguments_of(use, _LISTS["call"])
        if found is None or len(found[1]) != len(types) or len(types) <= 2:
            continue
        stream, flag = map(use.source.text_of, found[1][-2:])
        is_stream = re.search("[sS]tream", types[-2]) or stream in ("0", "NULL", "nullptr")
        if is_stream and re.fullmatch(r"([\w.:!]|->)+", flag):  # it has no side effect
            splice = found[1][-2].end_byte, found[1][-1].end_byte, ""
            condition, note = ("", "") if flag == "false" else _DEBUG_GUARD_AND_NOTE
            yield Rewrite("port cub::debug_synchronous", use, (splice,), condition, note=note)


def _is_unused_base(use: Use, site: Site) -> bool:
    """Tell whether the use is a base class whose typedefs nothing in the project needs."""
    around = use.inside("base_class_clause", "template_argument_list")
    is_a_base = around is not None and around.type == "base_class_clause"
    return is_a_base and not site.any_source_has(_NEEDS_TYPEDEFS)


def _without_base(use: Use) -> Iterator[Splice]:
    if clause := use.inside("base_class_clause"):
        marks = [each for each in clause.children if each.type in (":", ",")]
        before = [each for each in marks if each.end_byte <= use.start][-1]
        if after := next((each for each in marks if each.start_byte >= use.end), None):
            yield before.end_byte, after.end_byte, ""
        else:
            yield len(use.source.text[: before.start_byte].rstrip()), clause.end_byte, ""
