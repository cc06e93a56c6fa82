"""Port the fields of cudaDeviceProp, such as `clockRate`, that CUDA 13 has only as attributes.

Where it is safe, a cudaDeviceGetAttribute goes beside the call that filled the struct, with the
same device and error check. Otherwise a helper finds the device by the struct's PCI address.
"""

import posixpath
import re
from collections.abc import Iterator

from tree_sitter import Node

from cudabox.mend.patching.cpp import Use, ancestors, sources_of, unique_name
from cudabox.mend.patching.dialects import indentation
from cudabox.mend.patching.files import Splice, whole_lines
from cudabox.mend.patching.ports import Port, all_ports
from cudabox.mend.patching.quoting import quoting_macro
from cudabox.mend.patching.sites import ByHand, Rewrite, Site
from cudabox.project.files import Code

_CUDA_13 = "CUDART_VERSION >= 13000"
_SUBCLASS = r"[:,]\s*(public\s+)?(::)?cudaDeviceProp\s*[{,]"
_LOOPS = ("for_statement", "for_range_loop", "while_statement", "do_statement")
_GETTER = "cudaGetDeviceProperties"
_PLAIN_DEVICE = r"(?:\(int\) ?)?(?:[\w.\[\]]|->|(?<![-+]) ?[-+%] ?\b)+"  # such as `ids[i + 1]`
_SIDE_EFFECT = re.compile(r"\w\s*\(|\+\+|--|=")
# What may precede a call in its statement, if the call is to run unconditionally.
_UNCONDITIONAL = re.compile(r"(?!(case|default|for|while|do|switch)\b|\w+:[^:])[\w:\s=(!]*")
_GIVES_UP = re.compile(  # an `if` that leaves on failure, and has no `else`
    r"(?s)(?!.*(\belse\b|==|\(!)).*\b(return|exit|abort|throw|goto|continue)\b[^;]*;\s*\}?"
)
_HELPER = r"""/* CUDA 13 has some properties only as attributes. Ask the GPU at their address. */
static inline int NAME(struct cudaDeviceProp of, enum cudaDeviceAttr attribute) {
  char pci[32];
  int gpu, value;
  snprintf(pci, sizeof pci, "%04x:%02x:%02x.0", of.pciDomainID, of.pciBusID, of.pciDeviceID);
  if (cudaDeviceGetByPCIBusId(&gpu, pci) || cudaDeviceGetAttribute(&value, attribute, gpu))
    fprintf(stderr, "cannot read attribute %d of the GPU at %s\n", (int)attribute, pci), abort();
  return value;
}
"""


def removed_fields(site: Site) -> Iterator[Rewrite | ByHand]:
    """Port each use of the removed field that this error names."""
    port = next((e for e in all_ports() if (e.kind, e.name) == ("field", site.error.name)), None)
    if port is None or not ("DeviceProp" in site.error.scope or site.any_source_has(_SUBCLASS)):
        return
    for use in _uses_meant(site):
        source, access = use.source, use.node.parent
        owner = access.child_by_field_name("argument") if access else None
        start = owner.start_byte if owner else use.start
        if _is_written(use, source.text[start : use.end]):
            how = f"keep a variable of your own, and fill it from {port.to}"
            yield ByHand.at(use, port.name, how)
            continue
        if owner and (generic := _generic_code(site, use, source.text_of(owner))):
            how = f"its {generic} may also serve other types; for a GPU, ask for {port.to}"
            yield ByHand.at(use, port.name, how)
            continue
        label = f"port {port.name}"
        if port.to.isdigit():  # no device has that feature any more
            yield Rewrite(label, use, ((start, use.end, port.to),), _CUDA_13, note=port.note)
            continue
        properties = source.text_of(owner) if owner else "*this"
        if owner and "->" in source.text[owner.end_byte : use.start]:
            properties = f"*{properties}"
        if query := _query_beside_call(site, port, use, properties):
            splices = (start, use.end, query[0]), *query[1]
            yield Rewrite(label, use, splices, port.condition_at(site))
        else:
            name = unique_name(source, "deviceAttribute")
            splice = start, use.end, f"{name}({properties}, {port.to})"
            note = f"{name}() asks the driver on each call, and aborts if that fails"
            lacking = [e for e in ("stdio", "stdlib") if not re.search(f"<c?{e}", source.text)]
            yield Rewrite(label, use, includes=tuple(f"{each}.h" for each in lacking))
            yield Rewrite(label, use, (splice,), _CUDA_13, (), note, _HELPER.replace("NAME", name))


