"""Keep the cache within `cache-limit` after a run."""

import os
import time

from cudabox.engine.interface import Engine
from cudabox.store.kinds import LOCKS
from cudabox.store.ownership import is_lock_file
from cudabox.store.store import PRUNING, Store
from cudabox.store.usage import PruneLimits, choose_victims, remove_items, size_of, stored_items

# Measuring walks the whole cache, which is too slow for every run.
_MEASURE_EVERY_SECONDS = 3600
_LAST_MEASURED_MARKER = "measured"


def keep_within_limit(store: Store, engine: Engine) -> None:
    """Remove the least recently used entries, but none that this run used, even over the limit."""
    limit, marker = store.context.settings.cache_limit, store.path(LOCKS, _LAST_MEASURED_MARKER)
    is_recent = marker.exists() and time.time() - marker.stat().st_mtime < _MEASURE_EVERY_SECONDS
    if limit is None or (is_recent and not store.has_grown):
        return
    with store.lock(PRUNING):
        if not store.is_alone():  # another cudabox process is using the cache
            return
        if is_lock_file(marker) or not os.path.lexists(marker):
            marker.touch()
        in_engine = engine.stored_items()
        # The quick estimate decides whether the exact, slow measurement is needed.
        if size_of(stored_items(store, is_estimate=True) + in_engine) > limit:
            items = stored_items(store) + in_engine
            victims = choose_victims(items, PruneLimits(size=limit, spare_since=store.started - 1))
            if freed := size_of(items) - size_of(remove_items(store, victims, items)):
                note = f"the cache was over its limit: removed {freed / 1e9:.1f} GB"
                store.context.observer.note(note)
