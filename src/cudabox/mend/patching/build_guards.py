"""The conditions on the toolchain that a patch writes into a build file."""

import re
import textwrap
from dataclasses import dataclass

from cudabox.mend.patching.branches import live_statements
from cudabox.mend.patching.dialects import FIND_CUDA, Dialect, code_of
from cudabox.project.readers.make import ASSIGNMENT

_IS_NVCC = re.compile(r"(?!.*dir(name)? ).*\bnvcc\W*$")
# The variables with the toolkit's version, each with what shows that it has been set.
_CMAKE_VERSIONS = {
    "CUDA_VERSION": rf"{FIND_CUDA}|include\s*\(\s*FindCUDA\s*\)",
    "CMAKE_CUDA_COMPILER_VERSION": r"(project|enable_language)\s*\([^)]*\b(?-i:CUDA)\b"
    r"|CMAKE_CUDA_COMPILER_VERSION",
    "CUDAToolkit_VERSION": r"find_package\s*\(\s*CUDAToolkit\b|CUDAToolkit_VERSION",
}
# Each compiler as the shell and CMake will find it, and as Meson calls it.
_COMPILERS = {
    "CC": ("${CC:-cc}", "${CMAKE_C_COMPILER} $ENV{CC} cc", "c"),
    "CXX": ("${CXX:-c++}", "${CMAKE_CXX_COMPILER} $ENV{CXX} c++", "cpp"),
    "NVCC": ("nvcc", "${CMAKE_CUDA_COMPILER} $ENV{CUDACXX} nvcc PATHS $ENV{CUDA_PATH}/bin", "cuda"),
}


@dataclass(frozen=True)
class TakesFlag:
    """The compilers that take a flag. The build asks its own, where no version of CUDA tells."""

    compiler: str  # a key of `_COMPILERS`
    flag: str

    @property
    def arguments(self) -> str:
        """They write no file. A host compiler starts its linker, which checks its flags too."""
        if self.compiler == "NVCC":
            return f"{self.flag} -E -x c++ /dev/null"
        return f"{self.flag} -x {'c' if self.compiler == 'CC' else 'c++'} /dev/null -Wl,--version"


@dataclass(frozen=True)
class FromTorch:
    """The releases of PyTorch from this one on. Only a setup.py can ask for that."""

    release: str


# A text is the first version of CUDA, or empty for every toolchain.
Since = str | TakesFlag | FromTorch


