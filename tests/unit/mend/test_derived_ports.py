"""The ports that come from the index, and those of PyTorch's extensions."""

import pytest
from porting import ported

from cudabox.knowledge.cuda_index import look_up, torch_index
from cudabox.mend.patching.ports import all_ports

MAKES_A_CASE = "#define NAME(e) case e: return 1\n"
TORCH = "torch 2.16.0"
NO_CONVERSION = (
    'no suitable conversion function from "const at::DeprecatedTypeProperties" to '
    '"c10::ScalarType" exists'
)


def undefined(name):
    return f'identifier "{name}" is undefined'


def after(text, *errors, others=None, **toolchain):
    """Port a.cu for errors that are each a piece of its line and a message."""
    lines = text.split("\n")
    log = "".join(
        f"a.cu({next(n for n, e in enumerate(lines, 1) if piece in e)}): error: {message}\n"
        for piece, message in errors
    )
    texts, by_hand = ported({"a.cu": text} | (others or {}), log, **toolchain)
    return texts["a.cu"], [each.name for each in by_hand]


def switch(cases):
    return f"int f(cufftResult r, int x) {{\n  switch (r) {{\n{cases}  }}\n  return 0;\n}}\n"


@pytest.mark.parametrize(
    ("above", "guarded", "below"),
    [
        ("  case A: return 1;\n", "  case CUFFT_PARSE_ERROR:\n    return 2;\n", "  case B: ;\n"),
        ("", "  case CUFFT_PARSE_ERROR: // old\n", "  case B: return 3;\n"),
        # Other cases run on into these statements, so only the label goes.
        ("  case A:\n", "  case CUFFT_PARSE_ERROR:\n", "    return 2;\n"),
        ("  case A: if (x) return 1;\n", "  case CUFFT_PARSE_ERROR:\n", "    return 2;\n"),
        ("  case A: x++; // return 1;\n", "  case CUFFT_PARSE_ERROR:\n", "    return 2;\n"),
        (f"{MAKES_A_CASE}  NAME(A);\n", "  NAME(CUFFT_PARSE_ERROR);\n", ""),
    ],
)
def test_a_removed_enumerators_case_stays_for_the_toolkits_that_have_it(above, guarded, below):
    name = "CUFFT_PARSE_ERROR"
    text, _ = after(switch(above + guarded + below), (name, undefined(name)))
    assert text == switch(f"{above}#if CUFFT_VERSION < 12000\n{guarded}#endif\n{below}")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("CUFFT_PARSE_ERROR", "int f(int r) { return r == CUFFT_PARSE_ERROR; }\n"),
        ("CUFFT_PARSE_ERROR", "void f() {\n  LOG(CUFFT_PARSE_ERROR);\n}\n"),
        ("CUFFT_PARSE_ERROR", "#define CASES \\\n  case CUFFT_PARSE_ERROR: return 1;\n"),
        ("CUFFT_PARSE_ERROR", MAKES_A_CASE + switch("  case A:\n  NAME(CUFFT_PARSE_ERROR);\n")),
        ("PFN_cuCtxCreate", "PFN_cuCtxCreate create;\n"),
        ("CUSPARSE_CSR2CSC_ALG2", "int algorithm = CUSPARSE_CSR2CSC_ALG2;\n"),
    ],
)
def test_a_removed_name_with_no_safe_port_is_left_to_a_person(name, text):
    assert after(text, (name, undefined(name))) == (text, [name])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("CUSPARSE_CSRMV_ALG1", "CUSPARSE_SPMV_CSR_ALG1"),
        ("PFN_cuTensorMapEncodeTiled", "PFN_cuTensorMapEncodeTiled_v12000"),
    ],
)
def test_a_name_that_always_stood_for_another_is_replaced_with_no_guard(old, new):
    assert after(f"auto a = sizeof({old});\n", (old, undefined(old)))[0] == (
        f"auto a = sizeof({new});\n"
    )


def test_a_renamed_typedef_keeps_its_old_name_on_older_toolkits():
    old, new = "CUdevSmResourceSplit_flags", "CUdevSmResourceSplitByCount_flags"
    assert after(f"{old} a;\n", (old, undefined(old)))[0] == (
        f"#if CUDA_VERSION >= 13010\n{new} a;\n#else\n{old} a;\n#endif\n"
    )


def test_an_added_optional_parameter_gets_null():
    call = "cudaGetDriverEntryPoint(name, &address, 0"
    text, _ = after(f"void f() {{\n  {call});\n}}\n", (call, "too few arguments in function call"))
    assert f"#if CUDART_VERSION >= 12000\n  {call}, NULL);\n#else\n  {call});\n#endif\n" in text


