"""Write *guards*: the `if`s with which a patched build file tests its toolchain."""

import re
import textwrap
from dataclasses import dataclass

from cudabox.mend.patching import own_nvcc
from cudabox.mend.patching.dialects import ENABLE_CUDA, FIND_CUDA, IMPORT_OF_TORCH, Dialect, code_of

# CMake's variables with the toolkit's version, each with a regex for code that shows it is set.
_CMAKE_VERSIONS = {
    "CUDA_VERSION": rf"{FIND_CUDA}|include\s*\(\s*FindCUDA\s*\)",
    "CMAKE_CUDA_COMPILER_VERSION": f"{ENABLE_CUDA}|CMAKE_CUDA_COMPILER_VERSION",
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
    """The compilers that accept a flag. The guard tries the flag, since no CUDA version tells."""

    compiler: str  # a key of `_COMPILERS`
    flag: str

    @property
    def arguments(self) -> str:
        """Arguments that try the flag and write no file. A host compiler also asks its linker."""
        if self.compiler == "NVCC":
            return f"{self.flag} -E -x c++ /dev/null"
        return f"{self.flag} -x {'c' if self.compiler == 'CC' else 'c++'} /dev/null -Wl,--version"


@dataclass(frozen=True)
class FromTorch:
    """The releases of PyTorch from this one on. Only a setup.py can ask for that."""

    release: str


# The toolchains that an edit is for. A string is their first CUDA version, or empty for all.
Since = str | TakesFlag | FromTorch


@dataclass(frozen=True)
class Guard:
    """A test of whether the toolchain is `since` or later. With no nvcc, it counts as earlier."""

    text: str  # of the whole file
    dialect: Dialect
    since: Since
    user: int | None = None  # the offset of the statement that it serves, if that is far below it

    def around(self, at: int, indent: str, before: str, since: str) -> str:
        """Return an `if` for the offset `at`, with the lines for each side. One may be empty."""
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
        opening = self._cmake_probe(at, test) + opening.format(test) + "\n"
        if self.dialect == "make" and indent.startswith("\t"):  # a tab starts a command
            indent = step = ""
        sides = [textwrap.indent(each, step) for each in (before, since) if each]
        body = f"{indent}{otherwise}\n".join(sides)
        return textwrap.indent(opening, indent) + body + textwrap.indent(closing, indent)

    def inline(self, at: int, before: str, since: str) -> str:
        """Return a command substitution that gives one of two values, where no `if` can stand."""
        # Autoconf takes brackets for quotes, so write `[7-9]` as `(7|8|9)`.
        digits = {f"[{n}-9]": f"({'|'.join('0123456789'[n:])})" for n in range(10)}
        test = re.sub(r"\[\d-9\]", lambda found: digits[found[0]], self._command(at))
        old, new = (" ".join(each.replace("\\\n", " ").split()) for each in (before, since))
        shell = "shell " if self.dialect == "make" else ""
        return f"$({shell}{test} && echo '{new}' || echo '{old}')"

    def test(self, at: int, *, is_before: bool = True) -> str:
        """Return the condition for one side, as the file's `if` takes it at the offset `at`."""
        if self.dialect == "shell":
            return f"{'! ' if is_before else ''}{self._command(at)}"
        if self.dialect == "make":
            command = f"{self._command(at)} && echo yes"
            if isinstance(self.since, str):
                command = f"{self.nvcc(at)} --version 2>/dev/null | grep -E '{self._banner}'"
            return f"{'ifeq' if is_before else 'ifneq'} ($(shell {command}),)"
        sign, negation = ("<", "not ") if is_before else (">=", "")
        if isinstance(self.since, FromTorch):  # PyTorch's versions compare by their numbers
            return f'torch.__version__ {sign} "{self.since.release}"'
        if self.dialect == "meson":
            return self._in_meson(at, sign, negation)
        if self.dialect == "python":
            return self._in_python(at, sign, negation)
        if isinstance(self.since, TakesFlag):
            return f"{negation.upper()}FLAG_STATUS EQUAL 0"
        if not self.nvcc(at) and (variable := self._cmake_variable(at)):
            return f"{'' if is_before else 'NOT '}{variable} VERSION_LESS {self.since}"
        return f'{negation.upper()}NVCC_BANNER MATCHES "{self._banner}"'

    def _in_meson(self, at: int, sign: str, negation: str) -> str:
        if not isinstance(self.since, TakesFlag):
            version = "meson.get_compiler('cuda').version()"
            if nvcc := self.nvcc(at):
                printed = f"run_command({nvcc}, '--version', check: true).stdout()"
                version = f"{printed}.split('release ')[1].split(',')[0]"
            return f"{version}.version_compare('{sign}{self.since}')"
        if self.since.compiler == "NVCC" and (nvcc := self.nvcc(at)):
            run = f"run_command({nvcc}, {self.since.arguments.split()}, check: false)"
            return f"{run}.returncode() {'!=' if negation else '=='} 0"
        has = "has_link_argument" if self.since.flag.startswith("-Wl,") else "has_argument"
        language = _COMPILERS[self.since.compiler][2]
        return f"{negation}meson.get_compiler('{language}').{has}('{self.since.flag}')"

    def _in_python(self, at: int, sign: str, negation: str) -> str:
        if isinstance(self.since, TakesFlag) and self.since.compiler != "NVCC":
            return f'{negation}os.system("{self._command(at)}") == 0'
        home = re.search(r"CUDA_?(HOME|PATH)", self.text.replace("cpp_extension", "CUDA_HOME"))
        # `start` opens a Python string with the nvcc to call. The arguments will close it.
        start = f'"${{{home[0]}:+${home[0]}/bin/}}nvcc' if home else '"nvcc'
        if nvcc := self.nvcc(at):
            start = f'str({nvcc}) + "'
        if isinstance(self.since, TakesFlag):
            return f'{negation}os.system({start} {self.since.arguments} >/dev/null 2>&1") == 0'
        # PyTorch refuses an nvcc of another major version, but not of another minor one.
        has_torch = IMPORT_OF_TORCH.search(self.text, 0, at)
        if has_torch and not nvcc and "." not in str(self.since):
            return f"float(torch.version.cuda or 0) {sign} {self.since}"
        return f'{negation}re.search("{self._banner}", subprocess.getoutput({start} --version"))'

    @property
    def _banner(self) -> str:
        """A regex for `nvcc --version` from `since` on. CUDA 10 cannot list its architectures."""
        major, _, minor = str(self.since).partition(".")
        if major == "9":
            return "release (9|1[0-9])"
        if minor in ("", "0"):
            return f"release 1[{major[1]}-9]"
        return f"release ({major}.[{minor}-9]|1[{int(major[1]) + 1}-9])"

    def _command(self, at: int) -> str:
        """Return a shell command that succeeds from `since` on."""
        if not isinstance(self.since, TakesFlag):
            return f"{self.nvcc(at)} --version | grep -qE '{self._banner}'"
        name = self.since.compiler
        host = f"$({name})" if self.dialect == "make" else _COMPILERS[name][0]
        program = self.nvcc(at) if name == "NVCC" else host
        return f"{program} {self.since.arguments} >/dev/null 2>&1"

    def _cmake_probe(self, at: int, test: str) -> str:
        """Return the CMake lines that run the compiler for this test, if it needs any."""
        if isinstance(self.since, TakesFlag) and self.dialect == "cmake":
            name = self.since.compiler
            rest = f"{self.since.arguments} RESULT_VARIABLE FLAG_STATUS OUTPUT_QUIET ERROR_QUIET"
        elif "NVCC_BANNER" in test:
            name, rest = "NVCC", "--version OUTPUT_VARIABLE NVCC_BANNER"
        else:
            return ""
        if name == "NVCC" and (nvcc := self.nvcc(at)):
            search = own_nvcc.later_search_in_cmake(self.text, at, nvcc)
            return f"{search}execute_process(COMMAND {nvcc} {rest})\n"
        search = f"find_program({name}_PROGRAM NAMES {_COMPILERS[name][1]})\n"
        lines = f"{search}execute_process(COMMAND ${{{name}_PROGRAM}} {rest})\n"
        return "" if "NVCC_BANNER" in test and lines in self.text[:at] else lines

    def _cmake_variable(self, at: int) -> str | None:
        """Return a variable that holds the toolkit's version by the time CMake gets here."""
        code = code_of(self.text)
        # Only FindCUDA sets CUDA_VERSION. Projects also test it by mistake, or have their own.
        is_overridden = re.search(r"(?i:set)\s*\(\s*CUDA_VERSION\s", code)
        for name, setter in _CMAKE_VERSIONS.items():
            is_set = re.search(f"(?i){setter}", code[:at])
            if is_set and not (is_overridden and name == "CUDA_VERSION"):
                return name
        if is_overridden or re.search(f"(?i){'|'.join(_CMAKE_VERSIONS.values())}", code):
            return None
        # If this file uses CUDA without looking for it, another file has set the variable.
        if re.search(r"CUDA_NVCC_(FLAGS|EXECUTABLE)|(?i:cuda_add_)", code):
            return "CUDA_VERSION"
        has_language = re.search(r"\.cu\b|(?i:target)[^)]*(\bCUDA_[AS]|:CUDA>|cuda_std)", code)
        return "CMAKE_CUDA_COMPILER_VERSION" if has_language else None

    def nvcc(self, at: int) -> str | None:
        """Return the build's own nvcc as the file names it, or None if the build tool knows it."""
        user = at if self.user is None else self.user
        if self.dialect == "cmake":
            knows_a_version = self._cmake_variable(at) is not None
            return own_nvcc.in_cmake(self.text, at, user, knows_a_version=knows_a_version)
        if self.dialect == "meson":
            return own_nvcc.in_meson(self.text, at, user)
        if self.dialect == "python":
            # PyTorch's extensions are built with the nvcc that PyTorch finds.
            return None if "cpp_extension" in self.text else own_nvcc.in_python(self.text, at)
        return own_nvcc.in_make_or_shell(self.text, self.dialect, at, user)
