"""Answer the questions of a diagnosis by running shell scripts in the run's toolchains.

Examples: where is this header, which library defines this symbol, which CUDA versions declare this
name? An answer of None means that the script could not run, and the diagnosis uses the log alone.
"""

import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from cudabox.analysis.diagnosis.witness import Nvcc, Witness
from cudabox.engine.probe import memoised, probe
from cudabox.knowledge.providers import Missing, Provider
from cudabox.model.environment import CUDA_HOME, place_of
from cudabox.model.errors import Cancelled, CudaboxError
from cudabox.model.once import Once
from cudabox.project.files import StoredFiles
from cudabox.project.own import OwnThings
from cudabox.runner.plan.tree import Node
from cudabox.runner.step.state import State
from cudabox.runner.step.steps import Steps
from cudabox.store.trees import read_listing
from cudabox.toolchain.toolchains import Toolchain

_FOLDERS = f"{CUDA_HOME}/ /opt /usr/include /usr/lib /usr/lib64 /usr/local/include /usr/local/lib"

# Symbol names are plain text in a library, so a quick grep rules out most files before nm.
_FIND_DEFINING_LIBRARIES = f"""
shopt -s nullglob
for file in {CUDA_HOME}/{{lib64,lib64/stubs,nvvm/lib64,extras/CUPTI/lib64}}/lib*.so \\
        {CUDA_HOME}/lib64/libcu{{dadevrt,libos}}.a /usr/{{lib/*-linux-gnu,lib64}}/lib*.so; do
    [[ $file == */libc.so ]] || ! grep -qsF "$1" "$file" && continue
    [[ $file == *.a ]] && options=-g || options=-D
    nm $options --defined-only "$file" 2>&- | grep -E " $1(@|$)" >/dev/null && echo "$file"
done
"""
_FIND_DECLARATION = f"""
grep -rhw -e "$1" {CUDA_HOME}/include/ | grep -vE '^\\s*(/?\\*|//)' | head -1
"""
# For each nvcc on PATH, print its path, its real path, and whether nvcc.profile lies beside it.
_LIST_NVCCS = """
for path in $(type -ap nvcc); do
    echo "$path|$(/usr/bin/readlink -f "$path")|$([ -e "${path%/*}/nvcc.profile" ] && echo yes)"
done
"""


class Questions:
    """Runs the scripts of a run's diagnoses in its toolchains, and remembers their output."""

    def __init__(self, steps: Steps, toolchains: Iterable[Toolchain] = ()) -> None:
        self.store = steps.store
        self.steps = steps
        self.toolchains = {each.record.cuda: each for each in toolchains}
        self._once = Once()

    def ask(self, toolchain: Toolchain, script: str, argument: str) -> list[str] | None:
        """Run a script with `argument` as $1, and return its lines of output."""
        full_script = f"set +e +o pipefail -- {shlex.quote(argument)}\n{script}\nexit 0"

        def run() -> list[str]:
            with probe(self.store, self.steps.run_job, toolchain.system, full_script) as answer:
                if not answer.ok:
                    raise CudaboxError(answer.output)
                return answer.output.splitlines()

        def remembered() -> list[str]:
            if not toolchain.is_reproducible:
                return run()
            return memoised(self.store, toolchain.system, full_script, run)

        with suppress(Cancelled, CudaboxError, OSError):
            return self._once((toolchain.record.id, full_script), remembered)
        return None


class SandboxWitness(Witness):
    """Answers a diagnosis's questions from the toolchain and the files of one failed step."""

    def __init__(self, questions: Questions, node: Node, state: State) -> None:
        self._questions = questions
        self._node = node
        self._state = state
        self.cuda = state.toolchain.record.cuda

    def locate(self, name: str) -> list[str] | None:
        if not re.fullmatch(r"[\w+./-]+", name):
            return None
        script = f'find {_FOLDERS} -path "*/$1" ! -type d 2>/dev/null | head -20'
        found = self._questions.ask(self._state.toolchain, script, name)
        files = read_listing(self._questions.store, self._state.tree) or {}
        in_work = [place_of(path) for path in files if f"/{path}".endswith(f"/{name}")]
        return None if found is None else in_work + found

    def has_own(self, missing: Missing, provider: Provider) -> bool:
        """Tell whether the package would replace a generated or submodule file of the project."""
        store = self._questions.store
        files = StoredFiles(store, read_listing(store, self._state.tree) or {})
        return OwnThings(files).rule_out(missing, provider)

    def defining(self, symbol: str) -> list[str] | None:
        return self._questions.ask(self._state.toolchain, _FIND_DEFINING_LIBRARIES, symbol)

    def declaring(self, name: str) -> dict[str, bool]:
        failed, ask = self._state.toolchain, self._questions.ask
        toolchains = self._questions.toolchains | {failed.record.cuda: failed}
        answers = {cuda: ask(each, _FIND_DECLARATION, name) for cuda, each in toolchains.items()}
        return {cuda: bool(lines) for cuda, lines in answers.items() if lines is not None}

    def nvccs(self) -> list[Nvcc] | None:
        store, steps = self._questions.store, self._questions.steps
        with suppress(Cancelled, CudaboxError, OSError), store.temporary_folder() as folder:
            job, _ = steps.lay_out(self._node, self._state, 1, folder)
            steps.run_job(replace(job, script=_LIST_NVCCS, timeout=60, network=False))
            rows = (line.split("|") for line in job.log.read_text(errors="replace").splitlines())
            return [Nvcc(row[0], row[1], bool(row[2])) for row in rows if len(row) == 3]
        return None
