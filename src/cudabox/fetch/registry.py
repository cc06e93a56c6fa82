"""Ask a container registry for tags, manifests and layers, with the user's Docker credentials."""

import hashlib
import json
import re
import threading
import time
from base64 import b64encode
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode, urljoin

from cudabox.context.settings import Settings
from cudabox.fetch.download import Download, ask, refusal, total_size
from cudabox.fetch.memos import remember
from cudabox.model.errors import GoneError, NetworkError, UnavailableError
from cudabox.model.images import Reference
from cudabox.model.lock import DIGEST
from cudabox.model.processors import Processor
from cudabox.store.store import Store

if TYPE_CHECKING:
    import requests

_MANIFEST_TYPES = ", ".join(
    f"application/vnd.{kind}+json"
    for kind in (
        "oci.image.index.v1",
        "oci.image.manifest.v1",
        "docker.distribution.manifest.list.v2",
        "docker.distribution.manifest.v2",
    )
)
_TOKEN_SECONDS = 45  # how long a token is reused; a registry must honour it for 60 seconds
_MOST_PAGES = 200
_UNREACHABLE_HINT = "check HTTPS_PROXY, set CUDABOX_REGISTRY_MIRROR, or use --toolkits slim"


class RateLimitError(NetworkError):
    """The registry's rate limit is reached. It lasts for hours, so nothing is retried."""


def missing_image(image: Reference) -> GoneError:
    if image.digest:
        return GoneError(f"the registry no longer has {image.tagged} as {image.digest}")
    hint = "NVIDIA deletes old tags; `cudabox images --toolkits nvidia` lists those that exist"
    return GoneError(f"the registry has no tag {image.tagged}", hint=hint)


def other_processor(image: Reference, processor: Processor) -> UnavailableError:
    return UnavailableError(f"{image.tagged} has no image for {processor.name} Linux")


def refused_login(image: Reference) -> UnavailableError:
    return UnavailableError(
        f"the registry refused the login for {image.name}, or has no such repository",
        hint=f"run `{f'docker login {image.registry}'.strip()}` as someone who may read it",
    )


def rate_limit(image: Reference) -> RateLimitError:
    return RateLimitError(
        f"the registry's rate limit is reached, so {image.name} cannot be pulled for now",
        hint="log in with `docker login`, set CUDABOX_REGISTRY_MIRROR, or use --toolkits slim",
    )


def through_mirror(image: Reference, settings: Settings) -> Reference:
    """Put the mirror in place of Docker's default registry. Any other registry stays."""
    if image.registry or not (settings.registry_mirror and settings.allows_registries):
        return image
    return replace(image, registry=re.sub("^https?://", "", settings.registry_mirror))


@dataclass(frozen=True)
class Manifest:
    config: Download
    layers: tuple[Download, ...]


