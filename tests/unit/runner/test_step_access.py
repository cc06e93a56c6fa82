"""The logic behind $PREFIX, `caches`, `secrets` and the network settings."""

import base64
import json
import os
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudabox.engine.masking import Masker
from cudabox.engine.step_log import StepLog
from cudabox.model.errors import UsageError
from cudabox.recipe.matrix import expand
from cudabox.recipe.reader import read_recipe
from cudabox.recipe.writer import one_cell, to_yaml
from cudabox.runner.plan.request import Request, accept
from cudabox.runner.plan.tree import make_plan
from cudabox.runner.step import network_settings
from cudabox.runner.step.secrets import Secrets
from cudabox.store.kinds import RECIPE_CACHES
from cudabox.store.trees import walk
from cudabox.store.usage import PruneLimits, choose_victims, remove_items, stored_items

KEY = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\nBKcwggSj\n-----END KEY-----\n"


def node_of(step, allow=("secrets",), axes=None, **top):
    fields = {"matrix": {"cuda": "12.4", **(axes or {})}, "steps": [{"run": ":"} | step], **top}
    recipe = accept(Request(Path("r.yaml"), allow=allow, text=json.dumps(fields))).recipe
    return make_plan(recipe, expand(recipe)).paths[0][0]


@pytest.mark.parametrize(
    ("run", "has_prefix"),
    [
        ("./configure --prefix=$PREFIX", True),
        ('make install PREFIX="${PREFIX}"', True),
        ('export PREFIX="$PREFIX"; PREFIX=$PREFIX/sub make', True),
        ("cmake -DCMAKE_INSTALL_PREFIX=$PREFIX; make PREFIX=/x", True),
        ("make install", False),
        ("echo $PREFIXES $MY_PREFIX \\$PREFIX '$(PREFIX)'", False),
        ("./configure --prefix=${PREFIX:-/work/out}", False),
        ("PREFIX=$PWD/out; ./configure --prefix=$PREFIX", False),
        ("cd src\n  export A=1 PREFIX=out\nls $PREFIX", False),
        ("for PREFIX in a b; do ls $PREFIX; done", False),
        (": ${PREFIX:=out}; ls $PREFIX", False),
    ],
)
def test_only_a_script_that_uses_the_prefix_and_has_none_gets_it(run, has_prefix):
    variables = node_of({"run": run}).variables
    assert ("PREFIX" in variables, "prefix" in variables["PATH"]) == (has_prefix, has_prefix)


@pytest.mark.parametrize(
    "own",
    [
        {"env": {"PREFIX": "out"}},
        {"axes": {"prefix": ["out"]}},
        {"axes": {"env": {"one": {"PREFIX": "out"}}}},
        {"axes": {"rows": {"one": {"prefix": "out"}}}},
    ],
)
def test_a_recipes_own_prefix_keeps_its_meaning(own):
    node = node_of({"run": "ls $PREFIX"}, **own)
    assert (node.variables["PREFIX"], node.has_prefix) == ("out", False)
    assert "CMAKE_PREFIX_PATH" not in node.variables


def test_a_value_may_use_the_prefix_which_is_on_no_loader_or_link_path():
    node = node_of({"artifacts": ["$PREFIX/lib/*"]}, env={"ROOT": "$PREFIX/dep"})
    assert node.variables["PATH"].startswith("/usr/local/cuda/bin:/cudabox/prefix/bin:")
    assert node.variables["ROOT"] == "/cudabox/prefix/dep"
    assert node.artifacts == [".cudabox-prefix/lib/*"]
    assert not {"LD_LIBRARY_PATH", "LIBRARY_PATH"} & node.variables.keys()


def test_a_recipe_may_say_whether_it_has_the_prefix():
    assert node_of({"run": "./install.sh"}, prefix=True).has_prefix
    assert node_of({"run": "make install", "artifacts": "$PREFIX/lib"}).has_prefix
    assert not node_of({"run": "ls $PREFIX"}, pip="six", prefix=False).has_prefix
    with pytest.raises(UsageError, match="`prefix: true` sets"):
        node_of({}, env={"PREFIX": "out"}, prefix=True)
    with pytest.raises(UsageError, match="write `prefix: true`"):
        node_of({}, env={"PREFIX": "$PREFIX"})


