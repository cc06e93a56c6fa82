"""Port removed or changed names by looking them up in the index of CUDA's and PyTorch's headers.

A *port* edits the source at a compiler's error, or else tells the user how to do so (`ByHand`).
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from cudabox.knowledge.cuda_index import DATA, Entry, cuda_index, index_with, look_up
from cudabox.mend.patching.cpp import Use, arguments_of, unique_name
from cudabox.mend.patching.files import whole_lines
from cudabox.mend.patching.ports import Port
from cudabox.mend.patching.sites import ByHand, Rewrite, Site, is_unlinkable
from cudabox.mend.patching.torch_ports import torch_release
from cudabox.model.versions import version_order

# CUDA's reference says of parameters of these types that NULL gives the old behaviour.
_OPTIONAL_PARAMETER = re.compile(r"\w+(EdgeData|ctxCreateParams|QueryResult)\*+")
_UNKNOWN = re.compile(r"undefined|declar|no (member|type|template)|not (a member|name)|qualified")
# Code that cannot fall through into the next `case`: a switch's start, or an unconditional jump.
_DEAD_END = r"\)\s*\{|[:;{}]\s*(break|return|continue|goto|throw)\b[^;]*;"


def derived_ports(site: Site) -> Iterator[Rewrite | ByHand]:
    error = site.error
    if entry := index_with(error.name).header(error.name):
        if _exists(site, entry) is False and entry.is_removed:
            yield from _removed_header(site, entry)
    elif re.search(r"too (few|many) arguments|incompatible", error.message):
        for function in dict.fromkeys(re.findall(r"(\w+)\s*\(", site.statement.text)):
            yield from _changed_parameters(site, function)
    elif trait := re.match(r"'?(\w+)'? is not a (class )?template", error.message):
        yield from _trait_as_variable(site, trait[1])
    elif error.name == "get" and re.match(r"(thrust|cuda::std)::[\w:]*tuple", error.scope):
        yield from _get_as_function(site)
    elif _UNKNOWN.search(error.message):
        # For an unknown template nvcc may name nothing, so read the name at its caret.
        pointed = None if error.name else re.match(r"([\w:]+)::(\w+)", error.code[error.caret :])
        scope, word = pointed.groups() if pointed else (error.scope, error.name)
        used = re.findall(r"using namespace (thrust|cub|at|torch);", site.source.text)
        found = [look_up(word, each) for each in ([scope] if scope else ["", *used])]
        name, entry = next((each for each in found if each[1]), found[0])
        if entry and (_exists(site, entry) is False or is_unlinkable(name, site.toolchain)):
            yield from _removed_name(site, word, name, entry)
        elif entry and entry.component in ("cccl", "torch") and "/detail/" not in entry.place:
            header = index_with(name).header(entry.place)
            is_everywhere = header and set(entry.has) <= set(header.has)
            condition = "" if is_everywhere else f"__has_include(<{entry.place}>)"
            label = f"include <{entry.place}> in {site.source.path}"
            yield Rewrite(label, site.whole_line, (), condition, (entry.place,))


def _exists(site: Site, entry: Entry) -> bool | None:
    return entry.is_in(torch_release(site) if entry.product == "PyTorch" else site.toolchain.cuda)


def _removed_name(site: Site, word: str, name: str, entry: Entry) -> Iterator[Rewrite | ByHand]:
    index = index_with(name)
    condition = entry.gone_by and index.condition(entry, entry.gone_by)
    new, needs_guard = index.successor(name)
    how = f"{name} {entry.history}: port this, or {entry.remedy}"
    if not site.uses(word):  # a macro has pasted the name together, as in `PFN_##name`
        if new and condition and name.startswith("PFN_"):
            helper = f"typedef {new} {name};\n"
            yield Rewrite(f"port {name}", site.whole_line, (), condition, helper=helper)
        else:
            yield ByHand.at(site.whole_line, name, how)
    elif new and (condition or not needs_guard):
        guard = condition if condition and needs_guard else ""
        yield from Port("name", name, new, guard=guard).at(site)
        return
    for use in site.uses(word):
        if condition and (case := _case_of(use)):
            start, end = case
            if comment := re.compile(r"[ \t]*(//.*|/\*.*\*/$)", re.M).match(use.source.text, end):
                end = comment.end()
            yield Rewrite(f"port {name}", use, ((start, end, ""),), condition)
        elif (with_context := index.name(f"{name}_Ctx")) and _exists(site, with_context):
            yield _with_npp_context(site, use)
        else:
            yield ByHand.at(use, name, how)


def _case_of(use: Use) -> tuple[int, int] | None:
    """Return the span of the `case` for an enumerator, with the code that only it leads to."""
    source, line = use.source, use.source.line(use.line)
    if "\\\n" in source.text[slice(*whole_lines(source.text, use.start, use.end))]:
        return None  # no #if can stand in a macro
    above = re.sub(r"//.*|/\*.*?\*/", "", source.text[: use.start]).rstrip()
    if call := re.fullmatch(rf"(\w+)\(\s*{use.text}\b[^()]*\);?", line.text):
        makes_a_case = rf"#\s*define\s+{call[1]}\(.*?\)[\s\\]*case\b(.*\\\n)*.*\b(return|break)\b"
        is_apart = re.search(rf"({_DEAD_END}|\b{call[1]}\([^()]*\);?)\s*{call[1]}\($", above)
        return (line.start, line.end) if is_apart and re.search(makes_a_case, source.text) else None
    case = use.node.parent
    if case is None or case.type != "case_statement":
        return None
    is_apart = re.search(rf"({_DEAD_END})\s*case$", above)
    # If other code falls through into the case, only its label may go, up to the colon.
    return case.start_byte, case.end_byte if is_apart else case.children[2].end_byte


def _with_npp_context(site: Site, use: Use) -> Rewrite | ByHand:
    """Call the `_Ctx` form of an NPP function, which is the only form that CUDA 13 has."""
    found = arguments_of(use, "argument_list")
    if not (found and found[1]) or site.any_source_has("nppSetStream"):
        how = f"call {use.text}_Ctx, with an NppStreamContext for the stream that it should run in"
        return ByHand.at(use, use.text, how)
    end, context = found[1][-1].end_byte, unique_name(use.source, "defaultNppContext")
    splices = ((use.end, use.end, "_Ctx"), (end, end, f", {context}()"))
    helper = (DATA / "npp_context.h").read_text().replace("defaultNppContext", context)
    # Older toolkits keep the old call, since code outside the project may set its stream there.
    return Rewrite(f"port {use.text}", use, splices, "CUDART_VERSION >= 13000", helper=helper)


def _changed_parameters(site: Site, function: str) -> Iterator[Rewrite | ByHand]:
    index, cuda = cuda_index(), version_order(site.toolchain.cuda)
    changes = [each for each in index.changes(function) if version_order(each[0]) <= cuda]
    if len(changes) < 2 or not (entry := index.name(function)):
        return
    (_, before), (version, after) = changes[-2:]
    old, new = before.split(", "), after.split(", ")
    how = f"it took ({before}), and from CUDA {version} on takes ({after})"
    port = Port("call", function, arguments=[len(old)], by_hand=how)
    for at, added in enumerate(new):
        is_only_change = new[:at] + new[at + 1 :] == old and _OPTIONAL_PARAMETER.fullmatch(added)
        if is_only_change and (guard := index.condition(entry, version)):
            port = replace(port, insert={at: "NULL"}, guard=guard, by_hand="")
    yield from port.at(site)


def _removed_header(site: Site, entry: Entry) -> Iterator[Rewrite | ByHand]:
    index, path, line = index_with(entry.place), entry.place, site.whole_line
    if moved := index.moved(path):
        yield from Port("header", path, moved, guard=f"__has_include(<{moved}>)").at(site)
        return
    # Once the include is dropped, the compiler reports missing names, except those in an `#if`.
    tested = re.findall(r"\w+", " ".join(re.findall(r"#\s*(?:el)?if.*", site.source.text)))
    if any(each and each.place == path for each in map(index.name, tested)):
        yield ByHand.at(line, path, f"it {entry.history}, and an #if tests one of its macros")
    else:
        guarded = f"#if __has_include(<{path}>)\n{line.text}\n#endif"
        yield Rewrite(f"port {path}", line, ((line.start, line.end, guarded),))


def _get_as_function(site: Site) -> Iterator[Rewrite]:
    """Write `t.get<0>()`, which Thrust has removed, as `thrust::get<0>(t)`."""
    for use in site.uses("get"):
        access = use.inside("field_expression")
        owner = access.child_by_field_name("argument") if access else None
        call = re.compile(r"get(<\w+>)\(\)").match(use.source.text, use.start)
        if owner and call and owner.end_byte < use.start:
            star = "*" if "->" in use.source.text[owner.end_byte : use.start] else ""
            new = f"thrust::get{call[1]}({star}{use.source.text_of(owner)})"
            yield Rewrite("port tuple::get", use, ((owner.start_byte, call.end(), new),))


def _trait_as_variable(site: Site, word: str) -> Iterator[Rewrite]:
    """Port the specialization of a Thrust trait that has become a variable template, `NAME_v`."""
    index, name, line = cuda_index(), f"thrust::detail::{word}", site.whole_line
    old, new = index.name(name), index.name(f"{name}_v")
    form = rf"struct\s+{word}(<[^;{{]*>)\s*:[\w\s:]*(true|false)_type\s*\{{\s*\}};"
    found = re.compile(form).search(site.source.text, line.start)
    if old and old.gone_by and new and _exists(site, new) and found and found.start() < line.end:
        splice = (*found.span(), f"inline constexpr bool {word}_v{found[1]} = {found[2]};")
        yield Rewrite(f"port {name}", line, (splice,), index.condition(old, old.gone_by) or "")
