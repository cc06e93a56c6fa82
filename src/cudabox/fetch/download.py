"""HTTP requests and downloads into the cache, verified by SHA-256 and retried if that can help."""

import hashlib
import os
import re
import ssl
import stat
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from cudabox.context.context import Context
from cudabox.context.settings import Settings
from cudabox.fetch.pip_settings import PipUrl
from cudabox.model.addresses import without_credentials
from cudabox.model.errors import GoneError, NetworkError, UnavailableError
from cudabox.store.store import Store, file_digest

if TYPE_CHECKING:
    import requests

T = TypeVar("T")

ATTEMPTS = 4
STALL_SECONDS = 30
FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 30
PARALLEL_DOWNLOADS = 6
_LEAST_PROGRESS_BYTES = 4096  # in STALL_SECONDS
_TRANSIENT_STATUSES = (408, 425, 429, 500, 502, 503, 504)


@dataclass(frozen=True)
class Download:
    urls: Sequence[str] | Callable[[], Sequence[str]]  # alternatives, or a function to find them
    sha256: str
    size: int | None = None
    headers: Callable[[], Mapping[str, str]] = dict  # called for each attempt, as tokens expire
    # Finds further URLs. It is called only after a server has answered that the file is gone.
    archived_at: Callable[[], Sequence[str]] = tuple


class PassingError(NetworkError):
    """A transient failure, which a retry may get past."""

    retry_after = 0.0  # the seconds that the server asks us to wait


def ca_file(settings: Settings) -> str | None:
    variables = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
    for path in (settings.ca_file, *map(os.environ.get, variables)):
        if path:
            return str(path)
    return ssl.get_default_verify_paths().cafile


def with_retries(context: Context, attempt: Callable[[], T], attempts: int = ATTEMPTS) -> T:
    """Call `attempt`, and again after a growing pause while it raises `PassingError`."""
    import tenacity

    def pause(state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        backoff: float = FIRST_WAIT_SECONDS * 2 ** (state.attempt_number - 1)
        return max(backoff, error.retry_after if isinstance(error, PassingError) else 0)

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(PassingError),
        stop=tenacity.stop_after_attempt(attempts),
        wait=pause,
        sleep=lambda seconds: context.stop.call(lambda: time.sleep(seconds)),
        reraise=True,
    )(lambda: context.stop.call(attempt))


def total_size(downloads: Sequence[Download]) -> int | None:
    sizes = [download.size for download in downloads]
    return None if None in sizes else sum(filter(None, sizes))


def absent(store: Store, downloads: Sequence[Download]) -> list[Download]:
    return [each for each in downloads if not store.path("downloads", each.sha256).exists()]


def fetch_all(store: Store, label: str, downloads: Sequence[Download]) -> list[Path]:
    """Return the files' paths in the store, and first download those that it lacks."""
    for file in downloads:
        discard_if_damaged(store, file.sha256)
    if wanted := absent(store, downloads):
        store.context.require_network(label)
        with (
            store.context.observer.activity(f"downloading {label}", total_size(wanted)) as advance,
            ThreadPoolExecutor(PARALLEL_DOWNLOADS) as pool,
        ):
            list(pool.map(lambda download: fetch(store, download, advance), wanted))
    return [store.path("downloads", file.sha256) for file in downloads]


def discard_if_damaged(store: Store, sha256: str) -> None:
    path = store.path("downloads", sha256)
    with suppress(FileNotFoundError):
        if not stat.S_ISREG(path.lstat().st_mode) or file_digest(path) != sha256:
            store.discard(path)


