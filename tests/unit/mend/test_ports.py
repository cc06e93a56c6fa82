"""The rewriters of sources, on errors in the words of real compilers."""

import io
import re
import textwrap

import pytest
from porting import TextFiles, ported

from cudabox.logs.compiler_errors import Place, compiler_errors
from cudabox.logs.log import Log
from cudabox.mend.patching.cpp import Source
from cudabox.mend.patching.files import FileEdit
from cudabox.mend.patching.guards import rewritten
from cudabox.mend.patching.sites import Rewrite
from cudabox.mend.patching.unbuilt import look_alikes

NO_RATE = 'class "cudaDeviceProp" has no member "clockRate"'
QUERY = "cudaDeviceGetAttribute(&clockRate, cudaDevAttrClockRate, d)"


def nvcc_log(text, message, path="a.cu"):
    """Return nvcc's error at each `@` of a text."""
    log = ""
    for number, line in enumerate(text.split("\n"), 1):
        if "@" in line:
            caret = "^".rjust(line.index("@") + 1)
            log += f"{path}({number}): error: {message}\n  {line.replace('@', '')}\n  {caret}\n"
    return log


def port(text, message, path="a.cu", others=None):
    text = textwrap.dedent(text).lstrip("\n")
    given = {path: text.replace("@", ""), **(others or {})}
    texts, by_hand = ported(given, nvcc_log(text, message, path))
    assert all(texts[name] == other for name, other in (others or {}).items())
    return texts[path], [each.line for each in by_hand]


def errors_in(log):
    return compiler_errors(Log(io.BytesIO(textwrap.dedent(log).encode())))


def test_gccs_errors_have_their_macros_and_instantiations():
    in_macro, in_template = errors_in("""
        b.cpp:4:22: error: 'const struct cudaDeviceProp' has no member named 'clockRate'
            4 | #define RATE(p) ((p).clockRate)
              |                      ^~~~~~~~~
        b.cpp:9:51: note: in expansion of macro 'RATE'
        b.cpp:9:3: warning: unused variable 'x'
        b.cpp:2:1: note: declared here
        b.cpp: In instantiation of 'int r(T) [with T = int]':
        b.cpp:9:58:   required from here
        b.cpp:5:42: error: 'Max' is not a member of 'cub'; did you mean 'Mix'?
    """)
    assert (in_macro.scope, in_macro.name, in_macro.notes) == ("cudaDeviceProp", "clockRate", ())
    assert in_macro.code[in_macro.caret :] == "clockRate)"
    assert in_macro.expansions == (Place("b.cpp", 9, 51),)
    assert (in_template.scope, in_template.name) == ("cub", "Max")
    assert in_template.instantiations == (Place("b.cpp", 9, 58),)


def test_the_errors_of_nvcc_clang_and_gfortran_have_their_places():
    nvcc, clang, fortran = errors_in("""
        my lib/a.cuh(3): error #20-D: identifier "x" is undefined
                  detected during instantiation of "void f(T) [with T=int]" at line 7 of b.cu
        c.cpp:2:9: error: no member named 'Sum' in namespace 'cub'
        c.cpp:8:3: note: in instantiation of template class 'f<int>' requested here
        d.f90:12:20:

           12 |   call send(x)
              |                    1
        Error: Type mismatch in argument 'buffer' at (1)
    """)
    assert (nvcc.place, nvcc.instantiations) == (Place("my lib/a.cuh", 3), (Place("b.cu", 7),))
    assert (clang.name, clang.instantiations) == ("Sum", (Place("c.cpp", 8, 3),))
    assert (fortran.place, fortran.name) == (Place("d.f90", 12, 20), "buffer")


def test_a_field_is_asked_for_beside_the_properties_and_checked_like_them():
    text, _ = port(
        """
        int f(int d, Own own) {
          cudaDeviceProp p;
          CHECK(cudaGetDeviceProperties(&p, d));  // of the GPU
          d++;
          own.clockRate = p.@clockRate;
        }
        """,
        NO_RATE,
        others={"amd/a.cu": "int f(hipDeviceProp_t p) { return p.clockRate; }\n"},
    )
    assert f"GPU\n  int clockRate = 0;\n  CHECK({QUERY});\n  d++;" in text
    assert "own.clockRate = clockRate;" in text
    assert "#if" not in text


@pytest.mark.parametrize(
    "write",
    [
        "p[0].@clockRate = 1;",
        "++p[d].@clockRate;",
        "set(&p[d].@clockRate);",
        "int &r = p[d].@clockRate;",
    ],
)
def test_no_read_of_a_field_is_ported_where_it_is_written_too(write):
    code = f"int f(int d) {{\n  cudaDeviceProp p[2];\n  {write}\n  return p[d].@clockRate;\n}}\n"
    assert port(code, NO_RATE) == (code.replace("@", ""), [3, 4])


