"""What a step gets from beyond its sandbox: network settings, secrets and caches."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import unquote

from cudabox.engine.interface import Folder, Job, with_private_variables
from cudabox.model.secrets import STAND_IN, revealed, secret_behind
from cudabox.runner.plan.tree import Node
from cudabox.runner.step import network_settings
from cudabox.runner.step.caches import hold_caches
from cudabox.runner.step.secrets import Secrets, read_secrets
from cudabox.store.store import Store, digest_of
from cudabox.store.trees import walk

_NO_COMPILER_CACHE = "CUDABOX_COMPILING"  # if set, images/compiler-cache/wrapper.c does not cache


@contextmanager
def outside_access(
    store: Store, node: Node, job: Job, shares_logins: bool
) -> Iterator[tuple[Job, Secrets]]:
    """Yield the job with what its step asks for, and the secrets that are masked in its output.

    With `shares_logins`, the addresses of the user's proxy and indexes keep their logins.
    """
    variables = read_secrets(node.step)
    labels = {value: f"${name}" for name, value in variables.items()}
    likely_secrets: set[str] = set()
    # A secret given with --set is stored as a stand-in, and only revealed here.
    for name, text in job.variables.items():
        for secret in map(secret_behind, STAND_IN.findall(text)):
            variables[name] = revealed(text)
            likely_secrets |= {secret, unquote(secret)}
    has_compiler_cache = any(mount.is_writable for mount in job.system.mounts)
    if has_compiler_cache and node.step.metrics:  # the step may time its compiles
        variables[_NO_COMPILER_CACHE] = "1"
    if not (variables or job.network or node.caches):
        yield job, Secrets({})
        return
    built_with = digest_of(job.system.identity, dict(node.variables))
    with (
        hold_caches(store, node.caches, job.work, built_with) as caches,
        store.temporary_folder() as private,
    ):
        paths: set[bytes] = set()
        if job.network:
            settings = _network_addresses(store, shares_logins)
            settings |= network_settings.write_certificates(store.context.settings, private)
            for name in sorted(settings.keys() - job.variables.keys() - variables.keys()):
                variables[name] = settings[name]
                logins = network_settings.logins(settings[name])
                labels = dict.fromkeys(logins, f"the login in ${name}") | labels
                likely_secrets.update(network_settings.tokens(settings[name]))
                paths.update(map(os.fsencode, network_settings.private_paths(settings[name])))
        if has_compiler_cache and (labels or likely_secrets):  # the cache would store the secrets
            variables[_NO_COMPILER_CACHE] = "1"
        secrets = Secrets(labels, likely_secrets, store.context.observer.note)
        started = store.clock()
        job = replace(job, masked=secrets.masked | paths).with_folders(*caches)
        job = with_private_variables(job, variables, private) if variables else job
        try:
            yield job, secrets
        finally:
            if labels:
                for cache in caches:
                    _remove_secrets(store, cache, secrets, started)


def _network_addresses(store: Store, shares_logins: bool) -> dict[str, str]:
    found = network_settings.addresses(store.context.settings)
    if shares_logins:
        return found
    bare = {name: network_settings.without_logins(text) for name, text in found.items()}
    if withheld := [name for name in found if bare[name] != found[name]]:
        what = f"steps get ${withheld[0]} without its login or token"
        store.context.note_once(what, f"{what}; --allow secrets gives it to them")
    return bare


def _remove_secrets(store: Store, cache: Folder, secrets: Secrets, since: int) -> None:
    """Remove a cache's new files that hold a secret, such as the token that a `login` leaves."""
    new = {name: each for name, each in walk(cache.source).items() if each.st_ctime_ns >= since}
    for name, label in reversed(list(secrets.found(cache.source, new))):
        store.discard(cache.source / name)
        where = secrets.mask(f"{cache.target}/{name}")
        secrets.note(f"removed {where} from its cache, since it holds {label}")
