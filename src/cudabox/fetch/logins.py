"""Choose the login from ~/.netrc for each HTTP request, and apply pip's TLS settings.

A login goes only to the host that it names. The `default` entry fits any host, and an untrusted
recipe may name any. So that entry goes only to the mirrors in the user's own settings.
"""

import netrc
import os
import ssl
import warnings
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.auth import HTTPBasicAuth
from requests.utils import get_auth_from_url

from cudabox.fetch.pip_settings import pip_setting
from cudabox.model.errors import NetworkError


def _netrc_logins(file: Path) -> dict[str, tuple[str, str]]:
    with suppress(OSError, netrc.NetrcParseError, UnicodeError):
        hosts = netrc.netrc(file).hosts
        return {
            host: (login or account or "", password or "")
            for host, (login, account, password) in hosts.items()
        }
    return {}


class HttpSession(requests.Session):
    def __init__(self, mirror_hosts: Collection[str]) -> None:
        super().__init__()
        self._mirror_hosts = mirror_hosts
        self.auth = self._log_in  # with `auth` set, requests does not read ~/.netrc itself

    def _log_in(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if "Authorization" in request.headers:
            return request
        entries = _netrc_logins(Path(os.environ.get("NETRC") or "~/.netrc").expanduser())
        default = entries.pop("default", None)
        host = urlsplit(request.url or "").hostname or ""
        in_address = get_auth_from_url(request.url or "")
        login = in_address if any(in_address) else entries.get(host)
        login = login or (default if host in self._mirror_hosts else None)
        return HTTPBasicAuth(*login)(request) if login else request

    def rebuild_auth(self, request: requests.PreparedRequest, response: requests.Response) -> None:
        """Choose the login anew for a redirect's host. requests calls this method."""
        if self.should_strip_auth(response.request.url, request.url):  # type: ignore[no-untyped-call]
            request.headers.pop("Authorization", None)
        self._log_in(request)


class PipAdapter(requests.adapters.HTTPAdapter):
    """Checks certificates according to pip's settings `cert` and `trusted-host`."""

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        """Set up the check for one request's host. requests calls this for redirects too."""
        address, needs_context = urlsplit(url), "ssl_context" not in conn.conn_kw
        names = {address.hostname, address.netloc.rpartition("@")[2].lower()}
        if names.intersection((pip_setting("trusted-host") or "").lower().split()):
            warnings.filterwarnings("ignore", "Unverified HTTPS request")
            verify = False
        elif needs_context and address.scheme == "https" and (ca_file := pip_setting("cert")):
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            try:
                context.load_verify_locations(os.path.expanduser(ca_file))
            except OSError:
                message = f"pip's `cert`, {ca_file}, is not a file of certificates"
                raise NetworkError(message, hint="correct it in pip.conf or PIP_CERT") from None
            conn.conn_kw["ssl_context"] = context  # urllib3 adds the CAs of `verify` to it
        super().cert_verify(conn, url, verify, cert)  # type: ignore[no-untyped-call]