@pytest.mark.parametrize(("kind", "by_hand"), [("P", [2]), ("cudaDeviceProp", [])])
def test_a_field_of_a_templates_parameter_may_be_another_types(kind, by_hand):
    code = f"template <class P>\nint f(const {kind} &p, P n) {{ return p.@clockRate * n; }}\n"
    text, left = port(code, NO_RATE)
    assert (left, "cudaDevAttrClockRate" in text) == (by_hand, not by_hand)


def test_the_projects_own_function_of_the_same_name_stays():
    code = "int f() { return own.NAME() + my::NAME() + ::@NAME(); }\n"
    message = 'the global scope has no "cudaThreadSynchronize"'
    text, _ = port(code.replace("NAME", "cudaThreadSynchronize"), message)
    assert text.count("cudaThreadSynchronize") == 2
    assert "+ ::cudaDeviceSynchronize()" in text


def reading_rate(reading, others=None):
    reading = reading.replace("READ", "cudaGetDeviceProperties(&p, d)")
    code = f"int f(int d) {{\n  cudaDeviceProp p;\n  {reading}\n  return p.@clockRate;\n}}\n"
    text, _ = port(code, NO_RATE, others=others)
    return text.replace("cudaGetDeviceProperties(&p, d)", "READ").replace(QUERY, "QUERY")


@pytest.mark.parametrize(
    ("macros", "reading", "is_asked_beside"),
    [
        ("#define A(i) B(i)\n#define B(i) cudaGetDeviceProperties(&p, i)", "READ;\n  A(1);", False),
        ("#define d next()", "READ;", False),
        ("#define d (0)\n#define A(i) puts(i)\n#define B(i) fill(&p)", "READ;\n  A(0);", True),
    ],
)
def test_a_macro_may_hide_a_second_reading_or_a_side_effect(macros, reading, is_asked_beside):
    assert ("QUERY" in reading_rate(reading, {"a.h": macros})) == is_asked_beside


@pytest.mark.parametrize(
    "reading",
    [
        "status = READ;\n  if (status) return 0;",
        "cudaError_t status = READ;\n  CUDA_CHECK(status);",
        "if (READ != cudaSuccess) {\n    exit(1);\n  }",
        "CHECK(\n    READ);",
    ],
)
def test_the_query_gets_a_copy_of_the_check(reading):
    query = reading.replace("READ", "QUERY").removeprefix("cudaError_t ")
    assert f"{reading}\n  int clockRate = 0;\n  {query}\n  return clockRate;" in reading_rate(
        reading
    )


@pytest.mark.parametrize(
    "reading",
    [
        "status = READ;\n  log(d);",
        "const int status = READ;\n  if (status) return 0;",
        "if (READ != cudaSuccess) failures++;",
        "if (READ == cudaSuccess) return 1;",
        "CHECK(READ); d++;",
    ],
)
def test_a_status_that_later_code_may_need_is_not_overwritten(reading):
    assert f"  QUERY;\n  {reading}\n  return clockRate;" in reading_rate(reading)


@pytest.mark.parametrize(
    ("parameter", "is_read_only"),
    [
        ("const cudaDeviceProp &of", True),
        ("cudaDeviceProp of", True),
        ("cudaDeviceProp &of", False),
    ],
)
def test_a_function_that_only_reads_the_properties_needs_no_helper(parameter, is_read_only):
    text = reading_rate("READ;\n  show(d, p);", {"a.h": f"void show(int, {parameter});\n"})
    assert ("deviceAttribute(" not in text) == is_read_only


@pytest.mark.parametrize(
    ("code", "query"),
    [
        ("cudaDeviceProp p; READ(&p, d - 1);\n  USE", "&clockRate, cudaDevAttrClockRate, d - 1"),
        ("READ(&p, 0);\n  READ(&p, d);\n  USE", "&pClockRate2, cudaDevAttrClockRate, d"),
        ("if (READ(&p, d) == cudaSuccess) {\n    USE\n  }", "&clockRate, cudaDevAttrClockRate, d"),
    ],
)
def test_a_device_that_is_at_hand_is_asked_in_one_line(code, query):
    code = code.replace("READ", "cudaGetDeviceProperties").replace("USE", "return p.@clockRate;")
    text, _ = port(f"int f(int d) {{\n  cudaDeviceProp p;\n  {code}\n}}\n", NO_RATE)
    assert "#if" not in text
    assert text.index(f"cudaDeviceGetAttribute({query});") < text.index("return")


