"""Proposals for a build whose recipe cudabox has drafted itself, in `init` or `repro`.

Unlike the remedies of a diagnosis, these also use the draft: its scripts, sources and switches.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cudabox.knowledge.providers import providers_of
from cudabox.logs.missing import missing_in
from cudabox.mend.adapting import adaptations
from cudabox.mend.candidates import Candidates
from cudabox.mend.changes import TriedChange
from cudabox.mend.edits import Edit, RecipeEdit, TextEdit, ToolchainEdit
from cudabox.mend.loop import Proposal
from cudabox.mend.patching.files import FileEdit
from cudabox.mend.standards import shows_cpp20
from cudabox.model.recipe import Recipe
from cudabox.model.wording import listed
from cudabox.project.draft import STAND_INS, RecipeDraft
from cudabox.project.loose import compiling_only, given_value
from cudabox.project.macros import open_macros
from cudabox.runner.step.checks import NO_CUDA_COMPILED
from cudabox.runner.step.fetches import failure_to_reach
from cudabox.store.trees import read_listing

_SHORTEST_SUBJECT = 3  # the last word of a switch, such as `mpi` in USE_MPI, must be this long
_OPTIONAL_PART = re.compile(r"test|doc(?=s?$|ument)|example|sample|bench|demo")
_UNDECLARED = re.compile(r"error.*(?:identifier|no member) \"(\w+)|error: '(\w+)' (?:was|does) not")
_OLD_OPENCV_NAME = re.compile(r"CV_[A-Z]|cv[A-Z]|IplImage")
_OLD_OPENCV_FLAGS = (
    "-I/usr/include/opencv4 -include opencv2/imgproc/imgproc_c.h,opencv2/highgui/highgui_c.h,"
    "opencv2/imgcodecs/legacy/constants_c.h,opencv2/videoio/legacy/constants_c.h"
)
# Visual C++'s words, each with the rest of a -D flag that defines it for gcc.
_MSVC_WORDS = {
    "__cdecl": "=",
    "__declspec": "(what)=__declspec_##what -D__declspec_dllexport= -D__declspec_dllimport=",
    "__forceinline": "=inline",
    "__int32": "=int",
    "__int64": "=long",
    "__stdcall": "=",
    "printf_s": "=printf",
}
_AFTER_SUPPLYING, _LAST = 5, 99  # the costs of proposals; the lowest is tried first


def adapting(draft: RecipeDraft, tried: TriedChange) -> Iterator[Proposal[Edit]]:
    """Propose patches for what the build assumes about its author's machine."""
    failure, cuda = tried.trial.failure, tried.trial.cell.text("cuda") or ""
    scripts = (*draft.scripts, *draft.generated)
    paths = [each for each in scripts if each in tried.files.paths]
    has_other_failure = failure and failure.outcome.result.reason != NO_CUDA_COMPILED
    log = "" if has_other_failure else NO_CUDA_COMPILED
    if tried.log:  # read it even after exit code 0, since a build may swallow its errors
        paths += Candidates(tried.work, tried.trial).build_paths(tried.files)
        log = "\n".join([log, *(line.plain for line in tried.log.lines)])
    steps = tried.work.task.recipe.steps
    for edits, why in adaptations(log, tried.files, list(dict.fromkeys(paths)), steps, cuda):
        yield Proposal(edits, why, fault=why, cost=-1, is_sure=True)


def defining(draft: RecipeDraft, tried: TriedChange) -> Iterator[Proposal[Edit]]:
    """Propose flags for nvcc that declare the names, or allow the dialect, of the code."""

    def with_flags(flags: str) -> tuple[Edit, ...]:
        return (TextEdit("NVCC_APPEND_FLAGS", ("build",), "append", flags),)

    log = tried.log.plain if tried.log else ""
    names = sorted({"".join(each) for each in _UNDECLARED.findall(log)})
    if any(map(_OLD_OPENCV_NAME.match, names)):
        why = "OpenCV 4 keeps the names of older versions in other headers"
        yield Proposal(with_flags(_OLD_OPENCV_FLAGS), why, "OpenCV", is_sure=True)
    if draft.kind not in STAND_INS:
        return  # the project has a build of its own, which chooses such flags
    if re.search(r"error: .*\[-fpermissive\]", log):
        why = "gcc refuses by default what Visual C++ and older compilers accept"
        yield Proposal(with_flags("-Xcompiler -fpermissive"), why, "strictness", is_sure=True)
    for word in (each for each in _MSVC_WORDS if re.search(rf"\b{each}\b", log)):
        why = f"only Visual C++ knows {word}"
        yield Proposal(with_flags(f"-D{word}{_MSVC_WORDS[word]}"), why, word, is_sure=True)
    for name in (each for each in names if each.isupper()):
        if value := given_value(tried.files, name):
            why = f"the project's build or README gives {name} this value"
            yield Proposal(with_flags(f"-D{name}={value}"), why, name, is_sure=True)
    # A macro such as CPU_ONLY would end the error by leaving the kernels out.
    harmless = (each for each in open_macros(draft.code) if not each.hides_kernels)
    declaring = [e.name for e in harmless if set(names) & set(re.split(r"\W+", e.with_it))]
    flags = {word for step in draft.steps for line in step.commands for word in line.split()}
    for macro in [each for each in declaring if f"-D{each}" not in flags][:3]:
        why = f"the code uses what `#ifdef {macro}` declares"
        yield Proposal(with_flags(f"-D{macro}"), why, "macro")
    if tried.log and shows_cpp20(tried.log):
        yield Proposal(with_flags("-std=c++20"), "the code may be C++20", is_guess=True)


