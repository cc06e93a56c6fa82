"""Add a step that compiles only the reported file, so that `cudabox repro` can answer early.

Each build tool needs its own shell lines to make one object with the flags of the real build. The
step prints NO_RULE_OF_ITS_OWN and passes if it cannot do so, and the full build then decides.
"""

import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from cudabox.model.environment import WORK
from cudabox.project.draft import DraftStep, RecipeDraft
from cudabox.project.files import ProjectFiles
from cudabox.project.readers.shell import words_of
from cudabox.runner.plan.workload import Workload

FILE_STEP = "reported-file"
TARGET_STEP = "reported-target"  # for a link error; the full build follows it if it passes
NOT_IN_THE_BUILD = "this build has no rule for the reported file"
NO_RULE_OF_ITS_OWN = "the reported file cannot be compiled alone as it is in the build"

# Shell lines up to the end of their last command that configures.
_TYPED_CMAKE = re.compile(r"(?s)(.*[\s;&])?cmake(?! --)(?P<options> (?:>&|[^\n;&|])*)")
# One plain call of make, after commands that do no harm if they run twice.
_ONLY_MAKES = re.compile(
    r"(?P<before>((cd|mkdir -p|export|make clean)\b[^\n;&|]*(&&|[;\n])\s*)*)"
    r"(?P<make>g?make\b[^\n;&|<>`(]*)"
)
# A word that is no option, no value of one, and no assignment.
_GOAL = re.compile(r"(?<! -[CfIj]) +[\w./][\w./+-]*(?= |$)")
# An extension's build with no variable or option that could change a compiler's flags.
_ONLY_INSTALLS = re.compile(
    r"((cd|mkdir -p) \S+\s+)*(pip install( --(verbose|no-[\w-]+))* [\w./]+"
    r"|python[\d.]* setup\.py( (build|build_ext|--inplace))+)"
)
# Run setup.py with only the reported sources. The object stays where the full build finds it,
# and the incomplete library goes elsewhere.
_SETUP_WITH_ONLY = f"""\
import atexit, os, runpy, setuptools, sys
units, whole_setup = sys.argv[1:], setuptools.setup
def setup(ext_modules=(), **options):
    for each in ext_modules:
        each.sources = [path for path in each.sources if os.path.abspath(path) in units]
    if any(each.sources for each in ext_modules):
        atexit.unregister(print)
        whole_setup(ext_modules=[each for each in ext_modules if each.sources], **options)
        sys.exit()
setuptools.setup = setup
atexit.register(print, "{NO_RULE_OF_ITS_OWN}")
sys.argv = ["setup.py", "build_ext", "--build-lib", "/tmp/alone"]
runpy.run_path(os.path.abspath("setup.py"), run_name="__main__")"""


def up_to_the_file(work: Workload) -> Workload:
    """Return the workload without the steps that follow the reported file's step."""
    recipe = work.task.recipe
    last = [step.name for step in recipe.steps].index(FILE_STEP)
    return work.varied(replace(work.task, recipe=replace(recipe, steps=recipe.steps[: last + 1])))


def compiling_first(method: RecipeDraft, units: Sequence[str], files: ProjectFiles) -> RecipeDraft:
    """Return the build method with the step added, if its tool can make a single object."""
    steps = enumerate(method.steps)
    at, build = next(((n, e) for n, e in steps if e.name in ("build", "command")), (0, None))
    words = words_of(build.commands[0]) if build else []
    if build and (typed := _TYPED_CMAKE.match("\n".join(build.commands))):
        folder = re.search(r" -B ?(\S+)", typed["options"])
        otherwise = f"echo {NO_RULE_OF_ITS_OWN}; exit"  # the reporter's build did compile it
        commands = [typed[0], *_with_cmake(units, folder[1] if folder else ".", otherwise)]
    elif words[:2] == ["cmake", "--build"]:
        commands = _with_cmake(units, words[2], f"echo {NOT_IN_THE_BUILD}; exit 1")
    elif words[:3] == ["meson", "compile", "-C"]:
        commands = _with_ninja([posixpath.relpath(e, method.directory) for e in units], words[3])
    elif build and (typed := _ONLY_MAKES.fullmatch("\n".join(build.commands))):
        before = typed["before"].rstrip("&; \n").splitlines()
        commands = [*before, *_with_make(units, typed["make"].strip())]
    elif build and (folder_of_setup := _folder_of_extension(method, build, files)):
        paths = shlex.join(f"{WORK}/{each}" for each in units)
        # Use the build's Python: another has other flags, so the object would be rebuilt.
        python_of_pip = '"$(dirname "$(command -v pip)")"/python'
        python = python_of_pip if "pip " in build.commands[-1] else "python"
        script = [f"{python} - {paths} <<'END'", *_SETUP_WITH_ONLY.split("\n"), "END"]
        commands = [f"cd {shlex.quote(folder_of_setup)}", *script]
    else:
        return method
    step = DraftStep(FILE_STEP, commands)
    return replace(method, steps=[*method.steps[:at], step, *method.steps[at:]])