@pytest.mark.parametrize(
    "code",
    [
        "READ(&p, d);\n  p = other;\n  USE",
        "READ(&p, d);\n  refill(p);\n  USE",
        "READ(&p, d);\n  if (d) {\n    READ(&p, 1);\n  }\n  USE",
        "if (d) READ(&p, d);\n  USE",
        "if (d)\n    READ(&p, d);\n  USE",
        "if (d) {}\n  else\n    READ(&p, d);\n  USE",
        "d &&\n  READ(&p, d);\n  USE",
        "READ(&p, d++);\n  USE",
        "READ(&p, d);\n  while (d--) {\n    USE\n    p = other;\n  }",
        "switch (d) {\n  case 0:\n    READ(&p, d);\n  case 1:\n    USE\n  }",
        "#ifdef A\n  READ(&p, d);\n#endif\n  USE",
    ],
)
def test_properties_that_may_be_another_devices_tell_their_own_device(code):
    code = code.replace("READ", "cudaGetDeviceProperties").replace("USE", "n = p.@clockRate;")
    text, _ = port(f"void f(int d) {{\n  cudaDeviceProp p;\n  {code}\n}}\n", NO_RATE)
    assert "n = deviceAttribute(p, cudaDevAttrClockRate);\n#else\n" in text


def test_two_devices_get_two_variables():
    text, _ = port(
        """
        bool f() {
          cudaDeviceProp a, b;
          cudaGetDeviceProperties(&a, 0);
          cudaGetDeviceProperties(&b, 1);
          return a.@clockRate >
                 b.@clockRate;
        }
        """,
        NO_RATE,
    )
    assert "(&aClockRate, cudaDevAttrClockRate, 0)" in text
    assert "(&bClockRate, cudaDevAttrClockRate, 1)" in text


def test_a_field_that_is_written_or_is_the_projects_own_gets_no_edit():
    written = "void f(cudaDeviceProp &p) { p.@clockRate = 1; }\n"
    assert port(written, NO_RATE) == (written.replace("@", ""), [1])
    own = "int f(cpu p) { return p.@clockRate; }\n"
    assert port(own, NO_RATE.replace("cudaDeviceProp", "cpu")) == (own.replace("@", ""), [])


UNDEFINED = 'identifier "cudaThreadSynchronize" is undefined'


def test_an_undeclared_name_is_ported_in_its_function_but_not_under_another_condition():
    code = "void f() {\n  @SYNC\n  SYNC\n#ifdef OLD\n  SYNC\n#endif\n}\n"
    text, _ = port(code.replace("SYNC", "cudaThreadSynchronize();"), UNDEFINED)
    assert text.count("cudaDeviceSynchronize") == 2
    assert "OLD\n  cudaThreadSynchronize" in text


def test_a_file_that_hip_may_compile_keeps_its_old_text():
    aliases = {"hip.h": "#define cudaThreadSynchronize hipDeviceSynchronize\n"}
    text, _ = port("void f() {\n  @cudaThreadSynchronize();\n}\n", UNDEFINED, others=aliases)
    assert "13000\n  cudaDeviceSynchronize();\n#else\n  cudaThreadSynchronize();\n#endif" in text


def test_nvccs_error_at_a_macros_call_is_mended_in_the_macro():
    given = {"a.cu": "void f() {\n  OUTER;\n}\n", "a.h": "#define OUTER INNER\n"}
    given["b.h"] = "#define INNER \\\n  cudaThreadSynchronize()\n"
    texts, _ = ported(given, f"a.cu(2): error: {UNDEFINED}\n")
    assert texts == given | {"b.h": "#define INNER \\\n  cudaDeviceSynchronize()\n"}


def test_of_two_files_with_one_name_that_in_the_steps_folder_is_edited():
    old = "void f() { cudaThreadSynchronize(); }\n"
    log = f"a.cu(1): error: {UNDEFINED}\n"
    for how in ({"folder": "/work/two"}, {}):
        entered = "" if how else "make: Entering directory '/work/two'\n"
        texts, _ = ported({"one/a.cu": old, "two/a.cu": old}, entered + log, **how)
        assert [text == old for text in texts.values()] == [True, False]


def test_a_guard_stands_outside_a_macros_arguments_and_is_not_nested():
    few = "too few arguments in function call"
    text, _ = port("void f() {\n  @CHECK(\n    cuCtxCreate(&c, 0, d));\n}\n", few)
    assert "13000\n  CHECK(\n    cuCtxCreate(&c, NULL, 0, d));\n#else\n  CHECK(" in text
    text, _ = port("#if CUDA_VERSION >= 13000\nint s = @cuCtxCreate(&c, 0, d);\n#endif\n", few)
    assert (text.count("#if"), "NULL" in text) == (1, True)


