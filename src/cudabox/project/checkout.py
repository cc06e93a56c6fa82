"""For `cudabox init`: find out whether a build needs git's history, or lacks its submodules."""

import re

from cudabox.fetch.git.command import has_commits
from cudabox.model.wording import listed
from cudabox.project.draft import RecipeDraft
from cudabox.project.files import ProjectFiles

# Such as `git describe`, `${GIT_EXECUTABLE} rev-parse` or CMake's `git_describe(...)`.
_ASKS_GIT = re.compile(
    r"(?i)(\bgit|GIT_EXE\w*|\bGIT)[)}\"]*\s+(-C\s+\S+\s+)?(describe|rev-parse|rev-list|log)\b"
    r"|\bgit_describe\s*\(|\bgit-version-gen\b"
)


def add_history(project: ProjectFiles, draft: RecipeDraft) -> None:
    asking = next((name for name in draft.scripts if _ASKS_GIT.search(project.script(name))), None)
    if asking is not None and has_commits(project.folder):
        draft.has_history = True
        draft.packages.append("git")
        draft.notes.append(
            f"{asking} asks git for the version, so the source comes with its history. "
            "In CI, check out all of it: `fetch-depth: 0` on GitHub, `GIT_DEPTH: 0` on GitLab."
        )


def empty_submodules(project: ProjectFiles) -> list[str]:
    text = project.read(".gitmodules") if project.file_at(".gitmodules") else ""
    paths = re.findall(r'(?m)^\s*path\s*=\s*"?(.*?)/?"?\s*$', text)
    return [path for path in paths if not any(e.startswith(f"{path}/") for e in project.modes)]


def empty_submodules_note(project: ProjectFiles) -> str | None:
    if not (empty := empty_submodules(project)):
        return None
    return (
        f"These submodules are empty: {listed(empty)}. If the build needs them, run "
        "`git submodule update --init --recursive`, and then init again."
    )
