"""The engine for Apptainer and SingularityCE, which need no user namespace if installed setuid."""

import ctypes
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from cudabox.context.machine import require_this_machine
from cudabox.engine.cgroups import read_or_nothing
from cudabox.engine.daemonless import as_root
from cudabox.engine.daemonless.engine import DaemonlessEngine
from cudabox.engine.daemonless.launch import Launch, Layout, in_utf_8
from cudabox.engine.interface import Mount, System
from cudabox.engine.programs import output_of, require_new_enough
from cudabox.engine.proot.keeper import children_of
from cudabox.engine.seccomp import as_if_root
from cudabox.engine.view import View
from cudabox.model.environment import HOSTNAME
from cudabox.model.errors import EngineError, NoSuchEngineError
from cudabox.store.layers import resolve_in
from cudabox.store.store import Store

_ISOLATION = [
    *("--containall", "--no-init", "--no-eval", "--pwd", "/", "--hostname", HOSTNAME),
    # Turn off the mounts and GPU libraries that the site's apptainer.conf could add.
    *("--no-mount", "home,tmp,sys,cwd,hostfs,bind-paths", "--no-nv", "--no-rocm"),
]
_MORE_KERNEL_SETTINGS = ("/proc/irq", "/proc/bus", "/proc/sysrq-trigger")  # root could write these
_BASH = ("/bin/bash", "--norc", "-c")

# This runs inside the sandbox. It checks for a PID namespace, which Apptainer silently omits where
# a site forbids it. It reads the command from a file, since Apptainer passes arguments through
# JSON, which corrupts bytes that are not UTF-8. {command} and {status} are descriptors.
_LAUNCHER = """
(($$ == 1)) || {{ echo "its settings allow no process namespace" >&2; exit 1; }}
while IFS= read -r -d '' word; do words+=("$word"); done <&{command}
echo started >&{status}
exec {command}<&- {status}>&- "${{words[@]}}"
"""
# Apptainer would outlive a killed cudabox, so a subshell kills it when a pipe from cudabox closes.
_DIE_WITH_CUDABOX = '(read -ru {lifeline}; kill -KILL 0) >/dev/null 2>&1 & exec "$@" {lifeline}<&-'
_DROPPED_MOUNT = re.compile(r"(Skipping|Ignoring) .* bind mount|While bind mounting")
_APPTAINER_FAILED = 255
# An Apptainer from `module load` or from conda needs these variables to find its helpers.
_PASSED_VARIABLES = ("PATH", "LD_LIBRARY_PATH")

_LIBC = ctypes.CDLL(None)
_CLONE_NEWNS = 0x20000
_MS_BIND, _MS_REC, _MS_SLAVE = 0x1000, 0x4000, 0x80000


class _Exec(Launch):
    """One `apptainer exec`, whose own exit code does not tell whether the command ran."""

    folders_in_memory = ("/dev", "/dev/shm")
    own_devices: Mapping[str, Path]  # for root only: private copies of /dev/null and the like

    def prepare(self) -> None:
        super().prepare()
        # Apptainer takes devices only from /dev, so bind the copies there in a new mount namespace.
        if (
            self.own_devices
            and _LIBC.unshare(_CLONE_NEWNS) == 0
            and _LIBC.mount(None, b"/", None, ctypes.c_ulong(_MS_REC | _MS_SLAVE), None) == 0
        ):
            for node, copy in self.own_devices.items():
                _LIBC.mount(bytes(copy), node.encode(), None, ctypes.c_ulong(_MS_BIND), None)

    def first_process(self) -> int | None:
        if self.process.returncode is not None:
            return None
        for child in children_of(self.process.pid):
            # "NSpid: 4711 1" means that the child is process 1 of a nested PID namespace.
            if re.search(r"\nNSpid:.*\d\t1\n", read_or_nothing(f"/proc/{child}/status")):
                return child
        return None

    def exit_code(self, stderr: str) -> int | None:
        code: int = self.process.returncode
        has_failed = code < 0 or (code == _APPTAINER_FAILED and "FATAL" in stderr)
        if has_failed or _DROPPED_MOUNT.search(stderr) or not self.read_status():
            return None
        return code


