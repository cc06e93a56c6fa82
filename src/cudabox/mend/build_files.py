"""The text that a step runs: its command, and the scripts and makefiles that this leads to."""

from cudabox.project.files import StoredFiles
from cudabox.project.readers.shell import BuildFile, files_run_by
from cudabox.store.store import Store
from cudabox.store.trees import Tree


def build_files(store: Store, tree: Tree, command: str, directory: str) -> list[BuildFile]:
    return files_run_by(StoredFiles(store, tree), command, directory)
