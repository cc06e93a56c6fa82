"""What all the jobs of a run are told. It is written to the cache, so it must hold no secret."""

import platform
from dataclasses import dataclass, field, replace
from typing import Any

from cudabox.context.settings import Settings, load_settings
from cudabox.model.addresses import safe_to_show
from cudabox.runner.plan.request import Task
from cudabox.runner.step.state import CachePolicy
from cudabox.toolchain.toolchains import Needs


@dataclass(frozen=True)
class Terms:
    run_id: str
    settings: Settings
    withheld: tuple[str, ...]  # the settings that hold a login
    policy: CachePolicy
    needs: Needs
    may_profile: bool
    one_first: bool
    processor: str = field(default_factory=platform.machine)  # of the submitting host

    @classmethod
    def of(cls, run_id: str, task: Task, policy: CachePolicy) -> "Terms":
        given = vars(task.settings).items()
        withheld = tuple(
            name for name, each in given if isinstance(each, str) and safe_to_show(each) != each
        )
        changes: dict[str, Any] = dict.fromkeys(withheld)
        # A job starts in another folder.
        changes["toolkit_dirs"] = tuple(each.absolute() for each in task.settings.toolkit_dirs)
        settings, may_profile = replace(task.settings, **changes), "profiling" in task.allowed
        return cls(
            run_id, settings, withheld, policy, task.needs, may_profile, task.caches_compiles
        )

    @property
    def job_name(self) -> str:
        return f"cudabox-{self.run_id}"

    def settings_on_node(self) -> Settings:
        """No flag gives a login, so a job finds it where its run did."""
        own = vars(load_settings({})) if self.withheld else {}
        return replace(self.settings, **{name: own[name] for name in self.withheld})
