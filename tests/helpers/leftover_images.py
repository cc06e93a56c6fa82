"""Remove the images that the tests have made or pulled, from Docker and Podman, and no others."""

import fcntl
import re
from contextlib import closing, contextmanager, suppress

import docker.errors
from registries import STORAGE, UNIQUE_NAMES
from support import SHARED_CACHE, USED_CACHES, USED_ENGINES, open_store

from cudabox.engine.choose import open_named_engine
from cudabox.engine.docker.ledger import CACHE_LABEL, cache_id
from cudabox.model.errors import EngineError
from cudabox.store.store import PRUNING


@contextmanager
def removed_afterwards():
    """The shared cache's images may serve another test process, so the last one removes them."""
    with open_store(SHARED_CACHE):  # first, or the folder would not be taken for a cache
        STORAGE.mkdir(exist_ok=True)
    with (STORAGE / "test-processes.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield
        fcntl.flock(file, fcntl.LOCK_UN)
        with open_store(SHARED_CACHE) as store, store.lock(PRUNING):
            caches = {cache_id(each.resolve()) for each in USED_CACHES} - {cache_id(store.root)}
            if _can_lock_alone(file) and store.is_alone():
                caches.add(cache_id(store.root))
            # A run that names no engine takes Docker. Podman is slow to start.
            for name in ["docker", "podman"] if "podman" in USED_ENGINES else ["docker"]:
                with suppress(EngineError), closing(open_named_engine(store, name)) as engine:
                    _remove(engine._daemon.api, caches)


def _can_lock_alone(file):
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _remove(api, caches):
    """Remove the newest first, since an image cannot go before those that are built on it."""
    for image in sorted(api.images(), key=lambda each: each["Created"], reverse=True):
        names = [*(image["RepoTags"] or ()), *(image["RepoDigests"] or ())]
        names = [name for name in names if "<none>" not in name]
        if (image["Labels"] or {}).get(CACHE_LABEL) in caches:
            ours = names or [image["Id"]]
        else:
            ours = [name for name in names if UNIQUE_NAMES.intersection(re.split("[/:@]", name))]
        for name in ours:
            with suppress(docker.errors.APIError):  # it went with another name, or is still in use
                api.remove_image(name)
