"""The engines that can run a sandbox. A new one is a module with an `Engine`, and a row here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EngineKind:
    implementation: str  # `module:callable`, which is imported only if it is used
    needs_this_machine: bool  # its sandboxes cannot be on another host or processor
    keeps_images: bool = False  # it stores images outside the cache folder, for `cache` to list
    is_slow_to_try: bool = False  # if the user names it, no test sandbox precedes its first job
    package: str = ""  # the pip package that it imports, if that may be missing
    warning: str = ""  # set if it isolates nothing, and so is used only if the user names it


# With no `engine` setting, the first that can start a sandbox is taken.
ENGINES = {
    "docker": EngineKind(
        "cudabox.engine.docker.engine:Docker",
        needs_this_machine=False,
        keeps_images=True,
        is_slow_to_try=True,
        package="docker",
    ),
    "bubblewrap": EngineKind(
        "cudabox.engine.bubblewrap.engine:Bubblewrap", needs_this_machine=True
    ),
    "podman": EngineKind(
        "cudabox.engine.podman:Podman",
        needs_this_machine=True,
        keeps_images=True,
        is_slow_to_try=True,
        package="docker",
    ),
    "apptainer": EngineKind("cudabox.engine.apptainer:Apptainer", needs_this_machine=True),
    "proot": EngineKind(
        "cudabox.toolchain.proot:open_proot",
        needs_this_machine=True,
        warning="a step can reach this machine's files, processes and network",
    ),
}
ISOLATING_ENGINES = {name: kind for name, kind in ENGINES.items() if not kind.warning}
LAST_RESORT = (
    "in an unprivileged container use --engine proot, which does not hold a hostile step in"
)