@pytest.mark.parametrize(
    ("device", "location"),
    [
        ("0", "{cudaMemLocationTypeDevice, 0}"),
        ("cudaCpuDeviceId", "{cudaMemLocationTypeHost, cudaCpuDeviceId}"),
        ("d", "{d == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, d}"),
        ("d++", "memLocationOf(d++)"),
    ],
)
def test_a_device_becomes_a_location_and_is_evaluated_once(device, location):
    code = f"void f(int d) {{\n  cudaMemPrefetchAsync(p, 4, @{device}, s);\n}}\n"
    text, _ = port(
        code, 'no suitable constructor exists to convert from "int" to "cudaMemLocation"'
    )
    assert f"cudaMemPrefetchAsync(p, 4, {location}, 0, s);\n#else" in text


def test_what_a_port_adds_is_left_out_of_builds_that_lack_its_library():
    code = "#include <cstdio>\nvoid f() {\n#ifdef USE_CUB\n  cub::@NAME x;\n#endif\n}\n"
    lacks = 'namespace "cub" has no member "{}"'.format
    text, _ = port(code.replace("NAME", "Sum"), lacks("Sum"))
    assert "#ifdef USE_CUB\n#if CUDART_VERSION >= 13000\nusing CubSum" in text
    text, _ = port(
        code.replace("NAME", "CountingInputIterator<int>"), lacks("CountingInputIterator")
    )
    assert "#ifdef USE_CUB\n#include <thrust/iterator/counting_iterator.h>\n#endif\n" in text


SHUFFLE = "v += @__shfl_down(v, 1);"
SUM = f"__device__ int sum(int v) {{\n{SHUFFLE}\nreturn v;\n}}\n"


@pytest.mark.parametrize(
    ("before", "body", "is_safe"),
    [
        ("", SHUFFLE, True),
        ("", f"if (v) return;\nfor (int o = warpSize / 2; o > 0; o /= 2)\n{SHUFFLE}", True),
        (SUM, "v = sum(v);", True),
        ("", f"if (threadIdx.x < v)\n{SHUFFLE}", False),
        ("", f"for (int i = threadIdx.x; i < 9; i++)\n{SHUFFLE}", False),
        ("", f"for (int i = 0; i < 9; i++) {{\nif (v) break;\n{SHUFFLE}\n}}", False),
        ("", "v = v && @__shfl_down(v, 1);", False),
        (SUM, "v = sum(v);\nif (v) v = sum(v);", False),
        (SUM.replace("{\n", "{\nif (v) return 0;\n"), "v = sum(v);", False),
        (SUM, "", False),
        ("", "if (@__shfl_down(v, 1) > 0) v++;", True),
        ("", "if (v) v++;\nelse if (@__shfl_down(v, 1)) v++;", False),
        ("", "while (@__shfl_down(v, 1)) v--;", False),
        ("", f"for (int i = 0; i < 9; i++) {{\n{SHUFFLE}\nif (v) return;\n}}", False),
    ],
)
def test_a_full_mask_is_written_only_where_the_whole_warp_comes(before, body, is_safe):
    code = f"{before}__global__ void k(int v) {{\n{body}\n}}\n"
    text, by_hand = port(code, 'identifier "__shfl_down" is undefined')
    assert ("_sync(0xffffffffu" in text, not by_hand) == (is_safe, is_safe)


def test_a_helper_moves_up_for_a_use_that_a_later_round_shows():
    code = "int f(P p) { return p.clockRate; }\n\nint g(P p) { return p.@clockRate; }\n"
    once, _ = port(code, NO_RATE)
    twice, _ = port(once.replace("p.clockRate", "p.@clockRate", 1), NO_RATE)
    assert twice.count("static inline") == 1
    assert twice.index("static inline") < twice.index("int f(")


def test_an_error_in_a_builds_copy_of_a_file_is_mended_in_the_original_alone():
    old = "void f() { @cudaThreadSynchronize(); }\n"
    log = nvcc_log(old, UNDEFINED, "/work/build/a.h")
    assert "cudaDevice" in ported({"src/a.h.in": old.replace("@", "")}, log)[0]["src/a.h.in"]
    other = {"src/a.h": "void g() { cudaThreadSynchronize(); }\n"}
    assert ported(other, log)[0] == other


def test_in_c_a_removed_function_is_ported_at_its_warning_if_the_link_then_fails():
    given = {"a.c": "void f() { cudaThreadSynchronize(); }\n"}
    warning = "a.c:1:12: warning: implicit declaration of function 'cudaThreadSynchronize'\n"
    link = "a.c:(.text+0xa): undefined reference to `cudaThreadSynchronize'\n"
    assert ported(given, warning)[0] == given
    assert ported(given, warning + link)[0] == {"a.c": "void f() { cudaDeviceSynchronize(); }\n"}