def switched_off(draft: RecipeDraft, tried: TriedChange) -> Iterator[Proposal[Edit]]:
    """Propose to turn off a build option, such as BUILD_TESTS, whose part of the build fails."""
    command, diagnosis = draft.takes_switches, tried.trial.record.diagnosis
    steps = tuple(step.name for step in draft.steps if command in step.commands)
    if not (tried.log and steps):
        return
    first_error = " ".join(diagnosis.evidence[:1] if diagnosis else ())
    # CMake gives the place of an error, and those of the calls that led there.
    _, _, errors = tried.log.plain.partition("CMake Error")
    places = set(re.findall(r"(\S+:\d+) \(\w+\)", errors.partition("CMake Warning")[0]))
    missing = missing_in(tried.log)
    for switch in sorted(draft.switches, key=lambda each: len(each.places)):
        subject = re.split("[_-]", switch.name.lower())[-1]
        is_distinct = len(subject) >= _SHORTEST_SUBJECT
        lacked = [each for each in missing if is_distinct and subject in each.name.lower()]
        optional = _OPTIONAL_PART.match(subject)
        is_failing = places & switch.places or (optional and optional[0] in first_error.lower())
        if switch.is_on and (lacked or is_failing):
            edit = TextEdit(None, steps[:1], "append", switch.word, old=command)
            why = f"{switch.name} needs {lacked[0]}" if lacked else f"it fails with {switch.name}"
            yield Proposal((edit,), why, cost=_AFTER_SUPPLYING, is_sure=True)


def left_out(draft: RecipeDraft, tried: TriedChange) -> Iterator[Proposal[Edit]]:
    """Propose, as a last resort, to drop the `import` step or a few sources that fail."""
    failure, step = tried.trial.failure, tried.trial.record.failed_step
    if failure is None or tried.log is None:
        return
    # Keep the step for an undefined symbol, which is the build's fault and not the sandbox's.
    if step == "import" and "undefined symbol" not in tried.log.plain:
        why = f"it fails here: {tried.log.plain.strip().splitlines()[-1]}"
        yield Proposal((without_step(step),), why, cost=_LAST, is_sure=True)
    elif step == "build" and draft.kind == "sources":
        outputs = read_listing(tried.work.store, failure.outcome.result.tree or "") or {}
        command, names = compiling_only(failure.node.step.run, outputs, tried.log.plain)
        compiled = sum(each.endswith(".cu.o") for each in outputs)
        # If most files fail, the command is likelier wrong than they are.
        unexplained = set(names) - _lacking_a_header(draft, tried)
        if names and compiled and len(unexplained) <= compiled:
            why = f"this command does not compile these, which are left out: {listed(names)}"
            edits = (TextEdit(None, (step,), "set", command),)
            yield Proposal(edits, why, cost=_LAST, is_sure=True, is_workaround=True)


def _lacking_a_header(draft: RecipeDraft, tried: TriedChange) -> set[str]:
    """Return the sources that include a header which the compiler missed and nothing supplies."""
    missing = missing_in(tried.log) if tried.log else []
    absent = {e.name for e in missing if e.kind == "header" and not providers_of(e)}
    return {
        code.name
        for code in draft.code
        if any(absent.intersection(each.includes) for each in tried.files.with_includes([code]))
    }


def needs_network(tried: TriedChange) -> bool:
    failure = tried.trial.failure
    return bool(failure and failure_to_reach(failure.outcome.log))


def with_network(tried: TriedChange) -> Proposal[Edit]:
    edit = step_with("network", tried.trial.record.failed_step or "", network=True, fetch=True)
    edits = edit, ToolchainEdit("packages", "ca-certificates")
    return Proposal(edits, "the build downloads something", is_sure=True)


def step_with(label: str, name: str, **keys: Any) -> RecipeEdit:
    def applied(recipe: Recipe) -> Recipe:
        steps = (replace(each, **keys) if each.name == name else each for each in recipe.steps)
        return replace(recipe, steps=tuple(steps))

    return RecipeEdit(label, name, applied)


def without_step(name: str) -> RecipeEdit:
    def applied(recipe: Recipe) -> Recipe:
        return replace(recipe, steps=tuple(each for each in recipe.steps if each.name != name))

    return RecipeEdit("without", name, applied)


def in_words(edit: Edit) -> str:
    if isinstance(edit, ToolchainEdit):
        return f"{edit.key}: {edit.value}"
    if isinstance(edit, RecipeEdit):
        return f"{edit.name}: {edit.value}"
    if isinstance(edit, TextEdit) and edit.how == "set":
        return f"{edit.variable}={edit.text}" if edit.variable else f"edit `{edit.steps[0]}`"
    if isinstance(edit, TextEdit):
        what = f"with {edit.text.strip()}" if edit.text.strip() else f"without {edit.old.strip()}"
        return f"{edit.variable or 'the command'} {what}"
    return f"a patch ({edit.label if isinstance(edit, FileEdit) else edit.name})"
