"""`--dry-run --format github`: a job for each shard, as a workflow's `strategy.matrix`."""

import json
import shlex

from cudabox.model.wording import listed
from cudabox.runner.plan.request import Request
from cudabox.runner.plan.shards import cut
from cudabox.runner.plan.tree import Plan

MOST_JOBS = 256  # GitHub's limit for one matrix

_MOST_TOOLCHAINS_NAMED = 2


def job_matrix(plan: Plan, request: Request, most: int) -> str:
    """Return GitHub's job matrix as one line of JSON.

    Each key of an entry other than `name` is an input of cudabox's GitHub Action.
    """
    count = min(most, len({root.toolchain for root in plan.roots}))
    entries = [
        {
            "name": listed(list(map(str, specs)), _MOST_TOOLCHAINS_NAMED),
            "recipe": str(request.recipe),
            "shard": f"{number}/{count}",
            "args": shlex.join(_options(request)),
        }
        for number, specs in enumerate(cut(plan, count), 1)
    ]
    return json.dumps({"include": entries})


def _options(request: Request) -> list[str]:
    """Return the options of the request, except those that say where the results go."""
    switches = {
        "--no-cache": request.no_cache,
        "--retry-failed": request.retry_failed,
        "--fail-fast": request.fail_fast,
        "--require-gpu": request.require_gpu,
    }
    words = [*request.options(), *(word for cell in request.cells for word in ("--cell", cell))]
    words += ["--jobs", str(request.flags["jobs"])] if request.flags.get("jobs") else []
    words += ["--cover", request.cover] if request.cover else []
    return words + [name for name, is_on in switches.items() if is_on]
