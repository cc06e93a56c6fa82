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
    one_first: bool  # whether a step's variants wait for one to fill the compiler cache
    processor: str = field(default_factory=platform.machine)  # of the submitting host

    @classmethod
    def of(cls, run_id: str, task: Task, policy: CachePolicy) -> "Terms":
        given = vars(task.settings).items()
        texts = {name: value for name, value in given if isinstance(value, str)}
        withheld = tuple(name for name, text in texts.items() if safe_to_show(text) != text)
        changes: dict[str, Any] = dict.fromkeys(withheld)
        # A job starts in another folder.
        changes["toolkit_dirs"] = tuple(folder.absolute() for folder in task.settings.toolkit_dirs)
        settings = replace(task.settings, **changes)
        may_profile, one_first = "profiling" in task.allowed, task.caches_compiles
        return cls(run_id, settings, withheld, policy, task.needs, may_profile, one_first)

    @property
    def job_name(self) -> str:
        return f"cudabox-{self.run_id}"

    def settings_on_node(self) -> Settings:
        """Restore the withheld settings from the variables and the file, where the run got them."""
        own = vars(load_settings({})) if self.withheld else {}
        return replace(self.settings, **{name: own[name] for name in self.withheld})