@dataclass(frozen=True)
class Guard:
    """Tells the toolchains before `since` from the rest. With no nvcc, a build counts as before."""

    text: str  # of the whole file
    dialect: Dialect
    since: Since

    def around(self, at: int, indent: str, before: str, since: str) -> str:
        """Return lines for the offset `at`, with those for each side. One side may have none."""
        step = "    " if self.dialect == "python" else "  "
        step = "\t" if self.dialect != "make" and "\n\t" in self.text else step
        opening, otherwise, closing = {
            "make": ("{}", "else", "endif\n"),
            "shell": ("if {}; then", "else", "fi\n"),
            "cmake": ("if({})", "else()", "endif()\n"),
            "python": ("if {}:", "else:", ""),
            "meson": ("if {}", "else", "endif\n"),
        }[self.dialect]
        test = self.test(at, is_before=bool(before))
        opening = self._asked_by_cmake(at, test) + opening.format(test) + "\n"
        if self.dialect == "make" and indent.startswith("\t"):  # a tab starts a command
            indent = step = ""
        sides = [textwrap.indent(each, step) for each in (before, since) if each]
        body = f"{indent}{otherwise}\n".join(sides)
        return textwrap.indent(opening, indent) + body + textwrap.indent(closing, indent)

    def inline(self, at: int, before: str, since: str) -> str:
        """Return a command substitution that gives one of two values, where no `if` can stand."""
        # Autoconf takes brackets for quotes.
        test = re.sub(
            r"\[(\d)-9\]", lambda e: f"({'|'.join('0123456789'[int(e[1]) :])})", self._command(at)
        )
        old, new = (" ".join(each.replace("\\\n", " ").split()) for each in (before, since))
        shell = "shell " if self.dialect == "make" else ""
        return f"$({shell}{test} && echo '{new}' || echo '{old}')"

    def test(self, at: int, *, is_before: bool = True) -> str:
        """Return the condition for one side, as the file's `if` takes it at the offset `at`."""
        if self.dialect == "shell":
            return f"{'! ' if is_before else ''}{self._command(at)}"
        if self.dialect == "make":
            asked = f"{self._command(at)} && echo yes"
            if isinstance(self.since, str):
                asked = f"{self._nvcc(at)} --version 2>/dev/null | grep -E '{self._banner}'"
            return f"{'ifeq' if is_before else 'ifneq'} ($(shell {asked}),)"
        sign, negation = ("<", "not ") if is_before else (">=", "")
        if isinstance(self.since, FromTorch):  # PyTorch's versions compare by their numbers
            return f'torch.__version__ {sign} "{self.since.release}"'
        if isinstance(self.since, TakesFlag):
            has = "has_link_argument" if self.since.flag.startswith("-Wl,") else "has_argument"
            language = _COMPILERS[self.since.compiler][2]
            return {
                "meson": f"{negation}meson.get_compiler('{language}').{has}('{self.since.flag}')",
                "python": f'{negation}os.system("{self._command(at)}") == 0',
                "cmake": f"{negation.upper()}FLAG_STATUS EQUAL 0",
            }[self.dialect]
        if self.dialect == "meson":
            return f"meson.get_compiler('cuda').version().version_compare('{sign}{self.since}')"
        if self.dialect == "python":
            # PyTorch refuses an nvcc of another major version, but not of another minor one.
            if "." not in self.since and re.search(r"(?m)^(from|import) torch\b", self.text[:at]):
                return f"float(torch.version.cuda or 0) {sign} {self.since}"
            printed = f'subprocess.getoutput("{self._nvcc(at)} --version")'
            return f'{negation}re.search("{self._banner}", {printed})'
        if variable := self._cmake_variable(at):
            return f"{'' if is_before else 'NOT '}{variable} VERSION_LESS {self.since}"
        return f'{negation.upper()}NVCC_BANNER MATCHES "{self._banner}"'

    @property
    def _banner(self) -> str:
        """A regex for `nvcc --version` from `since` on. CUDA 10 does not list its architectures."""
        major, _, minor = str(self.since).partition(".")
        if minor in ("", "0"):
            return f"release 1[{major[1]}-9]"
        return f"release ({major}.[{minor}-9]|1[{int(major[1]) + 1}-9])"

    def _command(self, at: int) -> str:
        """Return a shell command that succeeds from `since` on."""
        if not isinstance(self.since, TakesFlag):
            return f"{self._nvcc(at)} --version | grep -qE '{self._banner}'"
        name = self.since.compiler
        host = f"$({name})" if self.dialect == "make" else _COMPILERS[name][0]
        program = self._nvcc(at) if name == "NVCC" else host
        return f"{program} {self.since.arguments} >/dev/null 2>&1"

    def _asked_by_cmake(self, at: int, test: str) -> str:
        """Return the lines that set the variable in a test, if CMake has none of its own."""
        if isinstance(self.since, TakesFlag) and self.dialect == "cmake":
            name = self.since.compiler
            rest = f"{self.since.arguments} RESULT_VARIABLE FLAG_STATUS OUTPUT_QUIET ERROR_QUIET"
        elif "NVCC_BANNER" in test and "NVCC_BANNER" not in self.text[:at]:
            name, rest = "NVCC", "--version OUTPUT_VARIABLE NVCC_BANNER"
        else:
            return ""
        search = f"find_program({name}_PROGRAM NAMES {_COMPILERS[name][1]})\n"
        return f"{search}execute_process(COMMAND ${{{name}_PROGRAM}} {rest})\n"

    def _cmake_variable(self, at: int) -> str | None:
        """Return a variable that holds the toolkit's version by the time CMake gets here."""
        code = code_of(self.text)
        # Only FindCUDA sets CUDA_VERSION. Projects also test it by mistake, or have their own.
        has_its_own = re.search(r"(?i:set)\s*\(\s*CUDA_VERSION\s", code)
        for name, sign in _CMAKE_VERSIONS.items():
            if re.search(f"(?i){sign}", code[:at]) and not (has_its_own and name == "CUDA_VERSION"):
                return name
        if has_its_own or re.search(f"(?i){'|'.join(_CMAKE_VERSIONS.values())}", code):
            return None
        # Another file has found CUDA, if this one makes use of it.
        if re.search(r"CUDA_NVCC_(FLAGS|EXECUTABLE)|(?i:cuda_add_)", code):
            return "CUDA_VERSION"
        has_language = re.search(r"\.cu\b|(?i:target)[^)]*(\bCUDA_[AS]|:CUDA>|cuda_std)", code)
        return "CMAKE_CUDA_COMPILER_VERSION" if has_language else None

    def _nvcc(self, at: int) -> str:
        """Return the build's own nvcc, in terms of the variables that are set before `at`."""
        if self.dialect == "python":
            home = re.search(r"CUDA_?(HOME|PATH)", self.text.replace("cpp_extension", "CUDA_HOME"))
            return f"${{{home[0]}:+${home[0]}/bin/}}nvcc" if home else "nvcc"
        is_command = re.compile(r"\t\w+=\S+ +[^\s-]").match  # with a variable in front of it
        live = (e for e in live_statements(self.text, "make") if not is_command(e.code))
        lines = ((each.end, ASSIGNMENT.match(each.code)) for each in live)
        assigned = [(end, e[1], e[3].partition(" -")[0]) for end, e in lines if e and e[2] != "+="]
        names = (name for _, name, value in assigned if name == "NVCC" or _IS_NVCC.match(value))
        called = re.search(r"(?m)^[\s@]*([^\s=#]*\bnvcc)\s", self.text)
        if name := next(names, None):
            program = f"$({name})" if self.dialect == "make" else f"${name}"
        elif called:
            program = called[1]
        else:
            program = "$(or $(NVCC),nvcc)" if self.dialect == "make" else "${NVCC:-nvcc}"
        later = {name: value.strip() for end, name, value in assigned if end > at}
        if self.dialect == "make":  # its command line may have set them already
            preset = {"CC", "CXX", *(name for end, name, _ in assigned if end <= at)}
            later |= {n: f"$(or $({n}),{value})" for n, value in later.items() if n not in preset}
        for _ in range(len(later)):
            program = re.sub(r"\$[({]?(\w+)[)}]?", lambda e: later.pop(e[1], e[0]), program)
        return program
