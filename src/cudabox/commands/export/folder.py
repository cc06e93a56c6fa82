"""Write the folder of `cudabox export`, completely or not at all, and never over another file."""

import os
import shutil
import tarfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from cudabox.commands.export.export import Export
from cudabox.model.errors import CudaboxError, UsageError
from cudabox.model.recipe import FolderSource
from cudabox.runner.step.kernel_watch import WATCHER_FOLDER
from cudabox.store.archives import add_to_tar
from cudabox.store.store import Store
from cudabox.store.trees import restore


def check_free(folder: Path) -> None:
    if os.path.lexists(folder) and (not folder.is_dir() or os.listdir(folder)):
        hint = "remove it, or name a new folder with --out"
        raise UsageError("it exists, and is not an empty folder", hint=hint, where=str(folder))


def write_export(store: Store, export: Export, texts: Mapping[str, str], folder: Path) -> list[str]:
    """Write the `texts`, by file name, and the archives. Return the names of all the files."""
    with store.temporary_folder() as scratch, store.context.observer.activity(f"writing {folder}"):
        staging = scratch / "export"
        staging.mkdir()
        for name, text in texts.items():
            (staging / name).write_text(text, "utf-8", "surrogateescape")
        # An archive keeps the modes, links and times that git, zip and COPY would lose.
        restore(store, export.source, scratch / "source")
        _pack(store, scratch / "source", staging / "source.tar.gz")
        if export.compiler and export.compiler.carried:
            _pack(store, export.compiler.carried.source, staging / "compiler.tar.gz")
        if export.tools:
            _pack(store, export.tools.source, staging / "tools.tar.gz")
        if export.needs_gpu:
            for library in WATCHER_FOLDER.glob("*.so"):
                shutil.copyfile(library, staging / f"watcher-{library.name}")
        names = sorted(os.listdir(staging))
        try:
            _publish(staging, folder)
        except OSError as error:
            message, hint = f"cannot write it ({error.strerror})", "name another with --out"
            raise CudaboxError(message, hint=hint, where=str(folder)) from None
    sources = [each.path for each in export.cell.sources if isinstance(each, FolderSource)]
    if any(folder.resolve().is_relative_to(path.resolve()) for path in sources):
        note = f"{folder} is part of the source until you move it or git ignores it"
        store.context.observer.note(note)
    return names


def _pack(store: Store, folder: Path, file: Path) -> None:
    with tarfile.open(file, "w:gz", format=tarfile.PAX_FORMAT, compresslevel=4) as archive:
        for name in sorted(os.listdir(folder)):
            add_to_tar(archive, folder / name, name, checkpoint=store.context.stop.check)


def _publish(staging: Path, folder: Path) -> None:
    with ExitStack() as undo:
        if not folder.is_dir():
            folder.mkdir(parents=True)
            undo.callback(folder.rmdir)
        for file in staging.iterdir():
            with file.open("rb") as original, (folder / file.name).open("xb") as copy:
                undo.callback((folder / file.name).unlink)
                shutil.copyfileobj(original, copy)
        undo.pop_all()