@pytest.mark.parametrize(
    ("elsewhere", "top", "run", "said"),
    [
        ({"run": "ls $PREFIX"}, {}, "make install", True),
        ({}, {"tools": {"name": "python", "when": {"x": "b"}}}, "make install", True),
        ({}, {"prefix": True}, "make install", True),
        ({"env": {"PREFIX": "out"}}, {}, "ls $PREFIX", False),
        ({}, {}, "ls $PREFIX", None),
    ],
)
def test_a_cell_that_is_written_alone_keeps_its_variables(elsewhere, top, run, said):
    def first_cell(text):
        recipe = read_recipe(Path("/r.yaml"), text=text)
        plan = make_plan(recipe, expand(recipe))
        return one_cell(recipe, plan.cells[0], Path("/")), plan.paths[0][0].variables

    steps = [{"run": run}, {"run": ":", "when": {"x": "b"}} | elsewhere]
    whole = {"matrix": {"cuda": "12.4", "x": ["a", "b"]}, "steps": steps, **top}
    written, variables = first_cell(json.dumps(whole))
    assert written.get("prefix") is said
    assert first_cell(to_yaml(written))[1] == variables


def test_the_places_of_caches():
    node = node_of({"caches": ["~/a", "$HOME/b/", "//data/$SET", "c/../d"]}, axes={"set": ["x"]})
    places = ["/home/cudabox/a", "/home/cudabox/b", "/data/x", "/work/d"]
    assert [cache.place for cache in node.caches] == places


@pytest.mark.parametrize(
    "caches",
    [
        *("/", "~", "/home", ".", "/usr/local", "$CUDA_HOME/lib64", "/opt/gcc-13", "../etc/ssl"),
        *("/tmp/x", "$PREFIX/lib", ".cudabox-prefix", ["/data", "/data/more"], ["/a/b", "/a"]),
    ],
)
def test_a_cache_may_hide_nothing(caches):
    with pytest.raises(UsageError, match=r"r\.yaml:1.*overlaps"):
        node_of({"run": "ls $PREFIX", "caches": caches})


@pytest.mark.parametrize(
    ("step", "options", "said"),
    [
        ({"secrets": ["A", "B"]}, {"allow": ()}, r"\$A, \$B: .*--allow secrets"),
        ({"secrets": ["A"], "network": "fetch"}, {"allow": ()}, r"\$A.*--allow network"),
        ({"secrets": ["PATH"]}, {}, "both a secret and a variable"),
        ({"secrets": ["A"], "env": {"B": "x$A"}}, {}, "only the step's `run`"),
    ],
)
def test_mistakes(step, options, said):
    with pytest.raises(UsageError, match=said):
        node_of(step, **options)


def test_refreshing_offline_is_a_mistake():
    with pytest.raises(UsageError, match="--refresh"):
        accept(Request(Path("r.yaml"), flags={"offline": True}, refresh=True))


def masked(secrets, chunks):
    masker = Masker(secrets)
    return b"".join(map(masker.feed, chunks)) + masker.finish()


def words(**sizes):
    return st.text("ab\n", **sizes).map(str.encode)


@given(st.sets(words(min_size=1, max_size=6), max_size=3), st.lists(words(max_size=8)))
def test_masking_does_not_depend_on_where_output_is_cut(secrets, chunks):
    whole = b"".join(chunks)
    output = masked(secrets, chunks)
    assert output == masked(secrets, [whole])
    assert not any(secret in output for secret in secrets)
    assert masked(secrets, [*chunks, b"."]) == whole + b"." or any(s in whole for s in secrets)


def test_lines_encodings_and_an_unfinished_secret_are_masked():
    secrets = Secrets({KEY: "$KEY", "p@ss/word!": "$WORD"}).masked
    said = [KEY.replace("\n", " "), json.dumps(KEY), "p%40ss%2Fword%21\n"]
    said += [base64.b64encode(b"p@ss/word!").decode()[:-3], "\nMIIEvQIB"]
    assert masked(secrets, map(str.encode, said)) == b'*** "***\\n"***\n***\n***'


def test_the_cut_of_a_long_log_splits_no_secret(tmp_path):
    heard = []
    with closing(StepLog(tmp_path / "log", 1000, heard.append, [b"QWERTZUIOP"])) as log:
        for byte in b"QWERTZUIOP." * 500:
            log.write(bytes([byte]))
    start, _, end = (tmp_path / "log").read_bytes().split(b"\n")
    assert set(start + end) == set(b"*.")
    assert b"".join(heard) == b"QWERTZUIOP." * 500