def fetch(
    store: Store, download: Download, advance: Callable[[int], None] = lambda count: None
) -> None:
    """Download a file into the store from the first URL that has it. `advance` counts bytes."""

    def download_to(target: Path) -> None:
        failures: list[UnavailableError] = []

        def addresses() -> Iterator[str]:
            yield from download.urls() if callable(download.urls) else download.urls
            if any(isinstance(failure, GoneError) for failure in failures):
                try:
                    yield from download.archived_at()
                except UnavailableError as error:
                    failures.append(error)

        for url in addresses():
            try:
                return save(store.context, url, target, download, advance)
            except UnavailableError as error:
                failures.append(error)
        if not failures:
            raise GoneError(f"the index no longer lists the file with digest {download.sha256}")
        message = "; ".join(failure.message for failure in failures)
        raise type(failures[0])(message, hint=failures[0].hint)

    store.ensure("downloads", download.sha256, download_to, check=False)


def save(
    context: Context,
    url: str,
    target: Path,
    expected: Download | None = None,
    advance: Callable[[int], None] = lambda count: None,
) -> None:
    """Download one address to `target`, and check it against the `expected` digest."""

    def attempt() -> None:
        received = 0

        def count(size: int) -> None:
            nonlocal received
            context.stop.check()
            received += size
            advance(size)

        try:
            digest = _write_body(
                context, url, target, expected.headers() if expected else {}, count
            )
            if expected and digest != expected.sha256:
                shown = without_credentials(url)
                if received < (expected.size or 0):  # not every server states a length
                    raise PassingError(f"{shown} broke off", hint="try again later")
                raise GoneError(
                    f"{shown} has the digest {digest}, not {expected.sha256}",
                    hint="the file was changed, or the digest is wrong",
                )
        except UnavailableError:
            advance(-received)  # the next attempt starts from zero
            raise

    with_retries(context, attempt)


@cache
def _session(mirror_hosts: frozenset[str], is_for_pip: bool) -> "requests.Session":
    """Share one session: a base system has 150 files, and DNS servers drop bursts of lookups."""
    import requests

    from cudabox.fetch.logins import HttpSession, PipAdapter

    session = HttpSession(mirror_hosts)
    adapter = PipAdapter if is_for_pip else requests.adapters.HTTPAdapter
    for scheme in ("http://", "https://"):
        session.mount(scheme, adapter(pool_maxsize=4 * PARALLEL_DOWNLOADS))
    return session


def _mirror_hosts(settings: Settings) -> frozenset[str]:
    mirrors = (
        settings.debian_mirror,
        settings.conda_channel,
        settings.pip_index,
        settings.redist_mirror,
        settings.snapshot_mirror,
    )
    return frozenset(urlsplit(mirror).hostname or "" for mirror in mirrors if mirror)


@contextmanager
def _request(
    context: Context,
    method: str,
    url: str,
    headers: Mapping[str, str],
    patience: float | None = None,
    **options: Any,
) -> Iterator["requests.Response"]:
    import requests
    import urllib3

    ca = ca_file(context.settings)
    if ca and url.startswith("https:") and not os.path.exists(ca):
        raise NetworkError(f"the CA file {ca} does not exist", hint="correct the setting")
    options |= {"headers": {"User-Agent": "cudabox", **headers}, "verify": ca or True}
    try:
        session = _session(_mirror_hosts(context.settings), isinstance(url, PipUrl))
        with session.request(method, url, timeout=patience or STALL_SECONDS, **options) as response:
            yield response
    except (requests.RequestException, urllib3.exceptions.HTTPError, TimeoutError) as error:
        raise transport_error(without_credentials(url), repr(error)) from None


def ask(
    context: Context,
    url: str,
    headers: Mapping[str, str] | None = None,
    *,
    method: str = "GET",
    form: Mapping[str, str] | None = None,
    final: Collection[int] = (),
    attempts: int = ATTEMPTS,
    patience: float | None = None,
) -> "requests.Response":
    """Return a short response of any status, but retry transient ones that are not `final`.

    `patience` is the timeout in seconds.
    """

    def attempt() -> "requests.Response":
        with _request(context, method, url, headers or {}, patience, data=form) as response:
            if response.status_code in _TRANSIENT_STATUSES and response.status_code not in final:
                raise refusal(response)
            return response

    return with_retries(context, attempt, attempts)


