"""Run git on this machine."""

import os
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from cudabox.fetch.git.home import without_default_login
from cudabox.fetch.sources.folders import git_environment
from cudabox.model.addresses import without_credentials
from cudabox.model.errors import UnavailableError
from cudabox.store.store import Store


def run_git(store: Store, folder: Path, *arguments: str) -> str:
    """Run git in a repository of cudabox's own, with the user's logins and proxies."""
    variables = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "https:http:git:ssh:file"}
    if {"ls-remote", "clone", "fetch"} & set(arguments):
        variables |= without_default_login(store)
    if store.context.settings.ca_file:
        variables["GIT_SSL_CAINFO"] = str(store.context.settings.ca_file)
    options = ["-c", "core.autocrlf=false", *arguments]
    return run_git_with(git_environment() | variables, store, folder, *options)


def run_git_with(
    variables: Mapping[str, str], store: Store, folder: Path, *arguments: str, given: str = ""
) -> str:
    """Run git with no other variables than these, and with `given` as its input."""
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
        output, complaint = store.context.stop.call(lambda: process.communicate(os.fsencode(given)))
    finally:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode != 0:
        lines = complaint.decode(errors="replace").strip().splitlines() or ["no reason given"]
        reason = next((line for line in lines if line.startswith("fatal:")), lines[-1])
        raise UnavailableError(without_credentials(f"git failed: {reason.removeprefix('fatal: ')}"))
    return os.fsdecode(output)