def _is_written(use: Use, access: str) -> bool:
    """Tell whether the code assigns to this field, or takes its address or a reference to it."""
    code, function = use.source.text, use.inside("function_definition")
    if function and _declares(use.source.text_of(function), access):
        code = use.source.text_of(function)
    field = re.sub(r"\\\[.*\\\]", r"\\[[^;=]*\\]", re.escape(access))  # with any index
    changes = rf"(?<![\w.>]){field}\s*(([-+*/%|&^]|<<|>>)?=(?!=)|\+\+|--)"
    exposes = rf"([(,=]\s*&|\+\+|--|>>|(?<!const )\b(auto|int)\s*&\s*\w+\s*=)\s*{field}\b"
    return re.search(f"{changes}|{exposes}", Code("", code).bare) is not None


def _generic_code(site: Site, use: Use, properties: str) -> str | None:
    """Return "template" or "macro" if the use is in one, and the struct may have other types."""
    root = re.findall(r"\w+", properties)[0]
    if use.source.is_in_macro(use):
        namesakes = (each for source in sources_of(site.files) for each in source.uses(use.text))
        declared = (each for each in namesakes if not each.follows(".", "->"))
        return "macro" if any(e.node.type == "field_identifier" for e in declared) else None
    for template in (e for e in ancestors(use.node) if e.type == "template_declaration"):
        code = use.source.text_of(template)
        for name in re.findall(r"\b(?:class|typename)\s+(\w+)\s*[,>=]", code):
            if re.search(rf"\b{name}\b(\s+const\b)?[\s&*]+{root}\b", code):
                return "template"
    return None


def _declares(function: str, properties: str) -> bool:
    root = re.findall(r"\w+", properties)[0]
    return re.search(rf"DeviceProp\b[^;(){{]*\b{root}\b", function) is not None


def _uses_meant(site: Site) -> list[Use]:
    """Return the uses that the error is about. In `a.clockRate = b.clockRate`, go by its caret."""
    error, uses = site.error, site.uses(site.error.name)
    if not error.scope:
        return [each for each in uses if each.node.type == "identifier"]
    shown = "".join(error.code[: max(error.caret, 0)].split())[::-1]

    def likeness(use: Use) -> int:
        before = "".join(use.source.text[: use.start][-200:].split())[::-1]
        return len(posixpath.commonprefix([shown, before]))

    uses = sorted((each for each in uses if each.node.type == "field_identifier"), key=likeness)
    return uses[-1:] if shown or len(uses) == 1 else []


