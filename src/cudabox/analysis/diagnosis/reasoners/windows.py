"""Diagnoses a Visual Studio that does not fit the toolkit, and rewords advice for Windows."""

from cudabox.analysis.diagnosis.reasoners.clue import Clue, Verdict
from cudabox.knowledge.gpus import msvc_versions
from cudabox.logs.entities import vocabulary

# For the first _MSC_VER of each Visual Studio, its year.
_YEARS = {1950: 2026, 1930: 2022, 1920: 2019, 1910: 2017, 1900: 2015, 1800: 2013}
_HEADERS_UNKNOWN_TO_NVCC = Verdict(
    "host-compiler",
    "nvcc fails in MSVC's own headers, most often since this MSVC is newer than it knows",
    "Use a newer CUDA, or add an older MSVC toolset in the Visual Studio Installer and choose it "
    "with `vcvars64.bat -vcvars_ver=14.XX`. Check that the x64 cl.exe is used, and try -std=c++17.",
    "msvc",
    is_weak=True,
    is_guess=True,
)


def in_windows_words(verdict: Verdict) -> Verdict:
    """Replace Linux's terms with those of Windows, and drop advice that only applies to Linux."""
    words = vocabulary()
    return verdict.reworded(words["windows_words"], words["platforms"]["only_linux"])


def _toolset(msvc: int) -> str:
    year = next((year for first, year in _YEARS.items() if msvc >= first), 2012)
    studio = f"Visual Studio {year}"
    return f"MSVC 14.{msvc % 100} ({studio})" if year > 2015 else studio


def unfit_visual_studio(clue: Clue) -> Verdict | None:
    """Explain nvcc's `refusal` of an MSVC, or an error in an MSVC `header` (the rule's groups)."""
    toolkits, msvc = msvc_versions(), int(clue.scene.facts.msvc or 0)  # 0 if unknown
    oldest, newest = toolkits.get(clue.cuda or "", (0, 0))
    is_unsupported = not oldest <= msvc <= newest and (msvc or "refusal" in clue.groups)
    if not newest or not is_unsupported:
        return _HEADERS_UNKNOWN_TO_NVCC if "header" in clue.groups else None
    is_too_old = 0 < msvc < oldest
    limit = f"from {_toolset(oldest)} on" if is_too_old else f"up to {_toolset(newest)}"
    cause = f"CUDA {clue.cuda} supports only host compilers {limit}"
    cause += f", and this is {_toolset(msvc)}" if msvc else ""
    fitting = [
        cuda for cuda, (low, high) in toolkits.items() if low <= (msvc or newest + 1) <= high
    ]
    other = f"CUDA {fitting[0]} to {fitting[-1]}" if fitting else "a newer CUDA"
    advice = (
        f"Use {other}. Or add a supported toolset in the Visual Studio Installer, and build in a "
        "prompt where `vcvars64.bat -vcvars_ver=14.XX` chose it (for CMake, -T version=14.XX). "
        "-allow-unsupported-compiler skips nvcc's check, at your risk."
    )
    return Verdict("host-compiler", cause, advice, "msvc", is_weak="refusal" not in clue.groups)
