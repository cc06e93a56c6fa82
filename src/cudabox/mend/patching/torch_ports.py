"""Port PyTorch extensions to newer releases, where a row of torch_ports.yaml is not enough."""

import re
from collections.abc import Iterator

from cudabox.knowledge.cuda_index import torch_index
from cudabox.mend.patching.cpp import INCLUDE, Use
from cudabox.mend.patching.files import whole_lines
from cudabox.mend.patching.sites import FFI, ByHand, Rewrite, Site
from cudabox.model.record import ToolchainRecord

_TH_HEADER = re.compile(r"TH[A-Z]*/")
_THC_STATE = re.compile(
    r"(extern\s+)?THCState\s*\*\s*\w+\s*(=\s*at::globalContext\(\)\.\w+(\(\))?\s*)?;\s*(//.*)?"
)
# Text that ends inside `AT_DISPATCH...(`. Elsewhere type() must stay: it also gives the device.
_IN_DISPATCH = re.compile(r"DISPATCH\w*\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*$")
_HOLDS_A_TYPE = re.compile(  # the `t` of `auto t = x.type();`
    r"(?:auto(?=[^;]*[.>]type\(\)\s*;)|DeprecatedTypeProperties)(?:\s+const)?[\s&]+(\w+)"
)
_FFI_ADVICE = (
    "PyTorch 1.0 removed torch.utils.ffi: rewrite the C functions on TH tensors as C++ on "
    "at::Tensor, and build them with torch.utils.cpp_extension"
)
_OLD_ATEN = re.compile(r"at::DeprecatedTypeProperties\.\w+|at::Context\.getCurrent\w+")
_OLD_ATEN_ADVICE = (
    "this is ATen as of PyTorch 0.4: make a tensor with at::zeros(sizes, options) and its kin, "
    "and take streams and handles from at::cuda"
)
# Each row has a regex for the error, the tensor's member, a regex for the old code, and the new.
_MEMBERS = (
    (r"Tensor\.data<T>\(\) is deprecated", "data", r"data(?=\s*<)", "data_ptr"),
    (r"Tensor\.type\(\) is deprecated", "type", r"type\(\)\.is_cuda", "is_cuda"),
    (r"Tensor\.type\(\) is deprecated", "type", r"type\(\)\.scalarType", "scalar_type"),
)


def installed_torch(toolchain: ToolchainRecord) -> str:
    """Return the release of PyTorch among a toolchain's tools, such as `2.16`, or nothing."""
    named = re.search(r"\b(?:py)?torch (\d+\.\d+)", toolchain.tools)
    return named[1] if named else ""


def torch_release(site: Site) -> str:
    """Return the PyTorch that the recipe names, or else the newest."""
    return installed_torch(site.toolchain) or torch_index().versions[-1]


def is_dispatched_on(use: Use) -> bool:
    """Tell whether a variable, or a call of a member, is a whole argument of a dispatch."""
    before, after = use.source.text[: use.start][-300:], use.source.text[use.end :]
    call = r"\s*\(\s*\)" if use.follows(".", "->") else ""
    return bool(_IN_DISPATCH.search(before) and re.match(rf"{call}\s*(/\*.*\*/\s*)?,", after))


def torch_ports(site: Site) -> Iterator[Rewrite | ByHand]:
    error, line = site.error, site.whole_line
    if re.search(r"DeprecatedTypeProperties.*ScalarType|to an AT_DISPATCH macro", error.message):
        function = line.inside("function_definition")
        variables = _HOLDS_A_TYPE.findall(site.source.text_of(function)) if function else []
        for name in dict.fromkeys(["type", *variables]):
            # For one dispatch inside another, the error is at the outer.
            for use in site.uses_nearby(name):
                if is_dispatched_on(use) and (name in variables or use.follows(".", "->")):
                    new = "scalar_type" if use.follows(".", "->") else f"{name}.scalarType()"
                    yield Rewrite("port Tensor::type()", use, ((use.start, use.end, new),))
    for message, member, old, new in _MEMBERS:
        if not re.search(message, error.message):
            continue
        for use in site.uses(member) or site.uses_nearby(member):  # gcc may give another line
            if found := re.compile(old).match(use.source.text, use.start):
                yield Rewrite(f"port Tensor::{member}()", use, ((*found.span(), new),))
    if error.name == FFI:
        yield ByHand.at(line, FFI, _FFI_ADVICE)
    if "has no member" in error.message and _OLD_ATEN.fullmatch(f"{error.scope}.{error.name}"):
        yield ByHand.at(line, error.name, _OLD_ATEN_ADVICE)
    if error.name == "THCState" and _THC_STATE.fullmatch(line.text):
        start, end = whole_lines(site.source.text, line.start, line.end)
        yield Rewrite("port THCState", line, ((start, end, ""),))
    if site.uses_torch and _TH_HEADER.match("".join(INCLUDE.findall(line.text))):
        yield from _without_th_headers(site)


def _without_th_headers(site: Site) -> Iterator[Rewrite]:
    """Drop all the file's removed TH and THC headers at once: a compiler stops at the first."""
    source, release = site.source, torch_release(site)
    active = source.conditions_at(site.whole_line.start)
    has_streams = re.search(r"cuda/CUDA(Context|Stream)\.h", source.text) is not None
    for found in (each for each in INCLUDE.finditer(source.text) if _TH_HEADER.match(each[1])):
        entry = torch_index().header(found[1])
        is_built = source.conditions_at(found.start()) == active
        is_own = site.files.find_include(source.path, found[1])
        if not is_built or is_own or (entry and entry.is_in(release) is not False):
            continue
        splice = (*whole_lines(source.text, *found.span()), "")
        if found[1].startswith("THC") and not has_streams:  # THC brought in CUDA's runtime too
            has_streams, splice = True, (*found.span(1), "c10/cuda/CUDAStream.h")
        yield Rewrite(f"port {found[1]}", source.span(*found.span()), (splice,))
