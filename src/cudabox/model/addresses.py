"""Keep the logins and tokens in URLs out of messages and cache keys.

A private index may have its token anywhere in its path. So each index or mirror is registered with
`keep_private`, and `safe_to_show` then masks every part of its path that is not well known.
"""

import re
from collections.abc import Iterator

# The `user:password@` of a URL, where the password may hold @ or /, or conda's /t/TOKEN/.
_LOGIN = re.compile(r"(?<=://)(?:[^/\s]+@|[^/\s:@]+:(?!\d+/)[^@\s]+@)|(?<=/t/)[\w-]{20,}(?=/)")
_ADDRESS = re.compile(r"(?P<host>://[^/?\s`]+)(?P<path>[^?\s`]*)(?:\?(?P<query>[^\s`]*))?")
_PART = re.compile(r"[^/@,;)'\"]+")  # one segment of a path
# The parts that the paths of public indexes and mirrors consist of.
_PUBLIC_PART = re.compile(
    r"\+?simple|index|pypi|packages|whl|wheels|nightly|cpu|(cu|rocm|v)?[\d.]{1,5}|api|artifactory"
    r"|repository|debian|pub|mirrors?|linux|conda(-forge)?|channel|compute|cuda|redist|t"
)
_READABLE_WORD = re.compile(
    r"([a-z]{1,13}\d{0,4}){0,2}|[A-Z]{1,8}"  # team, cu121torch2, PROD
    r"|[\dTZ]+|\d{1,3}[A-Za-z]"  # the time of a snapshot, 7B
    r"|([A-Z][a-z]{1,13})+\d{0,4}"  # MyFeed2
    r"|[a-z]{,13}([A-Z]{1,6}[a-z]{3,13})*([A-Z]{3,8})?"  # cuCollections, CUDALibrary, cuBLAS
)
_LONGEST_WORD = 20
_NAMED_TOKEN = r"(?i)(?:token|key|sig|signature|password|secret|auth)=([^&]+)"
_SHORTEST_TOKEN = 8

# What `safe_to_show` hides, from every index and mirror that was given to `keep_private`.
_private_parts: set[tuple[str, str]] = set()  # pairs of a host and a segment of a path
_tokens: set[str] = set()  # hidden on every host, since an index may pass them to its file server


def without_credentials(text: str) -> str:
    """Remove the logins from addresses, for a cache key. For a message, use `safe_to_show`."""
    return _LOGIN.sub("", text)


def private_parts(text: str) -> Iterator[str]:
    """Yield each segment of these URLs' paths that is not well known, and so may be a token."""
    for address in _ADDRESS.finditer(text):
        parts = _PART.findall(address["path"])
        yield from (each for each in parts if not _PUBLIC_PART.fullmatch(each))


def keep_private(text: str) -> None:
    """Have `safe_to_show` hide the private parts of these addresses from now on."""
    _tokens.update(tokens_in(text))
    for address in _ADDRESS.finditer(without_credentials(text)):
        _private_parts.update((address["host"], each) for each in private_parts(address[0]))


def safe_to_show(text: str) -> str:
    """Return the text with no login, query or private part in its addresses."""

    def hide(address: re.Match[str]) -> str:
        def hide_part(part: re.Match[str]) -> str:
            for spelling in (part[0], part[0].rstrip(".:")):  # the URL may end a sentence
                if spelling in _tokens or (address["host"], spelling) in _private_parts:
                    return "***"
            return part[0]

        query = "?***" if address["query"] else ""
        return address["host"] + _PART.sub(hide_part, address["path"]) + query

    return _ADDRESS.sub(hide, without_credentials(text))


def looks_random(text: str) -> bool:
    """Tell whether a text could be a token, since it does not read as words and numbers."""
    words = re.split(r"[\W_]", text)
    are_words = all(len(each) <= _LONGEST_WORD and _READABLE_WORD.fullmatch(each) for each in words)
    return len(text) >= _SHORTEST_TOKEN and not are_words


def tokens_in(text: str) -> Iterator[str]:
    """Yield the parts of these indexes' paths and queries that look like tokens, not words."""
    for address in _ADDRESS.finditer(text):
        query = address["query"] or ""
        values = [each.split("=", 1)[-1] for each in query.split("&")]
        yield from filter(looks_random, (*_PART.findall(address["path"]), *values))
        yield from re.findall(r"/(?:t|token)/([^/]+)", address["path"])
        yield from re.findall(_NAMED_TOKEN, query)
