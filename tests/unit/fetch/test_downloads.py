import hashlib
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from python_indexes import Index
from servers import Server
from support import open_store

from cudabox.fetch import download
from cudabox.fetch.conda import Channel
from cudabox.fetch.download import Download, fetch_all
from cudabox.fetch.memos import remember
from cudabox.fetch.wheels import PipIndex
from cudabox.model.errors import NetworkError, UnavailableError

BODY = b"toolkit" * 1000
DIGEST = hashlib.sha256(BODY).hexdigest()


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(download, "FIRST_WAIT_SECONDS", 0.001)
    monkeypatch.setattr(download, "STALL_SECONDS", 1)


def fetch(store, *urls):
    [path] = fetch_all(store, "it", [Download(urls, DIGEST)])
    return path.read_bytes()


def break_off(request):
    request.reply(200, BODY[:100], Content_Length=len(BODY))


def stall(request):
    break_off(request)
    time.sleep(3)


def stay_silent(request):
    time.sleep(3)


def hang_up(request):
    request.close_connection = True


@pytest.mark.parametrize("fault", [429, 503, break_off, stall, stay_silent, hang_up])
def test_a_passing_fault_is_retried(store, server, fault):
    server.routes["/f"] = [fault, BODY]
    assert fetch(store, f"{server.url}/f") == BODY


@pytest.mark.parametrize(
    ("answer", "requests", "said"),
    [
        (404, 1, "HTTP 404"),
        (403, 1, "HTTP 403"),
        (b"other bytes", 1, "has the digest"),
        (lambda request: request.reply(429, b"", Retry_After=3600), 1, "try again in 3600 s"),
        (503, download.ATTEMPTS, "HTTP 503"),
    ],
)
def test_a_lasting_fault_leaves_nothing_in_the_store(store, server, answer, requests, said):
    server.routes["/f"] = [answer]
    with pytest.raises(UnavailableError, match=said):
        fetch(store, f"{server.url}/f")
    assert server.requests["/f"] == requests
    assert not store.path("downloads", DIGEST).exists()