def test_a_definition_stays_inside_the_if_that_has_its_includes():
    code = "#if ON\n#include <cub/cub.cuh>\nvoid f() { cub::@Sum x; }\n#else\nvoid f() {}\n#endif\n"
    text, _ = port(code, 'namespace "cub" has no member "Sum"')
    assert text.startswith("#if ON\n#include <cub/cub.cuh>\n#if CUDART_VERSION >= 13000\nusing")


def test_a_headers_successor_is_not_included_twice():
    code = "#include <cuda_runtime.h>\n#include @<texture_fetch_functions.h>\n"
    text, _ = port(code, "texture_fetch_functions.h: No such file or directory")
    assert text == "#include <cuda_runtime.h>\n"


@pytest.mark.parametrize("lines", ["CALL /* a\n b */\n", "/* a\n b */ CALL\n"])
def test_a_guard_cuts_no_comment(lines):
    code = f"void f() {{\n{lines}}}\n".replace("CALL", "@cuCtxCreate(&c, 0, d);")
    new, old = (lines.replace("CALL", f"cuCtxCreate(&c, {e}0, d);") for e in ("NULL, ", ""))
    text, _ = port(code, "too few arguments in function call")
    assert text == f"void f() {{\n#if CUDA_VERSION >= 13000\n{new}#else\n{old}#endif\n}}\n"


READS_RATE = "cudaDeviceProp p;\ncudaGetDeviceProperties(&p, d);\nshow(p.@clockRate);\n"


def test_a_new_variable_hides_none_that_a_macro_names():
    others = {"a.h": "#define SHOW() show(clockRate)\n"}
    text, _ = port(f"void f() {{\n{READS_RATE}SHOW();\n}}\n", NO_RATE, others=others)
    assert "int pClockRate = 0;" in text


def test_no_new_variable_stands_in_the_way_of_a_goto():
    text, _ = port(f"void f() {{\nOR_FAIL(g());\n{READS_RATE}fail: ;\n}}\n", NO_RATE)
    assert f"int clockRate;\n{QUERY};\nshow(clockRate);" in text


def test_of_several_definitions_of_a_macro_those_in_the_included_header_are_ported():
    old = "#define SYNC() cudaThreadSynchronize()\n"
    both = f"#ifdef DEBUG\n{old}#else\n{old}#endif\n"
    code = '#include "u.h"\nvoid f() { @SYNC(); }\n'
    given = {"a/k.cu": code.replace("@", ""), "a/u.h": both, "a/other.h": old, "b/u.h": old}
    texts, _ = ported(given, nvcc_log(code, UNDEFINED, "a/k.cu"))
    assert texts == given | {"a/u.h": both.replace("Thread", "Device")}


def test_a_name_is_ported_after_using_namespace_and_a_member_is_not():
    code = "using namespace cub;\nvoid f() { r.Sum(r.Reduce(x, @Sum())); }\n"
    assert "r.Sum(r.Reduce(x, CubSum()))" in port(code, 'identifier "Sum" is undefined')[0]


@pytest.mark.parametrize("scope", ["cub", "::cub"])
def test_a_successor_is_not_looked_for_in_the_projects_own_cuda_namespace(scope):
    code = f"namespace my::cuda {{\nint f() {{ return {scope}::@LaneId(); }}\n}}\n"
    text, _ = port(code, 'namespace "cub" has no member "LaneId"')
    assert "return ::cuda::ptx::get_sreg_laneid();" in text


def test_code_that_needs_no_port_is_not_listed_as_not_built():
    code = """void f(cudaDeviceProp p, int clockRate) {
        cuCtxCreate(&c, NULL, 0, d);
        cuCtxCreate(&c, 0, d);
        show(p.clockRate);
    }"""
    files = TextFiles({"b.cu": code})
    files.edited = dict
    edit = FileEdit("port cuCtxCreate; port clockRate", dict)
    assert [each.line for each in look_alikes(files, [edit])] == [3, 4]


def test_a_dispatch_is_ported_inside_another():
    code = """void f(at::Tensor x) {
      @AT_DISPATCH_ALL_TYPES(x.scalar_type(), "a", [&] {
        g(at::zeros({1}, x.type()));
        AT_DISPATCH_FLOATING_TYPES(x.type() /* y */, "b", [&] {});
      });
    }"""
    text, _ = port(code, "cannot convert 'const at::DeprecatedTypeProperties' to 'c10::ScalarType'")
    assert text == code.replace("@", "").replace("type() /*", "scalar_type() /*")


def test_a_base_whose_typedefs_not1_needs_gets_a_definition():
    code = "struct odd : thrust::@unary_function<int, bool> {};\n"
    lacks = 'namespace "thrust" has no member class "unary_function"'
    assert port(code, lacks)[0] == "struct odd {};\n"
    text, _ = port(code, lacks, others={"b.cu": "auto even = thrust::not1(odd());\n"})
    assert text.endswith("result_type; };\n\nstruct odd : ThrustUnaryFunction<int, bool> {};\n")