def read_range(context: Context, url: str, start: int, length: int) -> tuple[bytes, int] | None:
    """Return a part of a file and the file's size, or None if the server ignores Range."""
    headers = {"Accept-Encoding": "identity", "Range": f"bytes={start}-{start + length - 1}"}

    def attempt() -> tuple[bytes, int] | None:
        with _request(context, "GET", url, headers, stream=True) as response:
            if response.status_code in _TRANSIENT_STATUSES:
                raise refusal(response)
            content_range = response.headers.get("Content-Range", "")
            part = re.fullmatch(rf"bytes {start}-\d+/(\d+)", content_range)
            if response.status_code != 206 or part is None:  # 206 is Partial Content
                return None
            return response.raw.read(length), int(part[1])

    return with_retries(context, attempt)


def _write_body(
    context: Context,
    url: str,
    target: Path,
    headers: Mapping[str, str],
    count: Callable[[int], None],
) -> str:
    digest = hashlib.sha256()
    headers = {"Accept-Encoding": "identity", **headers}
    with _request(context, "GET", url, headers, stream=True) as response:
        if response.status_code != 200:
            raise refusal(response)
        with target.open("wb") as file:
            for chunk in _read_chunks(response.raw):
                file.write(chunk)
                digest.update(chunk)
                count(len(chunk))
    return digest.hexdigest()


def _read_chunks(body: Any) -> Iterator[bytes]:
    """Yield the body, or time out if it trickles, which the socket's own time-out misses."""
    read = getattr(body, "read1", body.read)  # read1 (urllib3 2.2) does not wait for a full chunk
    since, received = time.monotonic(), 0
    # Not decoded, because some servers label a .tar.gz as gzip-encoded.
    while chunk := read(1 << 16, decode_content=False):
        yield chunk
        received += len(chunk)
        if received >= _LEAST_PROGRESS_BYTES:
            since, received = time.monotonic(), 0
        elif time.monotonic() - since > STALL_SECONDS:
            raise TimeoutError


def refusal(response: "requests.Response") -> UnavailableError:
    """Return the error for an HTTP status that is not a success."""
    # Name the URL that was requested, since a redirect's target may carry a signature.
    url = without_credentials([*response.history, response][0].url)
    status, retry_after = response.status_code, response.headers.get("Retry-After", "")
    message = f"{url} answered HTTP {status}"
    if status not in _TRANSIENT_STATUSES:
        return (GoneError if status in (404, 410) else UnavailableError)(message)
    wait = int(retry_after) if retry_after.isdecimal() else 0
    if wait > LONGEST_WAIT_SECONDS:
        return NetworkError(message, hint=f"try again in {wait} s")
    error = PassingError(message, hint="try again later")
    error.retry_after = wait
    return error


def transport_error(subject: str, detail: str) -> NetworkError:
    """Return the error for a failed transfer, judging by the HTTP library's `detail`."""
    detail = detail.lower()
    hint = "check the network and HTTPS_PROXY, or use `--toolkits host --set os=host`"
    if "certificate" in detail or "x509" in detail:
        hint = "set SSL_CERT_FILE or CUDABOX_CA_FILE to your organisation's CA file"
        return NetworkError(f"the certificate of {subject} is not trusted", hint=hint)
    if re.search("nameresolution|dns error|failed to lookup|no such host", detail):
        kind = PassingError if "temporary failure" in detail else NetworkError
        return kind(f"the host of {subject} is not known here", hint=hint)
    if re.search(r"invalid ?(url|schema)|locationparse|toomanyredirects|\b407\b", detail):
        return NetworkError(f"{subject} cannot be asked: a bad address, redirect or proxy login")
    if "timeout" in detail or "timed out" in detail:
        return PassingError(f"{subject} stalled", hint=hint)
    if "incomplete" in detail or "broken" in detail:
        return PassingError(f"{subject} broke off", hint="try again later")
    through = " through the proxy" if "proxyerror" in detail else ""
    return PassingError(f"cannot reach {subject}{through}", hint=hint)