def test_npp_gets_the_default_stream_unless_the_project_sets_another():
    name = "nppiResizeSqrPixel_8u_C1R"
    source = f"void f() {{\n  {name}(0, image, step, size);\n}}\n"
    text, _ = after(source, (name, undefined(name)))
    assert f"{name}_Ctx(0, image, step, size, defaultNppContext());\n#else\n  {name}(" in text
    assert text.count("NppStreamContext defaultNppContext(void)") == 1
    others = {"b.c": "void g() { nppSetStream(stream); }"}
    assert after(source, (name, undefined(name)), others=others) == (source, [name])


@pytest.mark.parametrize(
    ("name", "cuda"), [("nppsAdd_32f", "13.2"), ("nppiMeanGetBufferHostSize_8u_C1R", "13.0")]
)
def test_a_removed_function_that_only_the_linker_misses_is_ported_in_the_file_it_names(name, cuda):
    code = f"void f() {{ {name}(a, b); }}\n"
    log = f"one.c:(.text+0x1d): undefined reference to `{name}'\n"
    texts, _ = ported({"one.c": code, "two.c": code}, log, cuda)
    assert (f"{name}_Ctx(a, b, default" in texts["one.c"], texts["two.c"]) == (True, code)
    assert ported({"one.c": code}, log, "12.9") == ({"one.c": code}, [])


def absent(header):
    return header, f'cannot open source file "{header}"'


def test_a_removed_header_is_included_where_it_exists_unless_its_macros_are_tested():
    header = "cub/util_compiler.cuh"
    include = f"#include <{header}>\n"
    assert after(include, absent(header))[0] == f"#if __has_include(<{header}>)\n{include}#endif\n"
    tested = f"{include}#if CUB_HOST_COMPILER == 1\n#endif\n"
    assert after(tested, absent(header)) == (tested, [header])
    assert after(include, absent(header), cuda="12.9") == (include, [])


def test_a_moved_header_is_taken_from_either_place():
    old, new = "ATen/CUDAGeneratorImpl.h", "ATen/cuda/CUDAGeneratorImpl.h"
    assert after(f"#include <{old}>\n", absent(old), tools=TORCH)[0] == (
        f"#if __has_include(<{new}>)\n#include <{new}>\n#else\n#include <{old}>\n#endif\n"
    )


@pytest.mark.parametrize(
    ("scope", "name", "header"),
    [("thrust", "get", "thrust/tuple.h"), ("at::cuda", "CUDAGuard", "c10/cuda/CUDAGuard.h")],
)
def test_a_header_that_no_longer_comes_with_another_is_included(scope, name, header):
    code = f"int a = {scope}::{name}(b);\n"
    error = (name, f'namespace "{scope}" has no member "{name}"')
    assert after(f"#include <a.h>\n{code}", error)[0] == (
        f"#include <a.h>\n#include <{header}>\n{code}"
    )


def test_a_trait_that_became_a_variable_is_specialized_as_one():
    old = "struct is_proxy_reference<P<T>> : public true_type\n{\n};\n"
    error = ("struct", "is_proxy_reference is not a template")
    assert after(f"template <class T>\n{old}", error)[0] == (
        "template <class T>\n#if THRUST_VERSION >= 300100\n"
        f"inline constexpr bool is_proxy_reference_v<P<T>> = true;\n#else\n{old}#endif\n"
    )


@pytest.mark.parametrize(
    "dispatch",
    [
        'AT_DISPATCH_FLOATING_TYPES(x.TYPE(), "f", [&] { y = at::empty({1}, x.type(), z); });',
        'AT_DISPATCH_ALL_TYPES_AND(\n    kHalf, xs.at(0)->TYPE(), "f", ([&] {\n  g(); }));',
    ],
)
def test_only_the_type_that_a_dispatch_takes_becomes_a_scalar_type(dispatch):
    text = f"void f() {{\n  {dispatch}\n}}\n"
    ported_text, _ = after(text.replace("TYPE()", "type()"), ("AT_DISPATCH", NO_CONVERSION))
    assert ported_text == text.replace("TYPE()", "scalar_type()")


@pytest.mark.parametrize(
    ("declaration", "argument"),
    [
        ("const auto& type = x.type();", "type.scalarType()"),
        ("const at::DeprecatedTypeProperties &type = g();", "type.scalarType()"),
        ("auto type = x.scalar_type();", "type"),
    ],
)
def test_a_dispatch_on_a_variable_asks_it_for_its_scalar_type(declaration, argument):
    text = f'void f() {{\n  {declaration}\n  AT_DISPATCH(ARG, "f", [&] {{ g(type, 1); }});\n}}\n'
    ported_text, _ = after(text.replace("ARG", "type"), ("AT_DISPATCH", NO_CONVERSION))
    assert ported_text == text.replace("ARG", argument)