def _query_beside_call(
    site: Site, port: Port, use: Use, properties: str
) -> tuple[str, list[Splice]] | None:
    """Return a variable for the attribute, and the splices that query it. None if that is unsafe.

    `properties` is the struct's expression. The struct must be filled earlier in this function, on
    every path to the use, and must not change in between.
    """
    source, function = use.source, use.inside("function_definition", "lambda_expression")
    if function is None or source.is_in_macro(use):
        return None
    body, root = source.text_of(function), re.findall(r"\w+", properties)[0]
    address = re.escape(f"&{properties}".removeprefix("&*"))
    filling = re.compile(rf"{_GETTER}\s*\(\s*{address}\s*,\s*({_PLAIN_DEVICE})\s*\)")
    calls = list(filling.finditer(source.text, function.start_byte, use.start))
    # If the struct is not local, another function may fill it.
    is_local = _declares(body, properties)
    has_alias = re.search(rf"\[&|=\s*&?{root}\s*[;,]", body)  # a lambda, reference or pointer
    if not calls or has_alias or (not is_local and source.text.count(_GETTER) > 1):
        return None
    call, enclosing = calls[-1], list(ancestors(use.node))
    first = source.span(call.start(), call.start() + 1).node
    statement = next((e for e in ancestors(first) if e.parent in enclosing), first)
    loops = [e.end_byte for e in enclosing if e.type in _LOOPS and e.start_byte > call.start()]
    if statement.type == "condition_clause" and statement.parent:  # the use is in its branches
        statement = statement.parent
    before = source.text[statement.start_byte : call.start()]
    is_in_a_block = re.search(r"compound|preproc", (statement.parent or first).type)
    if not (is_in_a_block and _UNCONDITIONAL.fullmatch(before)) or first.type == "comment":
        return None
    if quoting_macro(site, source, call.start()):  # a copy of the call would print one more label
        return None
    between = source.text[call.end() : max([use.start, *loops])]
    has_effect = _SIDE_EFFECT.search(site.hidden_in_macros(call[1]))  # in the device's expression
    if has_effect or _may_change(site, properties, f"{site.hidden_in_macros(between)};{between}"):
        return None
    name = re.sub(r"\W", "", properties) + port.name[0].upper() + port.name[1:]
    names = [name + (str(len(calls)) if calls[1:] else "")]
    for name in [port.name, *names] if body.count(_GETTER) == 1 else names:
        query = f"cudaDeviceGetAttribute(&{name}, {port.to}, {call[1]})"
        if query in body and not re.search(rf"\b{name}\s*[-+*/]?=(?!=| 0;)", body):
            return name, []  # an earlier edit has added the query
        is_used = any(e.node.type == "identifier" for e in source.uses(name, *function.byte_range))
        # No goto may skip a variable that has an initial value.
        value = "" if re.search(r"(?m)^\s*(?!default)\w+:(?!:)", body) else " = 0"
        added = _query_splice(use, statement, call, f"int {name}{value};", query)
        if added and not (is_used or site.is_named_in_a_macro(name)):
            return name, [added]
    return None


def _query_splice(
    use: Use, statement: Node, call: re.Match[str], declaration: str, query: str
) -> Splice | None:
    """Add the query after the call, with a copy of its error check, or else unchecked before it."""
    text, start = use.source.text, statement.start_byte
    before, check, is_copied = text[start : call.start()], statement, True
    if status := re.fullmatch(r"(?!const)[\w\s:]*?((\w+)\s*=\s*)", before):
        before, check = status[1], statement.next_named_sibling or statement
        tests_it = rf"(if|\w*(?i:check|assert|safe)\w*)\s*\([^(),]*\b{status[2]}\b"
        is_copied = re.match(tests_it, use.source.text_of(check)) is not None
    elif re.search(r"(?<![!=])=(?!=)", before):  # a copy would overwrite the call's status
        is_copied = False
    if check.type == "if_statement" and not _GIVES_UP.fullmatch(use.source.text_of(check)):
        is_copied = False
    line_start, line_end = whole_lines(text, start, check.end_byte)
    indent = indentation(text[line_start:])
    if is_copied and line_end <= use.start and not Code("", text[check.end_byte : line_end]).words:
        after = text[call.end() : check.end_byte].replace(_GETTER, "cudaDeviceGetAttribute")
        return line_end, line_end, f"{indent}{declaration}\n{indent}{before}{query}{after}\n"
    if line_start + len(indent) < start:
        return None
    return line_start, line_start, f"{indent}{declaration}\n{indent}{query};\n"


def _may_change(site: Site, properties: str, code: str) -> bool:
    """Tell whether this code may change the struct, or an index in its expression."""
    root, *indices = re.findall(r"\w+", properties)
    rest = re.sub(rf"\b{re.escape(properties.lstrip('*'))}\s*(\.|->|$)", "", Code("", code).bare)
    for call in re.finditer(rf"(\w+)\s*\(([\w\s]+,)*\s*{root}\s*(,[\w\s]+)*\)", rest):
        takes = rf"\b{call[1]}\s*\([^()]*"
        only_reads = site.any_source_has(rf"{takes}(const cudaDeviceProp\b|cudaDeviceProp \w)")
        if only_reads and not site.any_source_has(rf"{takes}(?<!const )cudaDeviceProp\s*[&*]"):
            rest = rest.replace(call[0], "")
    changes = [rf"\b{each}\s*(\+\+|--|[-+]?=(?!=))|(\+\+|--|&){each}\b" for each in indices]
    return bool(re.search("|".join([rf"\b{root}\b", r"GetDeviceProperties\(\w", *changes]), rest))
