"""Secrets in every spelling, on the command line, and in the addresses of indexes."""

import base64
import gzip
import json
import os
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from python_indexes import Index
from support import open_store

from cudabox.context.settings import load_settings
from cudabox.engine.step_log import StepLog
from cudabox.fetch.conda import Channel
from cudabox.fetch.python_packages import PythonPackages
from cudabox.fetch.wheels import PipIndex
from cudabox.model.addresses import tokens_in
from cudabox.model.errors import CudaboxError, UsageError
from cudabox.model.secrets import STAND_IN, revealed, with_stand_ins
from cudabox.model.supplies import Supplies
from cudabox.recipe.matrix import expand, select
from cudabox.reproduce.capture.script import Redactor
from cudabox.runner.plan.request import Request, accept
from cudabox.runner.step import network_settings
from cudabox.runner.step.secrets import Secrets
from cudabox.store.trees import walk
from cudabox.toolchain.tools.wheel_resolver import Interpreter, resolve

TOKEN = "Zx81Qw77pLm4"


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))


def in_python(expression):
    modules = "html, json, os, shlex, urllib.parse as url"
    return f"{sys.executable} -ISc 'import {modules}; s = os.environ[\"S\"]; print({expression})'"


PRINTERS = [
    'set -x; : "$S" "--password=$S"; copy=$S',
    'set -x; bash -xc ": ${S@Q}"',
    "set -x; : $S",
    'LC_ALL=C; set -x; : "$S"',
    'printf "%q\\n" "$S"; declare -p S; echo "${S//$/\\$\\$}"',
    in_python("repr(s), ascii(s), s.encode(), shlex.quote(s), json.dumps(json.dumps(s))"),
    in_python("html.escape(s), url.quote(s), url.quote_plus(s), url.quote(url.quote(s))"),
    'echo "$S" | grep --color=always 9X',
]


@pytest.mark.parametrize("between", ["'", '"', "\\", " ", "$", "&<", "/+%", "\t", "é", "\n", "''"])
def test_a_secret_is_masked_however_a_tool_quotes_it(between):
    secret = f"Qz7{between}w9Xv{between}R4p"
    script = "\n".join(f"({each}) 2>&1" for each in PRINTERS)
    output = subprocess.check_output(["bash", "-c", script], env=os.environ | {"S": secret})
    shown = Secrets({secret: "$S"}).mask(os.fsdecode(output))
    assert "w9" not in shown
    assert "Xv" not in shown
    assert "--password=***" in shown


@pytest.mark.parametrize("secret", ["k7Q2", "Qz7k?>w9Xv~" * 9])
@pytest.mark.parametrize("encoder", ["base64", "base64 | tr +/ -_", "od -An -v -tx1"])
def test_an_encoded_secret_is_masked_over_line_breaks(secret, encoder):
    output = subprocess.check_output(encoder, shell=True, input=secret, text=True)
    assert len(Secrets({secret: "$S"}).mask(output).strip("* =\n")) <= 1


@pytest.mark.parametrize("secret", ["a! b", "it's  $o k", "é a* #b"])
def test_a_passphrase_is_masked_when_the_shell_splits_it(secret):
    command = ["bash", "-fc", "exec 2>&1; set -x; : $S"]
    output = subprocess.check_output(command, env=os.environ | {"S": secret}, text=True)
    assert Secrets({secret: "$S"}).mask(output).strip("+: $'\n") == "***"


def test_a_guessed_secret_is_masked_and_no_fault_in_a_file(tmp_path):
    (tmp_path / "settings").write_text(f"my {TOKEN}")
    secrets = Secrets({}, guessed=[f"my {TOKEN}"])
    assert secrets.mask(f"my option {TOKEN}?") == "my option ***?"
    assert not list(secrets.found(tmp_path, walk(tmp_path)))


@pytest.mark.parametrize("name", ["cuCollections", "CUDALibrarySamples", "Qwen2.5-7B-Instruct"])
def test_a_name_in_an_indexs_path_is_no_token(name):
    assert not list(tokens_in(f"https://a.invalid/{name}/simple"))


def test_a_check_hears_what_the_log_masks(tmp_path):
    heard = []
    with closing(StepLog(tmp_path / "log", None, heard.append, [b"42"])) as log:
        log.write(b"42 tests passed")
    assert (heard, (tmp_path / "log").read_text()) == ([b"42 tests passed"], "*** tests passed")


