"""The user's proxy, certificates and indexes, as variables for a step that has the network."""

import os
import re
import ssl
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from cudabox.context.settings import Settings
from cudabox.fetch.download import ca_file
from cudabox.fetch.mirrors import known_debian_mirror
from cudabox.fetch.wheels import configured_index
from cudabox.model.addresses import private_parts, tokens_in
from cudabox.model.environment import HOSTNAME, PRIVATE
from cudabox.model.errors import NetworkError

_PROXIES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy")
_INDEXES = ("PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "HF_ENDPOINT")
_CA_VARIABLES = (
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"),
    *("GIT_SSL_CAINFO", "PIP_CERT"),
)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
# A proxy's address may lack its scheme, and its password may hold any character.
_LOGIN = re.compile(r"(?<!\S)([\w+.-]+://|)(\S+)@")


def addresses(settings: Settings) -> dict[str, str]:
    """Return the variables for the user's proxies and package indexes, logins included."""
    names = (*_PROXIES, *map(str.upper, _PROXIES))
    found = {name: os.environ[name] for name in names if os.environ.get(name)}
    if found:
        no_proxy = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        no_proxy = ",".join(filter(None, [no_proxy, "localhost", "127.0.0.1", HOSTNAME]))
        no_proxy = "*" if no_proxy.startswith("*,") else no_proxy
        found |= {"no_proxy": no_proxy, "NO_PROXY": no_proxy}
    found |= {name: os.environ[name] for name in _INDEXES if os.environ.get(name)}
    # `pip-index: none` only turns off NVIDIA's wheels, so steps still get pip's configured index.
    for_pip = replace(settings, pip_index=None) if settings.pip_index == "none" else settings
    if index := configured_index(for_pip):
        found |= {"PIP_INDEX_URL": index, "UV_DEFAULT_INDEX": index}
        # pip ignores an index without TLS unless its host is trusted.
        if plain := re.match(r"http://([^/]+)", without_logins(index)):
            found["PIP_TRUSTED_HOST"] = f"{found.get('PIP_TRUSTED_HOST', '')} {plain[1]}".strip()
    if mirror := known_debian_mirror(settings):
        found["DEBIAN_MIRROR"] = mirror
    return found


def without_logins(text: str) -> str:
    """Drop an address's login, and replace its token with *** so that the path stays distinct."""
    text = _LOGIN.sub(r"\1", text)
    for token in list(tokens_in(text)):
        text = text.replace(token, "***")
    return text


def logins(text: str) -> Iterator[str]:
    """Yield each `user:password`, and the password or token alone, percent-encoded and decoded."""
    for _, login in _LOGIN.findall(text):
        user, _, password = login.partition(":")
        for part in (login, password or user):
            yield from (part, unquote(part))


def tokens(text: str) -> Iterator[str]:
    """Yield what looks like a token in a path or query, percent-encoded and decoded."""
    for token in tokens_in(text):
        yield from (token, unquote(token))


def private_paths(text: str) -> Iterator[str]:
    """Yield the parts of addresses to mask in a log, since a word in their path may be a token."""
    for address in without_logins(text).split():
        for part in (each for each in private_parts(address) if each != "***"):
            host, _, path = address.partition("://")[2].partition("/")
            yield f"{host}/{path[: path.find(part)]}{part}"
            if "/" in path.strip("/"):  # pip's retry messages show the path without the host
                yield path.strip("/")


def write_certificates(settings: Settings, folder: Path) -> dict[str, str]:
    """Write the certificates that the user trusts, and return the variables that name them."""
    if (named := ca_file(settings)) and not os.path.isfile(named):
        raise NetworkError(f"the CA file {named} does not exist", hint="correct the setting")
    files = [named, *map(os.environ.get, _CA_VARIABLES), _system_bundle()]
    certificates: list[bytes] = []
    for file in dict.fromkeys(filter(None, files)):
        with suppress(OSError):  # only the certificates, since such a file may hold a key too
            certificates += _CERTIFICATE.findall(Path(file).read_bytes())
    (folder / "ca.pem").write_bytes(b"".join(each + b"\n" for each in dict.fromkeys(certificates)))
    (folder / "wgetrc").write_text(f"ca_certificate = {PRIVATE}/ca.pem\n")
    return dict.fromkeys(_CA_VARIABLES, f"{PRIVATE}/ca.pem") | {"WGETRC": f"{PRIVATE}/wgetrc"}


def _system_bundle() -> str:
    from requests.utils import DEFAULT_CA_BUNDLE_PATH

    # Python's own default may be a folder, or a file that only its builder had.
    known = (
        *("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"),
        ssl.get_default_verify_paths().openssl_cafile,
    )
    return next(filter(os.path.isfile, known), None) or DEFAULT_CA_BUNDLE_PATH
