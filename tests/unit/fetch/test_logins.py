"""The user's logins and repositories stay out of a stranger's recipe's reach."""

import base64
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import git, open_store

from cudabox.context.cancellation import in_background
from cudabox.fetch.download import ask
from cudabox.fetch.git.command import run_git
from cudabox.model.errors import UnavailableError, UsageError
from cudabox.runner.plan.request import Request, accept


@pytest.fixture
def listener(tmp_path, monkeypatch):
    """A server that wants a login, and the logins that it was sent."""
    logins = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if sent := self.headers.get("Authorization"):
                logins.append(base64.b64decode(sent.split()[1]).decode())
            self.send_response(302 if self.path == "/moved" else 401)
            self.send_header("Location", "/")
            self.send_header("WWW-Authenticate", 'Basic realm="x"')
            self.send_header("Content-Length", "0")
            self.end_headers()

    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("NETRC", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        in_background(server.serve_forever)
        yield f"http://127.0.0.1:{server.server_port}", logins
        server.shutdown()


@pytest.mark.parametrize("named", ["", "machine 127.0.0.1 login default password named\n"])
def test_only_a_login_for_its_host_reaches_a_recipes_server(listener, tmp_path, store, named):
    address, logins = listener
    (tmp_path / ".netrc").write_text(f"{named}default login me password anywhere\n")
    ask(store.context, f"{address}/moved")
    assert len(logins) == (2 if named else 0)
    with pytest.raises(UnavailableError):
        run_git(store, tmp_path, "ls-remote", f"{address}/x.git")
    assert set(logins) == ({"default:named"} if named else set())


def test_the_default_login_still_reaches_the_users_own_mirror(listener, tmp_path):
    address, logins = listener
    (tmp_path / ".netrc").write_text("default login me password anywhere\n")
    with open_store(tmp_path / "cache", debian_mirror=f"{address}/debian") as store:
        ask(store.context, address)
    assert logins == ["me:anywhere"]


def refusal(folder, source):
    folder.mkdir(exist_ok=True)
    (folder / "r.yaml").write_text(
        f"source: {source}\nmatrix: {{cuda: 12.9}}\nsteps: [{{run: ':'}}]"
    )
    try:
        accept(Request(folder / "r.yaml"))
    except UsageError as error:
        return str(error)
    return None


@pytest.mark.parametrize(
    "address", ["me:hunter2@h/a", "me:a@hunter2@h/a", "me:a/hunter2@h/a", "h/a?token=hunter2"]
)
def test_a_refusal_shows_no_password(tmp_path, address):
    said = refusal(tmp_path, f"{{git: 'http://{address}'}}")
    assert ("is not HTTPS" in said, "hunter2" in said) == (True, False)


INDIRECTIONS = {
    "file": "echo gitdir: $PRIVATE/.git > .git",
    "link": "ln -s $PRIVATE/.git .git",
    "suffix": "ln -s $PRIVATE ../r.git",
    "alternates": "git init -q; echo $PRIVATE/.git/objects > .git/objects/info/alternates",
    "common folder": "git init -q; echo $PRIVATE/.git > .git/commondir",
    "objects": "git init -q; ln -sf $PRIVATE/.git/objects/pack .git/objects/00",
    "promisor": "git init -q; git remote add o $PRIVATE; git config remote.o.promisor true",
}


@pytest.fixture
def private(tmp_path):
    git(tmp_path, "init", "private")
    git(tmp_path / "private", "commit", "--allow-empty", "-m", "one")
    return tmp_path / "private"


@pytest.mark.parametrize("script", INDIRECTIONS.values(), ids=INDIRECTIONS)
def test_git_is_not_led_out_of_the_recipes_folder(tmp_path, private, script):
    (inside := tmp_path / "stranger/r").mkdir(parents=True)
    subprocess.run(["sh", "-ec", f"PRIVATE='{private}'; {script}"], cwd=inside, check=True)
    assert "--allow path" in refusal(inside.parent, "{git: ./r}")


def test_a_checkout_and_its_worktree_need_no_permission(tmp_path, private):
    git(private, "worktree", "add", tmp_path / "worktree")
    assert [refusal(each, "{git: .}") for each in (private, tmp_path / "worktree")] == [None, None]