def test_short_quoted_and_compressed_secrets_are_found_in_files(tmp_path):
    (tmp_path / "netrc").write_text("password k7Q\n")
    (tmp_path / "program").write_bytes(b"\x7fELF\0pin=4821\0")
    (tmp_path / "flags").write_text("-phunter2")
    (tmp_path / "script").write_text("export P='it'\\''s mine'")
    (tmp_path / "packed.gz").write_bytes(gzip.compress(b"hunter2" + bytes(99)))
    with zipfile.ZipFile(tmp_path / "a.whl", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("settings.py", "hunter2" + " " * 99)
    (tmp_path / "by chance").write_text("ak7Qb 148210")
    (tmp_path / "no archive").write_bytes(b"\x1f\x8b\0k7Q\0")
    secrets = Secrets(dict.fromkeys(["k7Q", "4821", "hunter2", "it's mine"], "$S"))
    found = set(dict(secrets.found(tmp_path, walk(tmp_path))))
    assert found == {"netrc", "program", "flags", "script", "packed.gz", "a.whl"}


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("db-password", "a,b=c $d", "*"),
        ("apiKey", "abc", "*"),
        ("pass", "hunter2", "*"),
        ("db.password", "4821", "*"),
        ("db", "postgres://me:p@ss/1@db.invalid/x", "postgres://me:*@db.invalid/x"),
        ("db", "me:hunter2@db.invalid:5432", "me:*@db.invalid:5432"),
        ("db", "Server=x;Password=hunter2;Port=1", "Server=x;Password=*;Port=1"),
        ("url", f"https://a.invalid/{TOKEN}/simple", "https://a.invalid/*/simple"),
        ("url", "https://a.invalid/x?v=1&token=abc", "https://a.invalid/x?v=1&token=*"),
        ("flags", "-O2 -DAPI_TOKEN:STRING='a b' -g", "-O2 -DAPI_TOKEN:STRING='*' -g"),
        ("args", "--password hunter2 -v", "--password * -v"),
        ("args", "-u me:hunter2", "-u me:*"),
        ("header", "Authorization: Bearer abc", "Authorization: Bearer *"),
        ("model", "hf_" + "aB3" * 9, "*"),
        *((name, "swordfish", "*") for name in ("PASSWORD_PROD", "SECRET_KEY_BASE", "DB_PASS")),
        *((name, TOKEN, "*") for name in ("TOKEN_GITHUB", "key", "pat", "llm_key_2")),
        ("flags", r"-DPASSWORD=\"a b\" -g", r"-DPASSWORD=\"*\" -g"),
        ("flags", """-DPASSWORD='"abc"' -g""", """-DPASSWORD='"*"' -g"""),
        ("flags", "'-DPASSWORD=abc' -g", "'-DPASSWORD=*' -g"),
        ("args", "--password=ab&c;d,e -v", "--password=* -v"),
        ("args", r"--password a\ b -v", "--password * -v"),
        ("args", '{"password": "a b", "n": 1}', '{"password": "*", "n": 1}'),
        ("db", "host=h,password=abc,port=1", "host=h,password=*,port=1"),
        ("db", "me/hunter2@db.invalid", "me/*@db.invalid"),
        ("url", f"https://{TOKEN}@a.invalid/x", "https://*@a.invalid/x"),
        ("url", f"https://a.invalid/x?sig={TOKEN}&v=1", "https://a.invalid/x?sig=*&v=1"),
        ("mirror", f"https://a.invalid/{TOKEN}/debian", "https://a.invalid/*/debian"),
    ],
)
def test_a_secret_in_a_value_gets_a_stand_in(name, value, shown):
    hidden = with_stand_ins(name, value)
    assert STAND_IN.sub("*", hidden) == shown
    assert (revealed(hidden), with_stand_ins(name, hidden)) == (value, hidden)


@pytest.mark.parametrize(
    "option",
    [
        *("pass=forward", "key=uint32_t", "key=1024", "max_token=4096", "two_pass=on"),
        *("tokenizer=bpe", "token_file=/x", "TOKEN=$OTHER", "flags=-gencode arch=sm_80,code=sm_80"),
        *("url=https://a.invalid/whl/cu121torch2.3", f"url=https://a.invalid/{'a1' * 20}.tar.gz"),
        *("key=double2", "pass=backward_data", "pat=random", "llvm_pass=mem2reg", "pass=stage2"),
        *("key=__nv_bfloat16", "token_type=int32", "password_length=12", "login=someone"),
        *("repo=https://a.invalid/NVIDIA/CUDALibrarySamples", "repo=https://me@a.invalid/x"),
        *(f"url=https://a.invalid/d/{TOKEN}/index.html?id={TOKEN}", "url=https://a.invalid/t/x/1"),
        *("model=hf_bert_base_uncased_v2", "model=hf:Qwen/Qwen2.5-7B@main", "dep=a/cutlass@v3.5.0"),
        *("args=--user 1000:1000", "args=--key double2 --pass=backward_data", "sort_key=rowMajor"),
        *("repo=ssh://git@a.invalid/x", f"base=ubuntu:22.04@sha256:{'a1' * 32}"),
    ],
)
def test_an_ordinary_value_stays(option):
    name, _, value = option.partition("=")
    assert with_stand_ins(name, value) == value


def accepted(overrides, cells=(), **axes):
    text = json.dumps({"matrix": {"cuda": "12.4", **axes}, "steps": [{"run": ":"}]})
    return accept(Request(Path("r.yaml"), cells=cells, overrides=overrides, text=text))


