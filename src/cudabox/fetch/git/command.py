"""Run git on this machine, with hooks off. A failure raises UnavailableError with git's reason."""

import os
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from cudabox.context.cancellation import Stop
from cudabox.fetch.git.home import without_default_login
from cudabox.model.addresses import without_credentials
from cudabox.model.errors import UnavailableError
from cudabox.store.store import Store

# A partial clone fetches missing objects by itself, through any program that its config names.
_NO_FETCHING = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}


def git_environment() -> dict[str, str]:
    """Return the user's variables, without those that a git hook sets for its own repository."""
    local = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
    return {name: value for name, value in os.environ.items() if name not in local}


def run_git(store: Store, folder: Path, *arguments: str) -> str:
    """Run git in a repository of cudabox's own, with the user's logins and proxies."""
    variables = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "https:http:git:ssh:file"}
    if {"ls-remote", "clone", "fetch"} & set(arguments):
        variables |= without_default_login(store)
    if store.context.settings.ca_file:
        variables["GIT_SSL_CAINFO"] = str(store.context.settings.ca_file)
    options = ["-c", "core.autocrlf=false", *arguments]
    return run_git_with(git_environment() | variables, store.context.stop, folder, *options)


def list_remote(store: Store, *arguments: str) -> str:
    """Run `git ls-remote` in an empty folder, away from the settings of the user's checkout."""
    with store.temporary_folder() as folder:
        return run_git(store, folder, "ls-remote", *arguments)


def run_git_offline(stop: Stop, folder: Path, *arguments: str, stdin: str = "") -> str:
    """Run git in an untrusted checkout, with fetching turned off."""
    return run_git_with(git_environment() | _NO_FETCHING, stop, folder, *arguments, stdin=stdin)


def git_output(folder: Path, *arguments: str) -> str | None:
    """Return git's output for a checkout, or None if git fails or is not installed."""
    # fsmonitor names a program to run, which an untrusted checkout must not choose.
    options = ("-c", "core.fsmonitor=false", "-C", str(folder))
    with suppress(UnavailableError, OSError):
        return run_git_offline(Stop(), Path(), *options, *arguments)
    return None


def has_commits(folder: Path) -> bool:
    """Whether the folder is in a checkout whose last commit has files in it."""
    return bool(git_output(folder, "ls-tree", "HEAD"))


def run_git_with(
    variables: Mapping[str, str], stop: Stop, folder: Path, *arguments: str, stdin: str = ""
) -> str:
    """Run git with no other environment than these `variables`, and return its output."""
    try:
        process = subprocess.Popen(
            ["git", "-c", "core.hooksPath=/dev/null", *arguments],
            cwd=folder,
            env=variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            umask=0o022,
        )
    except FileNotFoundError:
        raise UnavailableError("this source needs git", hint="install it") from None
    try:
        output, errors = stop.call(lambda: process.communicate(os.fsencode(stdin)))
    finally:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode != 0:
        lines = errors.decode(errors="replace").strip().splitlines() or ["no reason given"]
        reason = next((line for line in lines if line.startswith("fatal:")), lines[-1])
        raise UnavailableError(without_credentials(f"git failed: {reason.removeprefix('fatal: ')}"))
    return os.fsdecode(output)