def test_all_files_mean_the_same_type_so_that_a_specialization_still_applies():
    header = "template <> struct Start<cub::@Max> {};\n"
    source = "int first = Start<cub::@Max>::value;\n"
    lacks = 'namespace "cub" has no member "Max"'
    for path, text, other in (("start.h", header, source), ("a.cu", source, header)):
        after, _ = port(text, lacks, path, {"b.cu": other.replace("@", "")})
        assert after.startswith("#ifndef CUB_MAX_DEFINED\n#define CUB_MAX_DEFINED\n")
        assert "Start<CubMax>" in after


def test_a_name_in_a_namespace_that_has_gone():
    code = "thrust::cuda::@experimental::pinned_allocator<int> pinned;\n"
    text, _ = port(code, 'name followed by "::" must be a class or namespace name')
    assert text.endswith("\nPinnedAllocator<int> pinned;\n")


@pytest.mark.parametrize(
    ("function", "added", "by_hand"),
    [
        ("cuMemAlloc", "typedef PFN_cuMemAlloc_v3020 PFN_cuMemAlloc;\n", []),
        ("cuCtxGetDevice", "", [2]),  # the driver now hands out a form with another parameter
    ],
)
def test_a_type_whose_name_a_macro_puts_together(function, added, by_hand):
    code = f"#define DECLARE(f) static PFN_##f pfn_##f\n@DECLARE({function});\n"
    text, left = port(code, f'identifier "PFN_{function}" is undefined')
    guarded = f"#if CUDA_VERSION >= 13000\n{added}#endif\n\n" if added else ""
    assert (text, left) == (code.replace("@", guarded), by_hand)


def test_an_extension_from_before_pytorch_1_is_left_by_hand_with_the_cause():
    texts = {
        "build.py": "from torch.utils.ffi import create_extension\n",
        "a.cpp": "t.rand({2});\n",
    }
    log = f"""
        Traceback (most recent call last):
          File "/work/build.py", line 1, in <module>
            {texts["build.py"]}
        a.cpp:1:3: error: 'class at::DeprecatedTypeProperties' has no member named 'rand'
    """
    after, by_hand = ported(texts, log)
    assert after == texts
    assert [each.file for each in by_hand] == ["a.cpp", "build.py"]
    assert "PyTorch 0.4" in by_hand[0].how
    assert "removed torch.utils.ffi" in by_hand[1].how


@pytest.mark.parametrize("use", ["If<true, A, B>::Type", "Equals<A, B>::VALUE"])
def test_cubs_old_traits_get_a_definition(use):
    name = use.partition("<")[0]
    text, _ = port(f"void f() {{ g<cub::@{use}>(); }}\n", f'namespace "cub" has no member "{name}"')
    assert f"struct Cub{name} {{" in text
    assert f"g<Cub{use}>" in text


NO_LOCATION = 'no suitable constructor exists to convert from "int" to "cudaMemLocation"'


def test_a_call_that_gives_the_device_is_made_once():
    text, _ = port("int next();\nvoid f() { cudaMemAdvise(p, n, a, @next()); }\n", NO_LOCATION)
    assert "cudaMemAdvise(p, n, a, memLocationOf(next()))" in text


def test_a_call_is_ported_under_the_name_that_a_macro_gives_it():
    both = "#if HIP\n#define advise hipMemAdvise\n#else\n#define advise cudaMemAdvise\n#endif\n"
    text, _ = port("void f() {\nadvise(p, n, a, @0);\n}\n", NO_LOCATION, others={"a.h": both})
    assert "13000\nadvise(p, n, a, {cudaMemLocationTypeDevice, 0});\n#else\nadvise(" in text


@pytest.mark.parametrize("alias", ["auto &q = p;", "auto q = &p;", "auto q = [&] { fill(&p); };"])
def test_properties_that_an_alias_may_fill_again_tell_their_own_device(alias):
    code = READS_RATE.replace("p;", f"p;\n{alias}").replace("show", "again(q);\nshow")
    assert "show(deviceAttribute(p, " in port(f"void f() {{\n{code}}}\n", NO_RATE)[0]


def test_a_using_declaration_of_a_functor_becomes_an_alias_and_others_are_left():
    text, _ = port("using cub::@Sum;\n", 'namespace "cub" has no member "Sum"')
    assert text.endswith("using CubSum = cub::Sum;\n#endif\n\nusing Sum = CubSum;\n")
    assert port("using cub::@If;\n", 'namespace "cub" has no member "If"') == (
        "using cub::If;\n",
        [1],
    )


