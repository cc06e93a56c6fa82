"""The ways to build a project, the likeliest first."""

from collections.abc import Iterator

from cudabox.project.draft import RecipeDraft
from cudabox.project.files import ProjectFiles
from cudabox.project.kinds import KINDS, draft_for

__all__ = ["KINDS", "ways_to_build"]


def ways_to_build(
    project: ProjectFiles, kind: str | None = None, where: str = "", towards: str | None = None
) -> Iterator[RecipeDraft]:
    """Yield a draft for each way to build the project, or raise UsageError if it has none."""
    yield draft_for(project, kind, where)