class Repository:
    """A client for one repository of a container registry, over its HTTP API."""

    def __init__(self, store: Store, image: Reference) -> None:
        from docker.auth import INDEX_NAME, resolve_index_name

        self._store = store
        self._context = store.context
        self._image = image
        host, _, prefix = image.registry.partition("/")
        self._host = resolve_index_name(host) if host else INDEX_NAME
        path = f"{prefix}/{image.repository}".lstrip("/")
        if self._host == INDEX_NAME:  # Docker Hub
            host, path = f"registry-1.{INDEX_NAME}", path if "/" in path else f"library/{path}"
        self._path = path
        self._address = f"{host}/v2/{path}"
        mirror = store.context.settings.registry_mirror or ""
        is_http_mirror = mirror and f"http://{image.registry}/".startswith(f"{mirror}/")
        self._scheme = "http" if is_http_mirror else None  # None until the first request
        self._challenge = ""  # the WWW-Authenticate header of the last 401
        self._authorization: tuple[float, str] | None = None  # the time of login, and the header
        self._lock = threading.Lock()

    def tags(self) -> list[str]:
        def ask_all() -> list[str]:
            tags: list[str] = []
            url = self._url("tags/list?n=1000")
            for _ in range(_MOST_PAGES):
                response = self._request(url, self._image)
                tags += self._json(response).get("tags") or []
                if not (next_page := response.links.get("next", {}).get("url")):
                    break
                url = urljoin(url, next_page)
            return tags

        what = f"the tags of {self._image.name}"
        return list(remember(self._store, ("tags", self._address), ask_all, what=what, lifetime=0))

    def digest(self, tag: str) -> str:
        """Return a tag's digest. Tags move, so every run asks, with HEAD, which is not a pull."""
        image = replace(self._image, tag=tag)

        def ask_digest() -> str:
            url = self._url(f"manifests/{tag}")
            stated = self._request(url, image, "HEAD").headers.get("Docker-Content-Digest", "")
            if re.fullmatch(DIGEST, stated):
                return stated
            return _digest(self._request(url, image).content)

        question = ("digest", self._address, tag)
        return remember(self._store, question, ask_digest, what=image.tagged, lifetime=0)

    def manifest(self, image: Reference) -> Manifest:
        """Return the manifest that `image.digest` has for the sandboxes' processor."""
        processor = self._context.processor
        document = self._manifest_json(image, image.digest)
        try:
            if "manifests" in document:  # an index, with one manifest for each platform
                platform = {("os", "linux"), ("architecture", processor.debian)}
                fitting = [
                    entry["digest"]
                    for entry in document["manifests"]
                    if entry.get("platform", {}).items() >= platform
                ]
                if not fitting:
                    raise other_processor(image, processor)
                document = self._manifest_json(image, fitting[0])
            config = self._blob(document["config"])
            return Manifest(config, tuple(map(self._blob, document["layers"])))
        except (KeyError, TypeError, ValueError):
            raise UnavailableError(f"{image.tagged} is not a Docker or OCI image") from None

    def _manifest_json(self, image: Reference, digest: str) -> Any:
        document = self._store.read_json("memos", _hex_digits(digest))
        if document is None:
            self._context.require_network(image.tagged)
            response = self._request(self._url(f"manifests/{digest}"), image)
            if _digest(response.content) != digest:
                raise GoneError(f"the registry sent other content for {image.tagged} than {digest}")
            document = self._json(response)
            self._store.write_json("memos", _hex_digits(digest), document)
        return document

    def _blob(self, descriptor: dict[str, Any]) -> Download:
        def headers() -> dict[str, str]:
            if not self._challenge:  # a cached manifest took no request, so get the challenge now
                self._request(url, self._image, "HEAD")
            return self._headers()

        url = self._url(f"blobs/{descriptor['digest']}")
        return Download((url,), _hex_digits(descriptor["digest"]), int(descriptor["size"]), headers)

    def _url(self, rest: str) -> str:
        self._context.require_registry(self._image.name)  # every request starts here
        if self._scheme is None:
            self._scheme = "http" if self._is_plain_loopback() else "https"
        return f"{self._scheme}://{self._address}/{rest}"

    def _is_plain_loopback(self) -> bool:
        """As Docker does, allow a registry on this machine to go without TLS."""
        if not re.fullmatch(r"(localhost|127\.[0-9.]+)(:[0-9]+)?", self._host):
            return False
        try:
            # A TLS server answers plain HTTP with status 400, or breaks the connection off.
            return ask(self._context, f"http://{self._host}/v2/", attempts=1).status_code != 400
        except NetworkError as error:
            return "broke off" not in error.message

    def _request(self, url: str, image: Reference, method: str = "GET") -> "requests.Response":
        def send() -> "requests.Response":
            headers = {"Accept": _MANIFEST_TYPES} | self._headers()
            try:
                return ask(self._context, url, headers, method=method, final=[429])
            except NetworkError as error:
                error.message = error.message.replace(url, f"the registry of {image.name}")
                if "--toolkits" in (error.hint or ""):  # the general hint for an unreachable host
                    error.hint = _UNREACHABLE_HINT
                raise

        response = send()
        if response.status_code == 401:
            self._challenge = response.headers.get("WWW-Authenticate", "")
            self._authorization = None
            response = send()
        if response.status_code in (401, 403):
            raise refused_login(image)
        if response.status_code == 404:
            raise missing_image(image)
        if response.status_code == 429:
            raise rate_limit(image)
        if response.status_code != 200:
            raise refusal(response)
        return response

    def _headers(self) -> dict[str, str]:
        if not self._challenge:
            return {}
        with self._lock:
            cached = self._authorization
            if cached is None or time.monotonic() - cached[0] > _TOKEN_SECONDS:
                cached = self._authorization = time.monotonic(), self._log_in()
        _, header = cached
        return {"Authorization": header} if header else {}

    def _log_in(self) -> str:
        """Answer the challenge: return a Basic or Bearer header, or "" if there is no login."""
        login = _credentials(self._host)
        user_and_password = f"{login.get('username')}:{login.get('password')}".encode()
        basic = f"Basic {b64encode(user_and_password).decode()}" if login.get("password") else ""
        fields = dict(re.findall(r'(\w+)="([^"]*)"', self._challenge))
        if not self._challenge.lower().startswith("bearer") or "realm" not in fields:
            return basic
        realm = fields["realm"]  # the URL of the server that hands out tokens
        if self._scheme == "https" and not realm.startswith("https://"):
            raise UnavailableError(f"{self._host} asks for the login without TLS")
        query = {"service": fields.get("service", ""), "scope": f"repository:{self._path}:pull"}
        if refresh := login.get("identitytoken"):  # an OAuth refresh token from `docker login`
            query.update(grant_type="refresh_token", refresh_token=refresh, client_id="cudabox")
            response = ask(self._context, realm, method="POST", form=query, final=[429])
        else:
            url = f"{realm}{'&' if '?' in realm else '?'}{urlencode(query)}"
            headers = {"Authorization": basic} if basic else {}
            response = ask(self._context, url, headers, final=[429])
        if response.status_code == 429:
            raise rate_limit(self._image)
        if response.status_code != 200:
            raise refused_login(self._image)
        granted = self._json(response)
        return f"Bearer {granted.get('token') or granted.get('access_token')}"

    def _json(self, response: "requests.Response") -> dict[str, Any]:
        try:
            return dict(json.loads(response.content))
        except (ValueError, TypeError):
            message = f"{self._host} does not answer as a container registry"
            raise NetworkError(message, hint="check CUDABOX_REGISTRY_MIRROR") from None


def image_size(store: Store, image: Reference) -> int | None:
    try:
        return total_size(Repository(store, image).manifest(image).layers)
    except UnavailableError:
        return None  # a Docker daemon may still reach the registry; if not, the pull reports it


def _credentials(host: str) -> dict[str, str]:
    from docker.auth import load_config
    from docker.credentials import StoreError
    from docker.errors import DockerException

    try:
        found = load_config().resolve_authconfig(host) or {}
    except (DockerException, StoreError, ValueError) as error:
        message = f"Docker's credentials for {host} cannot be read ({error})"
        raise UnavailableError(message, hint="run `docker login` again") from None
    return {name.lower(): value for name, value in found.items()}


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _hex_digits(digest: str) -> str:
    if not re.fullmatch(DIGEST, digest):
        raise ValueError(digest)
    return digest.removeprefix("sha256:")