def test_two_secrets_make_two_cells_and_neither_is_kept():
    overrides = ["password=first-one", "password=second-one", "env=TOKEN=third-one"]
    task = accepted(overrides, ["password=second-one,cuda>=12"])
    cells = expand(task.recipe)
    [chosen] = select(task.recipe, cells, task.request.cells)
    assert len({cell.id for cell in cells}) == 2
    assert revealed(chosen.text("password")) == "second-one"
    assert "-one" not in repr(task) + task.request.rerun_command(chosen)
    again = accepted(task.request.overrides, [chosen.id])
    assert select(again.recipe, expand(again.recipe), again.request.cells) == [chosen]


def test_a_stand_in_takes_no_other_secret():
    stand_in = with_stand_ins("password", "first-one")
    os.environ[f"CUDABOX_SECRET_{stand_in[3:].upper()}"] = "another"
    with pytest.raises(UsageError, match="CUDABOX_SECRET_"):
        revealed(stand_in)


def test_a_value_of_the_recipe_is_no_secret():
    task = accepted(["token=word"], token=["word", "piece"])
    assert task.request.overrides == ["token=word"]


def stored_text(store):
    return b"".join(path.read_bytes() for path in store.root.rglob("*") if path.is_file())


@pytest.mark.parametrize("token", [TOKEN, "swordfish"])
@pytest.mark.parametrize("is_the_recipes", [False, True])
def test_a_token_in_an_indexs_path_is_used_and_not_kept(tmp_path, server, token, is_the_recipes):
    index = Index(server, f"/{token}/simple")
    path = index.add("a", "1", digest=False)
    index.add("b", "1")
    python = Interpreter("3.12.4", False, "2.31", "x86_64")
    with open_store(tmp_path, pip_index="none" if is_the_recipes else index.url) as store:
        indexes = [("index", index.url)] if is_the_recipes else []
        wanted = Supplies(pip=("a",))
        files = resolve(wanted, python, PythonPackages(store, indexes), lambda count: None)
        assert PythonPackages(store, indexes).unpack("a", files)
        if not is_the_recipes:
            wheels = PipIndex(store).wheels("b")
            assert PipIndex(store).unpack("b", wheels)
        server.routes[path.replace("/a-", "/c-")] = [403]
        server.routes[f"{index.path}/c/"] = [401]
        with pytest.raises(CudaboxError, match=r"/\*\*\*/simple/c/ answered") as refusal:
            PythonPackages(store, indexes).files("c")
        assert token not in str(refusal.value) + PythonPackages(store, indexes).label
        assert token.encode() not in stored_text(store)


def test_a_conda_channels_login_and_token_are_used_and_not_kept(tmp_path, server):
    package = {"name": "a", "version": "1", "build": "0", "build_number": 0, "sha256": "0" * 64}
    login = f"Basic {base64.b64encode(b'me:hunter@2').decode()}"

    def answer(request):
        listed = {"a-1-0.conda": package} if "noarch" in request.path else {}
        body = json.dumps({"packages.conda": listed}).encode()
        request.reply(200 if request.headers["Authorization"] == login else 401, body)

    for subdir in ("noarch", "linux-64", "linux-aarch64"):
        server.routes[f"/{TOKEN}/conda/{subdir}/repodata.json"] = [answer]
    address = server.url.replace("//", "//me:hunter%402@") + f"/{TOKEN}/conda"
    channel = load_settings({"conda-channel": address}).conda_channel
    with open_store(tmp_path, conda_channel=channel) as store:
        assert [each.file for each in Channel(store).search(["a"])] == ["noarch/a-1-0.conda"]
        kept = stored_text(store).decode(errors="replace") + Channel(store).label
    assert TOKEN not in kept
    assert "hunter" not in kept


def test_an_error_shows_no_token_of_a_mirror():
    load_settings({"debian-mirror": "https://a.invalid/opensesame/debian?k=abc"})
    error = CudaboxError("https://a.invalid/opensesame/debian?k=abc/dists/x stalled")
    assert str(error) == "https://a.invalid/***/debian?*** stalled"


def test_a_step_gets_a_token_only_as_a_secret_and_its_log_shows_no_private_path():
    address = f"https://a.invalid/{TOKEN}/simple?auth=abc"
    assert network_settings.without_logins(address) == "https://a.invalid/***/simple?auth=***"
    assert set(network_settings.tokens(address)) == {TOKEN, "abc"}
    ordinary = "https://a.invalid/artifactory/api/pypi/MyTeam-remote2/simple"
    assert not list(tokens_in(ordinary))
    secrets = Secrets(dict.fromkeys(network_settings.private_paths(ordinary), ""))
    assert secrets.mask(f"{ordinary}/six/") == "https://***/six/"


def test_a_capture_has_no_token_of_an_index_and_no_quoted_secret():
    redactor = Redactor([], [], [])
    redactor.learn_from_variable("CONDA_CHANNEL", f"https://a.invalid/{TOKEN}/conda")
    redactor.learn_from_variable("PASSWORD", "Qz7'w9")
    said = f"GET /{TOKEN}/conda https://a.invalid/b7Kq2Wn9Xd4R/team/simple/a/ 'Qz7'\"'\"'w9'"
    assert redactor.text(said) == (
        "GET /REDACTED/conda https://a.invalid/REDACTED/team/simple/a/ 'REDACTED'"
    )