@pytest.mark.parametrize(
    ("last", "types", "is_dropped"),
    [
        ("s, false", "cudaStream_t, bool", True),
        ("0, o->debug", "int, bool", True),
        ("s, next()", "cudaStream_t, bool", False),
        ("op, false", "Or<int, int>, bool", False),
        ("STREAM_AND_FLAG", "cudaStream_t, bool", False),
    ],
)
def test_only_a_plain_flag_after_the_stream_is_taken_for_debug_synchronous(last, types, is_dropped):
    message = (
        'no instance of overloaded function "cub::_V_3::DeviceReduce::Sum" matches the argument '
        f"list\n argument types are: (void *, It<int, void (*)(int, int)>, {types})"
    )
    text, _ = port(f"void f() {{\n  @cub::DeviceReduce::Sum(t, i, {last});\n}}\n", message)
    assert (f"Sum(t, i, {last.split(',')[0]});" in text and "," in last) == is_dropped
    assert (f"Sum(t, i, {last});" in text) == (last != "s, false")


def test_headers_dispatches_and_other_branches_of_an_edited_file_are_listed_as_not_built():
    edited = """#if CUDA_VERSION < 13000
        void f() { cudaThreadExit(); }
        #endif
        #ifdef _WIN32
        void g() { cudaThreadExit(); }
        #endif
        void h(Own o) { o.cudaThreadExit; }"""
    other = '#include "nvToolsExt.h"\nvoid f() {\n  g(x.type(), 1);\n  AT_DISPATCH(x.type(), 1);\n}'
    files = TextFiles({"a.cu": edited, "b.cu": other})
    files.edited = lambda: {"a.cu": b""}
    edit = FileEdit("port cudaThreadExit; port nvToolsExt.h; port Tensor::type()", dict)
    places = [(each.file, each.line) for each in look_alikes(files, [edit])]
    assert places == [("a.cu", 5), ("b.cu", 1), ("b.cu", 4)]


def test_a_tuples_member_get_becomes_the_function():
    lacks = 'class "cuda::std::__4::tuple<int, float>" has no member "get"'
    code = "int f() { return u.@get<0>() + w[1]->get<1>() + t.template get<N>() + p.get(); }\n"
    new = "thrust::get<0>(u) + thrust::get<1>(*w[1]) + thrust::get<N>(t) + p.get()"
    assert port(code, lacks)[0] == f"int f() {{ return {new}; }}\n"


def test_of_a_long_call_only_the_line_that_differs_is_written_twice():
    code = "void f() {\n  cudaMemAdvise(p, n,\n    advice,\n    @0);\n}\n"
    assert port(code, NO_LOCATION)[0] == (
        "void f() {\n  cudaMemAdvise(p, n,\n    advice,\n#if CUDART_VERSION >= 13000\n"
        "    {cudaMemLocationTypeDevice, 0});\n#else\n    0);\n#endif\n}\n"
    )


@pytest.mark.parametrize(
    ("include", "count"), [('#include "z.h"\n', 0), ('#if A\n#include "z.h"\n#endif\n', 1), ("", 1)]
)
def test_a_source_does_not_repeat_an_include_that_its_header_gains(include, count):
    use, lacks = "int n = thrust::@count(a, b, 1);\n", 'namespace "thrust" has no member "count"'
    given = {"a.cu": include + use, "z.h": use}
    log = "".join(nvcc_log(text, lacks, path) for path, text in given.items())
    texts, _ = ported({path: text.replace("@", "") for path, text in given.items()}, log)
    assert [text.count("<thrust/count.h>") for text in texts.values()] == [count, 1]


def test_a_name_that_came_by_using_namespace_gets_its_header():
    code = "using namespace thrust;\nint n = @count(a, b, 1);\n"
    assert "#include <thrust/count.h>" in port(code, 'identifier "count" is undefined')[0]


@pytest.mark.parametrize(
    "macros",
    [
        '#define SHOW(x) printf(#x " = %d", x)',
        '#define SHOW(x) \\\n  fprintf(stderr, "%s:%d %s %d", __FILE__, __LINE__, # x, x)',
        "#define SHOW(x) if (verbose) std::cerr << #x << x",
        "#define SHOW(x) if (x) puts(#x)",
        '#define SHOW(x) fprintf(stderr, "%s %s", x ? "yes" : "no", #x)',
        "#define SHOW(...) table.add(#__VA_ARGS__, __VA_ARGS__)",
        "#define TEXT(x) #x\n#define SHOW(x) add(TEXT(x), x)",
        "#define AS(f, x) printf(f, #x, x)\n#define SHOW(x) AS(format, x)",
        "#define PRINT(x) add(#x, x)\n#define SHOW PRINT",
        "#define SHOW(x) add(x, old_##x)",
        "#define SHOW(x) do { puts(#x); CHECK(x); } while (0)",
        "#define SHOW(x) check(x, #x)\nvoid check(int e, const char *call) { puts(call); }",
        "#define SHOW(x) if (x) fail(#x); else if (verbose) puts(#x)",
    ],
)
def test_an_argument_that_a_macro_quotes_or_pastes_is_left_by_hand(macros):
    code = "void f(cudaDeviceProp p) {\n  SHOW(p.@clockRate);\n}\n"
    assert port(code, NO_RATE, others={"a.h": macros}) == (code.replace("@", ""), [2])
    code = "void f() {\n  SHOW(int(@cudaThreadSynchronize()));\n}\n"
    assert port(code, UNDEFINED, others={"a.h": macros}) == (code.replace("@", ""), [2])