class Apptainer(DaemonlessEngine):
    name = "apptainer"

    def __init__(self, store: Store) -> None:
        require_this_machine(store.context.machine, "Apptainer", "use --engine docker")
        if (program := shutil.which("apptainer") or shutil.which("singularity")) is None:
            hint = "install it or SingularityCE; on a cluster, try `module load` with either name"
            raise NoSuchEngineError("apptainer is not on PATH", hint=hint)
        product, _, version = output_of(program, "--version").strip().partition(" version ")
        is_singularity = product.lower().startswith("singularity")  # `singularity` may be a link
        require_new_enough("SingularityCE" if is_singularity else "Apptainer", version)
        super().__init__(store, program, f"SingularityCE {version}" if is_singularity else version)
        self._is_singularity = is_singularity

    def try_sandbox(self) -> None:
        self._try_bash(hint="it needs user namespaces or a setuid installation")

    def install(
        self, root: Path, script: str, inputs: Path, log: Path, network: bool = False
    ) -> int:
        # Rename these until the script starts, or Apptainer mounts over them and useradd fails.
        for name in ("/etc/passwd", "/etc/group"):
            if (path := root / resolve_in(root, name).lstrip("/")).exists():
                path.rename(f"{path}.cudabox")
                script = f"mv {name}.cudabox {name}\n{script}"
        return super().install(root, script, inputs, log, network)

    def _view(self, system: System) -> View:
        """Add the files that Apptainer mounts over, or it would create them in the cache."""
        placeholders = {"/etc/hostname": f"{HOSTNAME}\n".encode(), "/etc/resolv.conf": b""}
        return super()._view(replace(system, files={**placeholders, **system.files}))

    def _launch(self, layout: Layout, command: Sequence[str], cleanup: ExitStack) -> Launch:
        folder, options = self._new_folder(cleanup), self._options(layout, cleanup)
        words = in_utf_8(as_if_root(command) if layout.is_installation else command)
        command_file = self._new_file(cleanup, b"\0".join(words) + b"\0")
        status = self._new_file(cleanup)
        lifeline, write_end = os.pipe()
        cleanup.callback(os.close, lifeline)
        cleanup.callback(os.close, write_end)
        variables = {name: os.environ[name] for name in _PASSED_VARIABLES if name in os.environ}
        # Keep Apptainer from reading or writing ~/.apptainer or ~/.singularity.
        setting = "SINGULARITY_CONFIGDIR" if self._is_singularity else "APPTAINER_CONFIGDIR"
        variables[setting] = str(folder / "settings")
        outside = [*_BASH, _DIE_WITH_CUDABOX.format(lifeline=lifeline), "bash"]
        apptainer = [self._program, "--quiet", "exec", *options, str(layout.root)]
        inside = [*_BASH, _LAUNCHER.format(command=command_file, status=status)]
        launch = _Exec([*outside, *apptainer, *inside], variables, status, (command_file, lifeline))
        launch.own_devices = as_root.own_devices(folder)
        return launch

    def _options(self, layout: Layout, cleanup: ExitStack) -> list[str]:
        # Apptainer has no option for a tmpfs. So /dev/shm has the kernel's default size, and
        # /var/tmp is on the cache's disk.
        if (layout.shm or 0) > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2:
            message = "Apptainer's /dev/shm holds only half of this machine's memory"
            raise EngineError(message, hint="ask for less `shm`, or use another --engine")
        options, mounts = list(_ISOLATION), list(layout.system)
        if self._is_singularity:
            options.append("--no-oci")
        if not layout.network:
            options += ["--net", "--network", "none"]
        if layout.privileged_profiling:
            options += ["--add-caps", "CAP_SYS_ADMIN"]
        if layout.is_installation:
            options.append("--writable")
        else:
            # This covers the /etc/passwd that Apptainer makes from the host's.
            mounts.insert(0, Mount(layout.root / "etc", "/etc"))
            var_tmp = Mount(self._new_folder(cleanup), "/var/tmp", is_writable=True)
            mounts += [Mount(Path("/sys"), "/sys"), var_tmp, *layout.folders]
        for node in ("/dev/full", *layout.devices):
            mounts.append(Mount(Path(node), node, is_writable=True))
        if os.getuid() == 0:
            options.append("--no-privs")
            paths = [*as_root.kernel_settings(), *filter(os.path.exists, _MORE_KERNEL_SETTINGS)]
            mounts += [Mount(Path(path), path) for path in paths]
        return [*options, *_mount_options(mounts)]


def _mount_options(mounts: Iterable[Mount]) -> list[str]:
    writable_points = _writable_mount_points()
    by_target: dict[str, Mount] = {}
    for mount in mounts:
        for bind in (mount, *_submounts(mount, writable_points)):
            by_target.pop(bind.target, None)  # the last mount of a target must win
            by_target[bind.target] = bind
    return [word for mount in by_target.values() for word in ("--mount", _specification(mount))]


def _specification(mount: Mount) -> str:
    """Return the CSV for --mount, which unlike --bind takes a path with a comma or a colon."""
    fields = ["type=bind", f"source={mount.source}", f"destination={mount.target}"]
    if not mount.is_writable:
        fields.append("ro")
    return ",".join('"' + field.replace('"', '""') + '"' for field in fields)


def _submounts(mount: Mount, writable_points: Iterable[str]) -> Iterator[Mount]:
    """Yield read-only binds for what is mounted below a folder, which `ro` does not cover."""
    inside = f"{os.path.realpath(mount.source)}/"
    for point in writable_points:
        if not mount.is_writable and point.startswith(inside) and os.path.exists(point):
            yield Mount(Path(point), f"{mount.target}/{point.removeprefix(inside)}")


def _writable_mount_points() -> list[str]:
    """Return the host's writable mount points, parents first, but not autofs: access mounts it."""
    # A row is "device point type options ...", and a space in a path is written as \040.
    rows = map(bytes.split, Path("/proc/self/mounts").read_bytes().splitlines())
    points = {row[1] for row in rows if row[2] != b"autofs" and row[3].startswith(b"rw")}
    return sorted(
        os.fsdecode(re.sub(rb"\\(\d{3})", lambda octal: bytes([int(octal[1], 8)]), point))
        for point in points
    )
