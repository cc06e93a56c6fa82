"""Cache servers' answers, such as a list of versions, on disk. A cached answer is a memo."""

import time
from collections.abc import Callable
from typing import TypeVar, cast

from cudabox.model.errors import NetworkError
from cudabox.store.store import Store, digest_of

T = TypeVar("T")

_INDEX_LIFETIME = 24 * 3600


def remember(
    store: Store,
    question: object,
    ask: Callable[[], T],
    *,
    what: str,
    lifetime: float = _INDEX_LIFETIME,
    or_old: bool = True,
) -> T:
    """Return the memo for `question`, or call `ask` and cache its result as JSON.

    A memo is valid for `lifetime` seconds, and always in the run that wrote it. With `or_old`, an
    expired one is used if the server cannot be reached. `what` names the answer in messages.
    """
    context, key = store.context, digest_of(question)
    memo = store.read_json("memos", key)
    answer = cast(T, memo["answer"] if memo else None)
    trusts_memos = not context.asks_servers_anew
    oldest = min(store.started, time.time() - lifetime) if trusts_memos else store.started
    if memo and (context.settings.offline or oldest <= memo["time"] <= time.time()):
        return answer
    try:
        context.require_network(what)
        answer = ask()
        store.write_json("memos", key, {"time": time.time(), "answer": answer})
    except NetworkError as error:
        if not (memo and or_old and trusts_memos):
            raise
        day = time.strftime("%Y-%m-%d", time.localtime(memo["time"]))
        context.note_once(("old", what), f"using {what} as of {day}: {error.message}")
    return answer


def forget(store: Store, question: object) -> None:
    store.path("memos", digest_of(question)).unlink(missing_ok=True)