def test_secrets_are_found_in_bytes_names_and_links_but_not_by_chance(tmp_path):
    token = "t0ken-of-mine"
    (tmp_path / "big").write_bytes(bytes((4 << 20) - 5) + token.encode())
    (tmp_path / "big").chmod(0)
    (tmp_path / f"a-{token}").mkdir()
    (tmp_path / "link").symlink_to(token)
    (tmp_path / "key").write_text(KEY.replace("\n", "\r\n"))
    (tmp_path / "library").write_text("-----BEGIN KEY----- bobcat")
    os.mkfifo(tmp_path / "pipe")
    found = Secrets({token: "$T", KEY: "$KEY", "bob": "$USER"}).found(tmp_path, walk(tmp_path))
    assert dict(found) == {"big": "$T", f"a-{token}": "$T", "link": "$T", "key": "$KEY"}


@pytest.mark.parametrize(
    ("address", "bare", "secret"),
    [
        ("http://me:p%40ss@proxy:3128", "http://proxy:3128", "p@ss"),
        ("me:p@/ss@proxy:3128", "proxy:3128", "p@/ss"),
        (
            "https://a.invalid https://token@b.invalid/x",
            "https://a.invalid https://b.invalid/x",
            "token",
        ),
    ],
)
def test_logins_in_addresses(address, bare, secret):
    assert network_settings.without_logins(address) == bare
    assert secret in network_settings.logins(address)


def test_the_network_settings(store, tmp_path, monkeypatch):
    monkeypatch.setenv("https_proxy", "http://proxy.invalid")
    monkeypatch.delenv("PIP_TRUSTED_HOST", raising=False)
    own = "-----BEGIN CERTIFICATE-----\nT1dO\n-----END CERTIFICATE-----\n"
    (tmp_path / "own.pem").write_text(KEY + own)
    index, mirror = "http://me:pw@index.invalid:81/simple", "http://mirror.invalid/debian"
    settings = replace(
        store.context.settings, pip_index=index, debian_mirror=mirror, ca_file=tmp_path / "own.pem"
    )
    found = network_settings.addresses(settings)
    assert (found["PIP_INDEX_URL"], found["DEBIAN_MIRROR"]) == (index, mirror)
    assert found["PIP_TRUSTED_HOST"] == "index.invalid:81"
    assert "localhost" in found["no_proxy"].split(",")
    network_settings.write_certificates(settings, tmp_path)
    bundle = (tmp_path / "ca.pem").read_text()
    assert bundle.startswith(own)
    assert bundle.count("BEGIN CERTIFICATE") > 1
    assert "BEGIN KEY" not in bundle


def test_a_recipes_cache_is_pruned(store):
    folder = store.ensure(RECIPE_CACHES, "key", os.mkdir)
    (folder / "closed").mkdir(0)
    items = stored_items(store)
    assert [item.group for item in items] == ["recipes' caches"]
    remove_items(store, choose_victims(items, PruneLimits(size=0)), items)
    assert not folder.exists()


@pytest.mark.parametrize("user", ["me", "you", "user"])
def test_a_secret_in_an_http_login_is_masked_and_found(tmp_path, user):
    secrets = Secrets({"hf_0123456789abcdef": "$TOKEN"})
    header = base64.b64encode(f"{user}:hf_0123456789abcdef".encode())
    masker = Masker(secrets.masked)
    before, after = (masker.feed(header) + masker.finish()).split(b"***")
    assert len(before) <= 7
    assert len(after) <= 4
    (tmp_path / "config").write_bytes(b"Authorization: Basic " + header)
    assert list(secrets.found(tmp_path, walk(tmp_path))) == [("config", "$TOKEN")]


def test_offline_a_fetch_takes_no_leave_to_use_the_network():
    def accept_offline(**step):
        text = json.dumps({"matrix": {"cuda": "12.4"}, "steps": [{"run": ":", **step}]})
        return accept(Request(Path("r.yaml"), flags={"offline": True}, text=text))

    assert accept_offline(network="fetch").recipe.steps[0].fetch
    with pytest.raises(UsageError, match="--allow network"):
        accept_offline(network=True)
    with pytest.raises(UsageError, match=r"add --allow secrets$"):
        accept_offline(network="fetch", secrets="TOKEN")
