"""The user's settings. A flag overrides a CUDABOX_* variable, which overrides config.yaml."""

import math
import os
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Annotated, Any, get_args

import platformdirs
import yaml

from cudabox.model.addresses import keep_private
from cudabox.model.durations import parse_seconds
from cudabox.model.engines import ENGINES
from cudabox.model.errors import UsageError, suggest
from cudabox.model.images import parse_mirror, parse_template
from cudabox.model.limits import Limits, parse_size, size_in_words
from cudabox.model.toolkit_sources import SLIM, TOOLKIT_SOURCES

LOCAL, SLURM = "local", "slurm"
NVIDIA_REDIST = "https://developer.download.nvidia.com/compute/cuda/redist"

# Below the lower bounds a sandbox does not start. The upper bounds are the kernel's.
_LEAST_MEMORY, _MOST_MEMORY = 32 * 10**6, 2**60
_FEWEST_PROCESSES, _MOST_PROCESSES = 16, 3 * 10**6
_LEAST_LOG = 1000
_LEAST_JOB_MEMORY = 200 * 10**6

# The sbatch options that the user may not give: cudabox needs these, and has settings for others.
_RESERVED_OPTIONS = (
    *("array", "chdir", "clusters", "error", "hold", "job-name"),
    *("nodes", "ntasks", "output", "requeue", "wait", "wrap"),
)
_WHY_REFUSED = {
    **{name: f"use slurm-{name}" for name in ("partition", "account", "time")},
    "cpus-per-task": "use slurm-cpus",
    "mem": "use slurm-memory",
    **dict.fromkeys(_RESERVED_OPTIONS, "that one is cudabox's to choose"),
}

SbatchOptions = tuple[tuple[str, str | bool], ...]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise ValueError(suggest(text, choices))
        return text

    return parse


def _count(text: str, least: int = 1) -> int:
    if not text.isdecimal() or int(text) < least:
        raise ValueError(f"give a whole number, {least} or more")
    return int(text)


def _or_none(parse: Callable[[str], object], value: str | None = None) -> Callable[[str], object]:
    """Also accept `none`, as `value`. That is "none" where None already means "detect it"."""
    return lambda text: value if text.lower() == "none" else parse(text)


def _size_at_least(least: int, text: str) -> int:
    if (size := parse_size(text)) < least:
        raise ValueError(f"give {size_in_words(least)} or more, with its unit, or `none`")
    return size


def _memory(text: str) -> int | Fraction:
    if not text.endswith("%"):
        return min(_size_at_least(_LEAST_MEMORY, text), _MOST_MEMORY)
    if not re.fullmatch(r"(100|[1-9][0-9]?) ?%", text):
        raise ValueError("give a share from 1% to 100%, a size such as 8GB, or `none`")
    return Fraction(int(text[:-1]), 100)


def _processes(text: str) -> int:
    if not text.isdecimal() or int(text) < _FEWEST_PROCESSES:
        raise ValueError(f"give a whole number, {_FEWEST_PROCESSES} or more, or `none`")
    return min(int(text), _MOST_PROCESSES)


def _boolean(text: str) -> bool:
    yes, no = ("true", "1", "yes", "on"), ("false", "0", "no", "off")
    return _one_of(*yes, *no)(text.lower()) in yes


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))


def _paths(text: str) -> tuple[Path, ...]:
    return tuple(_path(part) for part in text.split(":") if part)


def _file(text: str) -> Path:
    if not _path(text).is_file():
        raise ValueError("there is no such file")
    return _path(text).resolve()


def _address(text: str) -> str:
    if not text.startswith(("http://", "https://")):
        raise ValueError("give an address that starts with http:// or https://")
    return text.rstrip("/")


def _slurm_name(text: str) -> str:
    if not re.fullmatch(r"[\w.,+@/-]+", text):
        raise ValueError("give the name as Slurm has it, with no spaces")
    return text


def _minutes(text: str) -> int:
    seconds = parse_seconds(text) if text[-1:].isalpha() else None  # a bare 30 would be ambiguous
    if seconds is None:
        raise ValueError("write it with its unit, as 30m, 2h or 1h30m")
    return math.ceil(seconds / 60)


def _sbatch_options(text: str) -> SbatchOptions:
    options: list[tuple[str, str | bool]] = []
    for word in shlex.split(text):
        if not (match := re.fullmatch(r"--([a-z][a-z-]*)(?:=(.+))?", word)):
            raise ValueError("write sbatch's long options, as --qos=debug --exclusive")
        if match[1] in _WHY_REFUSED:
            raise ValueError(f"leave --{match[1]} out: {_WHY_REFUSED[match[1]]}")
        options.append((match[1], match[2] or True))
    return tuple(options)