def test_a_short_answer_that_states_no_length_is_retried(store, server):
    server.routes["/f"] = [lambda request: request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nt"), BODY]
    [path] = fetch_all(store, "it", [Download((f"{server.url}/f",), DIGEST, len(BODY))])
    assert path.read_bytes() == BODY


def test_a_download_that_only_trickles_has_stalled(store, server):
    def trickle(request):
        request.reply(200, b"", Content_Length=len(BODY))
        for byte in BODY:
            request.wfile.write(bytes([byte]))
            time.sleep(0.1)

    server.routes["/f"] = [trickle, BODY]
    assert fetch(store, f"{server.url}/f") == BODY


@pytest.mark.parametrize("damaged", [b"", BODY[:100], BODY[::-1]], ids=["empty", "cut", "garbled"])
def test_a_damaged_download_is_fetched_again(store, server, damaged):
    server.routes["/f"] = [BODY]
    fetch(store, f"{server.url}/f")
    store.path("downloads", DIGEST).write_bytes(damaged)
    assert fetch(store, f"{server.url}/f") == BODY


def test_a_login_page_is_not_remembered_as_an_index_with_no_wheels(tmp_path, server):
    page = b'<html><a href="/login">Accept the terms</a></html>'
    server.otherwise = [lambda request: request.reply(200, page, Content_Type="text/html")]
    with (
        open_store(tmp_path, pip_index=server.url) as store,
        pytest.raises(NetworkError, match="not a package index"),
    ):
        PipIndex(store).wheels("cuda-toolkit")


def test_alternatives_are_tried_in_order(store, server):
    server.routes = {"/wrong": [b"x"], "/right": [BODY]}
    assert fetch(store, *(f"{server.url}/{name}" for name in ("gone", "wrong", "right"))) == BODY


def test_a_password_stays_out_of_messages(store, server):
    with pytest.raises(UnavailableError) as caught:
        fetch(store, server.url.replace("//", "//me:secret@") + "/f")
    assert "secret" not in str(caught.value)


def test_offline_asks_no_server(tmp_path, server):
    with open_store(tmp_path, offline=True) as store, pytest.raises(NetworkError, match="offline"):
        fetch(store, f"{server.url}/f")
    assert not server.requests


def test_the_proxy_is_used(store, server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    server.routes["http://mirror.invalid/f"] = [BODY]
    assert fetch(store, "http://mirror.invalid/f") == BODY


@pytest.fixture
def private_server(tmp_path):
    """An HTTPS server, and the file of the private authority that signed its certificate."""

    def certificate(name, *options):
        key, file = tmp_path / f"{name}.key", tmp_path / f"{name}.pem"
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        arguments = ["-subj", f"/CN={name}", "-keyout", key, "-out", file, *options]
        subprocess.run([*command.split(), *arguments], check=True, capture_output=True)
        return file, key

    authority, key = certificate("authority", "-addext", "keyUsage=keyCertSign")
    extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:false"]
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*certificate("server", "-CA", authority, "-CAkey", key, *extensions))
    with Server(tls) as server:
        yield server, authority


@pytest.mark.parametrize("setting", ["cert", "trusted-host", "trusted-host with its port"])
def test_pips_own_trust_holds_for_its_index_alone(tmp_path, private_server, monkeypatch, setting):
    server, authority = private_server
    index = Index(server)
    path = index.add("a", "1")
    value = (
        authority if setting == "cert" else "127.0.0.1" + f":{server.port}" * ("port" in setting)
    )
    (tmp_path / "pip.conf").write_text("[global]\ntrusted-host = 127.0.0.1:1\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.delenv("PIP_CERT", raising=False)
    with open_store(tmp_path / "cache", pip_index=index.url) as store:
        with pytest.raises(NetworkError, match="certificate"):
            PipIndex(store).wheels("a")
        download._session.cache_clear()
        (tmp_path / "pip.conf").write_text(f"[global]\n{setting.split()[0]} = {value}\n")
        [folder] = PipIndex(store).unpack("a", PipIndex(store).wheels("a"))
        assert (folder / "a.py").exists()
        with pytest.raises(NetworkError, match="certificate"):
            download.ask(store.context, server.url + path)


def test_pips_cert_adds_to_the_other_authorities(tmp_path, private_server, monkeypatch):
    server, authority = private_server
    index = Index(server)
    index.add("a", "1")
    with open_store(tmp_path / "cache", pip_index=index.url, ca_file=authority) as store:
        monkeypatch.setenv("PIP_CERT", str(tmp_path / "absent.pem"))
        with pytest.raises(NetworkError, match=r"absent\.pem, is not a file of certificates"):
            PipIndex(store).wheels("a")
        monkeypatch.setenv("PIP_CERT", requests.certs.where())
        assert PipIndex(store).wheels("a")


def test_a_private_authority_is_trusted_only_when_named(store, private_server, monkeypatch):
    server, authority = private_server
    server.routes["/f"] = [BODY]
    with pytest.raises(NetworkError, match="SSL_CERT_FILE"):
        fetch(store, f"{server.url}/f")
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    assert fetch(store, f"{server.url}/f") == BODY


def empty_channel(server, prefix="", faults=()):
    for subdir in ("linux-64", "noarch"):
        server.routes[f"{prefix}/channel/{subdir}/repodata.json"] = [*faults, b'{"packages": {}}']


def search(cache, channel, **settings):
    with open_store(cache, conda_channel=channel, **settings) as store:
        return Channel(store).search(["cuda-nvcc"])


def test_the_conda_index_honours_the_authority(tmp_path, private_server):
    server, authority = private_server
    empty_channel(server)
    with pytest.raises(NetworkError, match="certificate"):
        search(tmp_path, f"{server.url}/channel")
    assert search(tmp_path, f"{server.url}/channel", ca_file=authority) == []


def test_the_conda_index_honours_the_proxy(tmp_path, server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    empty_channel(server, "http://mirror.invalid")
    assert search(tmp_path, "http://mirror.invalid/channel") == []


def test_the_conda_index_is_retried_unless_it_is_absent(tmp_path, server):
    empty_channel(server, faults=[503])
    assert search(tmp_path, f"{server.url}/channel") == []
    with pytest.raises(NetworkError, match="CUDABOX_CONDA_CHANNEL"):
        search(tmp_path, f"{server.url}/absent")
    assert server.requests["/absent/noarch/repodata.json"] <= 1


def test_two_runs_download_a_file_once(tmp_path, server):
    both_started = threading.Barrier(2)
    server.routes["/f"] = [BODY]

    def run(_):
        with open_store(tmp_path) as store:
            both_started.wait()
            return fetch(store, f"{server.url}/f")

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, range(2))) == [BODY, BODY]
    assert server.requests["/f"] == 1


def test_an_entry_that_fails_half_way_is_absent(store):
    def build(path):
        path.mkdir()
        (path / "half").touch()
        raise OSError("no space")

    with pytest.raises(OSError, match="no space"):
        store.ensure("toolkits", "key", build)
    assert not store.path("toolkits", "key").exists()


def test_an_old_index_serves_only_when_the_server_cannot_be_asked(store):
    def unreachable():
        raise NetworkError("down")

    assert remember(store, "q", lambda: 1, what="it") == 1
    assert remember(store, "q", lambda: 2, what="it") == 1
    store.started = time.time()  # a later run: within one, an answer never changes
    assert remember(store, "q", lambda: 3, what="it", lifetime=0) == 3
    assert remember(store, "q", lambda: 4, what="it", lifetime=0) == 3
    store.started = time.time()
    assert remember(store, "q", unreachable, what="it", lifetime=0) == 3
    with pytest.raises(NetworkError):
        remember(store, "q", unreachable, what="it", lifetime=0, or_old=False)