def linking_first(method: RecipeDraft, target: str) -> RecipeDraft:
    """Return a CMake build with a step that makes the target before the rest, if it has one."""
    steps = []
    for step in method.steps:
        if (words := words_of(step.commands[0]))[:2] == ["cmake", "--build"]:
            folder, known = shlex.quote(f"/{target}.dir"), "CMakeFiles/TargetDirectories.txt"
            exists = f"grep -qF {folder} {words[2]}/{known} || exit 0"
            build = f"{step.commands[0]} --target {shlex.quote(target)}"
            steps.append(DraftStep(TARGET_STEP, [exists, build]))
        steps.append(step)
    return replace(method, steps=steps)


def _folder_of_extension(method: RecipeDraft, build: DraftStep, files: ProjectFiles) -> str | None:
    """Return the folder of the setup.py, if the step only builds a PyTorch extension with it."""
    setup = next((e for e in method.scripts if posixpath.basename(e) == "setup.py"), None)
    if not (setup and _ONLY_INSTALLS.fullmatch("\n".join(build.commands).strip())):
        return None
    text = files.script(setup)
    is_plain = "BuildExtension" in text and not re.search(r"distutils\.core|(?i:cmake)", text)
    return posixpath.join(WORK, posixpath.dirname(setup)) if is_plain else None


def _with_cmake(units: Sequence[str], folder: str, otherwise: str) -> list[str]:
    rules = shlex.join(rf"\.(o|ptx|cubin|fatbin): \S*/{re.escape(each)}$" for each in units)
    in_order = f'for rule in {rules}; do grep -rE --include=build.make "$rule" || true; done'
    return [
        f"cd {folder}",
        f"rules=$({in_order} | grep .) || {{ {otherwise}; }}",
        'while IFS=: read -r file object _; do make -f "$file" "$object"; done <<<"$rules"',
    ]


def _with_ninja(units: Sequence[str], folder: str) -> list[str]:
    queries = "; ".join(f"ninja -t query {shlex.quote(f'../{each}')} || true" for each in units)
    return [
        f"cd {folder}",
        rf"objects=$({{ {queries}; }} | grep '\.o$') || {{ echo {NOT_IN_THE_BUILD}; exit 1; }}",
        "ninja $objects",
    ]


def _with_make(units: Sequence[str], command: str) -> list[str]:
    """Make the object alone if a dry run shows the same command: goals can pass down flags."""
    names = "|".join(re.escape(posixpath.basename(each)) for each in units)
    rule = shlex.quote(rf"^[^#:%= ]+\.o(?=: (\S*/)?({names})( |$))")
    make = _GOAL.sub("", command)
    return [
        f"{command} --dry-run --print-data-base >/tmp/plan 2>/dev/null || true",
        f"objects=$(grep -oP {rule} /tmp/plan) && {make} --dry-run $objects >/tmp/alone 2>&1 &&",
        f"  ! grep -qvxFf /tmp/plan /tmp/alone || {{ echo {NO_RULE_OF_ITS_OWN}; exit; }}",
        f"{make} $objects",
    ]