@dataclass(frozen=True)
class Settings:
    """Each field is a setting. Its annotation has the parser, whose ValueError is the hint."""

    cache: Annotated[Path, lambda text: _path(text).resolve()] = field(
        default_factory=lambda: platformdirs.user_cache_path("cudabox")
    )
    out: Annotated[Path, _path] = Path(".cudabox/runs")
    engine: Annotated[str | None, _one_of(*ENGINES)] = None
    toolkits: Annotated[str, _one_of(*TOOLKIT_SOURCES)] = SLIM
    toolkit_dirs: Annotated[tuple[Path, ...], _paths] = ()
    rules: Annotated[tuple[Path, ...], _paths] = ()
    jobs: Annotated[int, _count] = field(default_factory=cores)
    gpus: Annotated[str | None, str] = None
    offline: Annotated[bool, _boolean] = False
    cache_limit: Annotated[int | None, _or_none(parse_size)] = 50 * 10**9
    # Bytes, or a share of the machine's memory.
    memory_limit: Annotated[int | Fraction | None, _or_none(_memory)] = Fraction(9, 10)
    process_limit: Annotated[int | None, _or_none(_processes)] = field(
        default_factory=lambda: max(8192, 256 * cores())
    )
    log_limit: Annotated[int | None, _or_none(partial(_size_at_least, _LEAST_LOG))] = 50 * 10**6
    image: Annotated[str | None, lambda text: parse_template(text) and text] = None
    registry_mirror: Annotated[str | None, _or_none(parse_mirror, "none")] = None
    conda_channel: Annotated[str, str] = "conda-forge"
    pip_index: Annotated[str | None, _or_none(_address, "none")] = None
    redist_mirror: Annotated[str | None, _or_none(_address)] = NVIDIA_REDIST
    debian_mirror: Annotated[str | None, _address] = None
    snapshot_mirror: Annotated[str | None, _or_none(_address, "none")] = None
    ca_file: Annotated[Path | None, _file] = None
    on: Annotated[str, _one_of(LOCAL, SLURM)] = LOCAL
    slurm_partition: Annotated[str | None, _slurm_name] = None
    slurm_gpu_partition: Annotated[str | None, _slurm_name] = None
    slurm_gpu_type: Annotated[str | None, _slurm_name] = None
    slurm_account: Annotated[str | None, _slurm_name] = None
    slurm_time: Annotated[int | None, _minutes] = None
    slurm_cpus: Annotated[int, _count] = 4
    slurm_memory: Annotated[int | None, _or_none(partial(_size_at_least, _LEAST_JOB_MEMORY))] = None
    slurm_options: Annotated[SbatchOptions, _sbatch_options] = ()
    slurm_gpu_options: Annotated[SbatchOptions, _sbatch_options] = ()
    slurm_retries: Annotated[int, partial(_count, least=0)] = 2
    slurm_max_jobs: Annotated[int, _count] = 200
    slurm_wait: Annotated[int | None, _or_none(_minutes)] = 24 * 60
    slurm_network: Annotated[bool, _boolean] = False

    @property
    def allows_registries(self) -> bool:
        return self.registry_mirror != "none"

    def limits(self, machine_memory: int) -> Limits:
        memory = self.memory_limit
        if isinstance(memory, Fraction):
            memory = max(_LEAST_MEMORY, int(memory * machine_memory))
        return Limits(memory, self.process_limit, self.log_limit)


_PARSERS = {each.name.replace("_", "-"): get_args(each.type)[1] for each in fields(Settings)}


def load_settings(flags: Mapping[str, object]) -> Settings:
    """Read the settings. `flags` maps their names to the command line's values, or to None."""
    override = os.environ.get("CUDABOX_CONFIG")
    file = _path(override) if override else platformdirs.user_config_path("cudabox") / "config.yaml"
    texts = _read_file(file)
    for name in _PARSERS:
        variable = "CUDABOX_" + name.upper().replace("-", "_")
        if flags.get(name) is not None:
            texts[name] = (str(flags[name]), f"--{name}")
        elif os.environ.get(variable):
            texts[name] = (os.environ[variable], variable)
    values: dict[str, Any] = {}
    for name, (text, where) in texts.items():
        keep_private(text)
        try:
            values[name.replace("-", "_")] = _PARSERS[name](text)
        except ValueError as error:
            raise UsageError(f"`{text}` will not do", hint=str(error), where=where) from None
    if values.get("on") == SLURM:  # this machine's cores and Docker say nothing of a compute node
        cpus = values.get("slurm_cpus", Settings.slurm_cpus)
        values = {"engine": "bubblewrap", "jobs": cpus} | values
    return Settings(**values)


def _read_file(path: Path) -> dict[str, tuple[str, str]]:
    """Return each setting in the user's file: its text, and its place as FILE:LINE."""
    try:
        root = yaml.compose(path.read_bytes(), yaml.BaseLoader)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, yaml.YAMLError) as error:
        raise UsageError(" ".join(str(error).split()), where=str(path)) from None
    if root is None:
        return {}
    if not isinstance(root, yaml.MappingNode):
        raise UsageError("not a settings file", hint="write `name: value` lines", where=str(path))
    texts = {}
    for key, node in root.value:
        name, where = str(key.value), f"{path}:{key.start_mark.line + 1}"
        if name not in _PARSERS:
            raise UsageError(f"unknown setting `{name}`", hint=suggest(name, _PARSERS), where=where)
        is_list = _PARSERS[name] is _paths and isinstance(node, yaml.SequenceNode)
        items = node.value if is_list else [node]
        if not all(isinstance(item, yaml.ScalarNode) for item in items):
            raise UsageError(f"`{name}` takes plain text", where=where)
        if text := ":".join(item.value for item in items):
            texts[name] = (text, where)
    return texts