@pytest.mark.parametrize(
    "macros",
    [
        "",
        "#define RUN(n, x) do { if (x) { puts(#x); exit(1); } } while (0)",
        '#define RUN(n, x) { cudaError_t e = x; if (e != cudaSuccess) printf("%s", #x); }',
        "#define RUN(n, x) check((x), #x, __FILE__, __LINE__)",
        "#define RUN(n, x) check(x, #x)\nvoid check(int e, const char *s) { if (e) puts(s); }",
        "#define RUN(n, x) ((x) ? abort_with(#x) : (void)0)",
        "#define TEXT(x) #x\n#define RUN(n, x) if (x) throw error(TEXT(x))",
        "#define RUN(n, x) printf(#n, x)",
        '#define RUN(n, ...) printf("#", ##__VA_ARGS__)',
    ],
)
def test_a_call_that_is_quoted_only_when_it_fails_is_ported(macros):
    code = 'void f() {\n  RUN(g(1, ","), @cudaThreadSynchronize());\n}\n'
    text, by_hand = port(code, UNDEFINED, others={"a.h": macros})
    assert ("cudaDeviceSynchronize" in text, by_hand) == (True, [])


def test_adjacent_macros_each_get_their_helper():
    moves = "#define MOVE(d) cudaMemPrefetchAsync(p, 4, d, s)\n"
    code = f"{moves}#define RATE(p) p.clockRate\nint f() {{\n  MOVE(0);\n  return RATE(g);\n}}\n"
    log = nvcc_log(code.replace("  MOVE", "  @MOVE"), NO_LOCATION)
    log += nvcc_log(code.replace("return ", "return @"), NO_RATE)
    text = ported({"a.cu": code}, log)[0]["a.cu"]
    assert text.index("memLocationOf(int") < text.index("memLocationOf(d)")
    assert text.index("int deviceAttribute(") < text.index("deviceAttribute(p, ")


@pytest.mark.parametrize(
    ("other", "by_hand"),
    [("struct Cpu { int clockRate; };", [1]), ("int f() { int clockRate = p.clockRate; }", [])],
)
def test_a_macro_that_may_also_read_the_projects_own_field_is_left_by_hand(other, by_hand):
    code = "#define RATE(p) ((p).clockRate)\nint f() {\n  return @RATE(g);\n}\n"
    text, left = port(code, NO_RATE, others={"cpu.cpp": other})
    assert (left, "deviceAttribute" in text) == (by_hand, not by_hand)


def test_a_call_that_prints_its_own_text_is_not_copied():
    text = reading_rate("TRACE(READ);", {"a.h": "#define TRACE(x) puts(#x), x\n"})
    assert text.count("TRACE") == 1
    assert "deviceAttribute(p, " in text


@pytest.mark.parametrize("call", ["cudaMemPrefetchAsync(p, 4, d, s)", "cudaMemAdvise(p, 4, a, d)"])
def test_a_device_in_a_macros_body_is_evaluated_once(call):
    code = f"#define MOVE(d) \\\n  CHECK({call})\nvoid f(int d) {{\n  @MOVE(d++);\n}}\n"
    text, _ = port(code, NO_LOCATION)
    assert re.search(
        r"#if CUDART_VERSION >= 13000\n#define MOVE\(d\) \\\n.*memLocationOf\(d\)", text
    )
    assert f"#else\n#define MOVE(d) \\\n  CHECK({call})\n#endif\n" in text
    assert text.index("static inline") < text.index("#define MOVE")


@pytest.mark.parametrize(("kind", "is_added"), [("uint32_t", False), ("std::uint32_t", True)])
def test_the_c_header_of_an_included_file_serves_for_a_name_without_std(kind, is_added):
    source = Source(f'#include "a.h"\n{kind} n;\n', "a.cpp")
    include = Rewrite("", source.line(2), includes=("cstdint",))
    text = rewritten(source, [include], TextFiles({"a.h": "#include <stdint.h>\n"}))
    assert ("<cstdint>" in text) == is_added
