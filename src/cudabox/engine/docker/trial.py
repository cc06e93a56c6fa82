"""Learn whether a daemon can start a step's container, before anything is downloaded."""

import io
import struct

from cudabox.engine.docker.daemon import Daemon
from cudabox.engine.docker.images import Images
from cudabox.model.errors import EngineError

# For each processor, this has its number in ELF headers and the machine code of exit(0).
_EXIT_PROGRAMS = {
    "x86_64": (62, "b83c000000 31ff 0f05"),  # mov eax, 60; xor edi, edi; syscall
    "aarch64": (183, "a80b80d2 000080d2 010000d4"),  # mov x8, #93; mov x0, #0; svc #0
}
_LOAD_ADDRESS = 0x400000
_FILE_HEADER, _SEGMENT_HEADER = struct.Struct("<16sHHIQQQIHHHHHH"), struct.Struct("<IIQQQQQQ")


def true_program(machine: str) -> bytes:
    """Return an ELF program that exits with 0, so that a trial needs no image or library."""
    e_machine, instructions = _EXIT_PROGRAMS[machine]
    code, start = bytes.fromhex(instructions), _FILE_HEADER.size + _SEGMENT_HEADER.size
    size = start + len(code)
    # See elf(5): an executable with no sections, whose one segment (r-x) is the whole file.
    file_header = _FILE_HEADER.pack(
        *(b"\x7fELF\2\1\1", 2, e_machine, 1, _LOAD_ADDRESS + start, _FILE_HEADER.size, 0, 0),
        *(_FILE_HEADER.size, _SEGMENT_HEADER.size, 1, 0, 0, 0),
    )
    segment = _SEGMENT_HEADER.pack(1, 5, 0, _LOAD_ADDRESS, _LOAD_ADDRESS, size, size, 1 << 16)
    return file_header + segment + code


def try_container(daemon: Daemon, images: Images) -> None:
    output, host = io.BytesIO(), daemon.account.host_options
    options = {"user": daemon.account.user, "network_disabled": True}
    with daemon.store.temporary_folder() as root:
        (root / "true").write_bytes(true_program(daemon.store.context.machine))
        for path in (root, root / "true"):
            path.chmod(0o755)
        try:
            with (
                images.imported_for_now(root) as image,
                daemon.container(image, ["/true"], host=host, **options) as container,
            ):
                ended = daemon.execute(container, output, errors=output)
        except EngineError as error:
            hint = error.hint or _remedy(daemon, error.message)
            raise EngineError(error.message, hint=hint) from None
    if ended.code != 0:
        reason = output.getvalue().decode(errors="replace").strip() or f"exit code {ended.code}"
        message = f"{daemon.product} cannot start a sandbox ({reason})"
        raise EngineError(message, hint=_remedy(daemon, reason))


def _remedy(daemon: Daemon, reason: str) -> str:
    if "policy.json" in reason:
        return "copy the etc/containers/policy.json that came with Podman to ~/.config/containers"
    if "/snap/" in daemon.info.get("DockerRootDir", ""):
        return "Snap's Docker refuses no-new-privileges: install Docker from a package instead"
    if daemon.is_rootless:
        return "it needs newuidmap, and a range for you in /etc/subuid and /etc/subgid"
    return f"check that `{daemon.product.lower()} run` works, or use another --engine"