@pytest.mark.parametrize(
    ("old", "message", "new"),
    [
        ('AT_CHECK(a, "b", c)', undefined("AT_CHECK"), 'TORCH_CHECK(a, "b", c)'),
        ("THAssert(a)", undefined("THAssert"), "TORCH_INTERNAL_ASSERT(a)"),
        ('THError("b")', undefined("THError"), 'TORCH_CHECK(false, "b")'),
        ('THArgCheck(a, 2, "b")', undefined("THArgCheck"), 'TORCH_CHECK(a, "b")'),
        ('THArgCheck(a, 2, "%d", b)', undefined("THArgCheck"), 'THArgCheck(a, 2, "%d", b)'),
        ("THCudaCheck(g())", undefined("THCudaCheck"), "C10_CUDA_CHECK(g())"),
        (
            "g(THCState_getCurrentStream(state))",
            undefined("THCState_getCurrentStream"),
            "g(at::cuda::getCurrentCUDAStream())",
        ),
        (
            "p = THCudaMalloc(state, n)",
            undefined("THCudaMalloc"),
            "p = c10::cuda::CUDACachingAllocator::raw_alloc(n)",
        ),
        ("torch::linalg::inv(a)", "'torch::linalg' has not been declared", "torch::linalg_inv(a)"),
        ("x.data<T>(v.data())", "Tensor.data<T>() is deprecated", "x.data_ptr<T>(v.data())"),
        ("x.type().is_cuda()", "Tensor.type() is deprecated", "x.is_cuda()"),
    ],
)
def test_what_pytorch_removed_gets_its_successor(old, message, new):
    text, _ = after(f"void f() {{\n  {old};\n}}\n", (old, message), tools=TORCH)
    assert text.endswith(f"void f() {{\n  {new};\n}}\n")


def test_thcs_division_is_defined_only_for_the_releases_that_lack_it():
    include, code = (
        "#include <THC/THCDeviceUtils.cuh>\n",
        "int f() { return THCCeilDiv(a, b++); }\n",
    )
    text, _ = after(include + code, ("THCCeilDiv", undefined("THCCeilDiv")), tools=TORCH)
    assert text.startswith(f"{include}#if __has_include(<ATen/ceil_div.h>)")
    assert text.endswith(f"#else\n#include <THC/THCDeviceUtils.cuh>\n#endif\n\n{code}")
    assert look_up("THCCeilDiv")[1].gone_by == torch_index().header("ATen/ceil_div.h").has[0]


def test_glogs_checks_get_their_new_names_only_in_an_extension():
    code, error = "void f() { CHECK_EQ(a, 1); }\n", ("CHECK_EQ", undefined("CHECK_EQ"))
    text, _ = after(code, error, tools=TORCH)
    assert text.startswith("#ifndef CHECK_EQ")
    assert text.endswith(f"#define CHECK_EQ TORCH_CHECK_EQ\n#endif\n\n{code}")
    assert after(code, error) == (code, [])


def test_thcs_state_goes_unless_it_is_a_parameter():
    for line in ("extern THCState *state;", "THCState* s = at::globalContext().lazyInitCUDA();"):
        assert after(f"{line}\nint a;\n", (line, undefined("THCState")))[0] == "int a;\n"
    text = "void f(THCState *state);\n"
    assert after(text, ("THCState", undefined("THCState")), tools=TORCH) == (text, ["THCState"])


def test_all_of_a_files_th_headers_that_are_gone_go_in_one_round():
    kept = "#include <THC/THCAtomics.cuh>\n#if 0\n#include <THC/THCBlas.h>\n#endif\n"
    text = f"#include <ATen/ATen.h>\n#include <THC/THC.h>\n#include <TH/TH.h>\n{kept}"
    assert after(text, absent("THC/THC.h"), tools=TORCH)[0] == (
        f"#include <ATen/ATen.h>\n#include <c10/cuda/CUDAStream.h>\n{kept}"
    )
    assert "#include <THC/THC.h>" in after(text, absent("THC/THC.h"), tools="torch 1.10.2")[0]


def test_every_pytorch_has_the_successors_and_the_headers_of_its_table():
    index = torch_index()
    for port in all_ports():
        scope, _, name = port.to.rpartition("::")
        if port.to.startswith(("at::", "c10::", "TORCH_", "C10_", "AT_")):
            assert look_up(name, scope)[1].has == tuple(index.versions), port.to
        if port.include.startswith(("ATen/", "c10/", "THC/")):
            assert index.header(port.include).has == tuple(index.versions), port.include


def test_a_deprecated_member_is_found_below_the_line_of_its_dispatch():
    text = 'void f() {\n  AT_DISPATCH(t, "f", [&] {\n    g(x.data<scalar_t>());\n  });\n}\n'
    ported_text, _ = after(text, ("AT_DISPATCH", "Tensor.data<T>() is deprecated."))
    assert ported_text == text.replace("data<", "data_ptr<")
