"""A project's copy of a function stays where the toolkit has none."""

import subprocess

from porting import ported

ADD = "static __device__\ndouble atomicAdd(double *p, double v) {\n  return 0;\n}\n"
PLUS = "__device__ half operator+(const half &a, const half &b) { return a; }\n"


def test_atomic_add_for_double():
    log = 'a.cu(3): error: function "atomicAdd(double *, double)" has already been defined'
    texts, _ = ported({"a.cu": f"int a;\n{ADD}int b;\n"}, log)
    guard = "#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 600\n"
    assert texts["a.cu"] == f"int a;\n{guard}{ADD}#endif\nint b;\n"


def test_an_operator_for_half_in_a_header():
    log = """\
    a.cu(1): error: more than one operator "+" matches these operands:
        function "operator+(const __half &, const __half &)" (declared at line 9 of /cuda_fp16.hpp)
        function "ops::operator+(const half &, const half &)" (declared at line 1 of ops.cuh)
    """
    texts, _ = ported({"a.cu": "half c = a + b;\n", "ops.cuh": PLUS}, log)
    guard = "#if CUDART_VERSION < 12020 || defined(__CUDA_NO_HALF_OPERATORS__)\n"
    assert texts == {"a.cu": "half c = a + b;\n", "ops.cuh": f"{guard}{PLUS}#endif\n"}


def test_a_function_that_may_mean_something_else_stays():
    texts = {"a.cu": "__device__ half hmax(half a, half b) { return a; }\n"}
    log = 'a.cu(1): error: function "hmax(half, half)" has already been defined'
    assert ported(texts, log) == (texts, [])


LERP = (
    "#include <math.h>\ninline float lerp(float a, float b, float t) { return a + t * (b - a); }\n"
)
# At t = 1, std::lerp gives b, and this one 0.
CALLER = '#include "math.cuh"\nint main() { return lerp(1e9f, 1, 1) != 0; }\n'


def compiled(folder, texts, standard):
    for path, text in texts.items():
        (folder / path).write_text(text)
    command = ["g++", f"-std=c++{standard}", "a.cpp"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stderr


def test_the_projects_lerp_keeps_its_results_under_cxx_20(tmp_path):
    given = {"math.cuh": LERP, "a.cpp": CALLER}
    texts, _ = ported(given, compiled(tmp_path, given, 20))
    assert (texts["a.cpp"], texts["math.cuh"].count("#if")) == (CALLER, 1)
    for standard in (17, 20):
        assert compiled(tmp_path, texts, standard) == ""
        subprocess.run([tmp_path / "a.out"], check=True)


def test_lerp_is_left_by_hand_where_a_member_has_that_name_too():
    log = """\
    a.cu(2): error: more than one instance of overloaded function "lerp" matches the argument list:
        function "std::lerp(float, float, float) noexcept" (declared at line 9 of /usr/cmath)
        function "lerp(float, float, float)" (declared at line 2 of math.cuh)
    """
    given = {"math.cuh": LERP, "a.cu": CALLER}
    assert "#define lerp own_lerp" in ported(given, log)[0]["math.cuh"]
    given["b.cu"] = "auto c = a.lerp(b, t);\n"
    texts, [left] = ported(given, log)
    assert (texts, left.file, left.line) == (given, "a.cu", 2)


def test_a_shuffle_for_double():
    own = "__device__ double __shfl_down(double v, unsigned n, int w = 32) { return v; }\n"
    log = 'a.cu(1): error: function "__shfl_down(double, unsigned, int)" has already been defined'
    texts, _ = ported({"a.cu": own}, log)
    assert texts["a.cu"] == f"#if CUDART_VERSION < 9000\n{own}#endif\n"
