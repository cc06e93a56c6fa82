"""Several indexes, and the options of requirements files."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import pytest
from python_indexes import Index, supplies_in
from support import REPOSITORY, open_store

from cudabox.context.pins import LockInUse
from cudabox.fetch.conda import Channel
from cudabox.fetch.memos import remember
from cudabox.fetch.python_packages import PythonPackages
from cudabox.model.errors import NetworkError, UnavailableError, UsageError
from cudabox.model.lock import PackageFile
from cudabox.model.supplies import ANY_GLIBC, Supplies
from cudabox.recipe.lock_file import read_lock
from cudabox.recipe.matrix import expand
from cudabox.recipe.reader import read_recipe
from cudabox.recipe.supplies import supplies_of
from cudabox.recipe.writer import one_cell, to_yaml
from cudabox.runner.plan.request import Request, accept
from cudabox.toolchain.tools.tools import Tools
from cudabox.toolchain.tools.wheel_resolver import Interpreter, resolve

PYTHON = Interpreter("3.12.4", False, "2.31", "x86_64")


@pytest.fixture
def indexes(server, monkeypatch):
    """A general index, which is pip's, and one that is laid out as PyTorch's."""
    general, builds = Index(server, "/general"), Index(server, "/builds")
    server.routes["/builds/pytest/"] = [403]
    for name, version in [
        ("torch", "2.6"),
        ("torch", "2.7"),
        ("requests", "2.32"),
        ("pytest", "8"),
    ]:
        general.add(name, version)
    builds.add("torch", "2.6+cu124")
    builds.add("requests", "2.28")
    monkeypatch.delenv("CUDABOX_PIP_INDEX", raising=False)
    monkeypatch.delenv("PIP_EXTRA_INDEX_URL", raising=False)
    monkeypatch.setenv("PIP_INDEX_URL", general.url)
    return general, builds


def chosen(folder, text, index=None):
    supplies = supplies_in(folder, text, index)
    with open_store(folder / "cache") as store:
        packages = PythonPackages(store, supplies.pip_options)
        return [each.version for each in resolve(supplies, PYTHON, packages, lambda count: None)]


@pytest.mark.parametrize("named_in", ["the file", "pip's extra-index-url", "pip's index-url"])
def test_an_extra_index_is_merged_and_a_403_is_passed_over(
    tmp_path, indexes, monkeypatch, named_in
):
    main, extra = reversed(indexes) if named_in == "pip's index-url" else indexes
    text = "pytest\nrequests\ntorch==2.6\n"
    monkeypatch.setenv("PIP_INDEX_URL", main.url)
    if named_in == "the file":
        text += f"--extra-index-url {extra.url}"
    else:
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", extra.url)
    assert chosen(tmp_path, text) == ["8", "2.32", "2.6+cu124"]


def test_a_main_index_hides_the_users_and_a_recipes_own_hides_all(tmp_path, indexes):
    general, builds = (each.url for each in indexes)
    assert chosen(tmp_path, f"-i {builds}\npytest\ntorch") == ["8", "2.6+cu124"]
    assert chosen(tmp_path, f"-i {builds} --extra-index-url={general}\ntorch") == ["2.7"]
    assert chosen(tmp_path, f"--extra-index-url {general}\ntorch", builds) == ["2.6+cu124"]
    assert chosen(tmp_path, f"-i {general}\ntorch", builds) == ["2.6+cu124"]


def test_a_403_from_the_only_index_is_told(tmp_path, indexes, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", indexes[1].url)
    with pytest.raises(NetworkError, match="HTTP 403"):
        chosen(tmp_path, "pytest")


def test_the_users_extra_index_is_passed_over_only_for_a_lasting_fault(
    tmp_path, server, indexes, monkeypatch
):
    monkeypatch.setattr("cudabox.fetch.download.FIRST_WAIT_SECONDS", 0)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{server.url}/extra")
    server.routes |= {"/extra/pytest/": [401], "/extra/torch/": [503]}
    assert chosen(tmp_path, "pytest") == ["8"]
    with pytest.raises(NetworkError, match="HTTP 503"):
        chosen(tmp_path, "torch")


def test_a_pinned_file_is_found_by_its_digest_on_any_index(tmp_path, server, indexes):
    paths = [each.add("twin", "1", files={"from": each.path}) for each in indexes]
    for option in ("-i", "--extra-index-url"):
        supplies = supplies_in(tmp_path, f"{option} {indexes[1].url}\ntwin")
        for index, path in zip(indexes, paths, strict=True):
            digest = hashlib.sha256(server.routes[path][0]).hexdigest()
            pinned = PackageFile("twin", "1", "twin-1-py3-none-any.whl", digest, 0)
            with open_store(tmp_path / f"cache{option}") as store:
                [folder] = PythonPackages(store, supplies.pip_options).unpack("twin", [pinned])
            assert (folder / "from").read_text() == index.path


def test_a_page_of_links_may_have_relative_ones_with_any_text(tmp_path, server, indexes):
    indexes[1].add("torch", "2.8+cu124")
    page = b'<a href="files/torch-2.8%2Bcu124-py3-none-any.whl">new</a><a href="../">up</a>'
    server.routes["/builds/"] = [page]
    text = f"--find-links {indexes[1].url}/\npytest\ntorch"
    assert chosen(tmp_path, text) == ["8", "2.8+cu124"]


def test_constraints_limit_what_is_asked_for_and_add_nothing(tmp_path, indexes):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/c.txt").write_text("torch<2.7\npytest\nrequests<2; os_name=='nt'\n-r r.txt")
    (tmp_path / "more/r.txt").write_text("requests")
    assert chosen(tmp_path, "--constraint=more/c.txt\ntorch") == ["2.32", "2.6"]
    with pytest.raises(UnavailableError, match=r"needs torch>=2\.7; a constraint is torch<2\.7"):
        chosen(tmp_path, "-c more/c.txt\ntorch>=2.7")


def test_a_released_locks_question_stands_and_new_options_change_it(tmp_path):
    first, second = "https://example.org/a", "https://example.org/b"
    digest = hashlib.sha256(f"{first} {second}".encode()).hexdigest()[:12]
    released = supplies_in(tmp_path, f"b\n--extra-index-url {first}/\na", second)
    assert released.pip_label == f"pip a b from index {digest}"
    (tmp_path / "c.txt").write_text("a<2")
    assert supplies_in(tmp_path, "a\n--pre\n-c c.txt").pip_label == "pip a --pre -c a<2"


def test_a_saved_recipe_keeps_a_files_options(tmp_path):
    (tmp_path / "c.txt").write_text("a<2")
    text = "b\na\n--pre -f 'https://example.org/links/'\n-c c.txt"
    supplies = supplies_in(tmp_path, text, "https://example.org/own")
    fields = {"index": "https://example.org/own", "requirements": ["-r requirements.txt"]}
    fields = {"pip": fields, "matrix": {"cuda": "12.9"}, "steps": [{"run": ":"}]}
    recipe = read_recipe(tmp_path / "r.yaml", text=json.dumps(fields))
    saved = to_yaml(one_cell(recipe, expand(recipe)[0], tmp_path))
    assert supplies_of(expand(read_recipe(tmp_path / "s.yaml", text=saved))[0]) == supplies


@pytest.mark.parametrize(
    "line",
    [
        *("-f /wheels", "-f ./wheels", "-f file:///wheels", "-f https://me:pw@example.org/", "-f"),
        *("-c ../private.txt", "-c https://example.org/c.txt", "--pre a", "--prefer-nothing"),
        "-f https://example.org/a-1-py3-none-any.whl",
    ],
)
def test_a_file_cannot_lead_to_this_machines_files_or_hold_a_login(tmp_path, line):
    (tmp_path / "private.txt").write_text("a<2")
    (tmp_path / "project").mkdir()
    with pytest.raises(UsageError, match=r"requirements\.txt:2"):
        supplies_in(tmp_path / "project", f"a\n{line}")


@pytest.mark.parametrize("option", ["-f", "-i", "--extra-index-url"])
def test_a_files_trusted_host_permits_nothing(tmp_path, server, option):
    supplies = supplies_in(tmp_path, f"{option} {server.url} --trusted-host 127.0.0.1\na")
    assert len(supplies.pip_options) == 1
    text = "pip: [-r requirements.txt]\nmatrix: {cuda: 12.9}\nsteps: [{run: make}]\n"
    with pytest.raises(UsageError, match="is not HTTPS"):
        accept(Request(tmp_path / "r.yaml", text=text))


def wheels_to_download(folder, index, lock):
    supplies = Supplies(tools=("ninja=1.12",), pip=("six",))
    with open_store(folder, lock=LockInUse(lock), pip_index=index.url) as store:
        # The released version remembered its choices under this question.
        [python] = (e.file for pins in lock.tools.values() for e in pins if e.name == "python")
        stale = [["six", "0.1.dev5", "six-0.1.dev5-py3-none-any.whl", "0" * 64, 1]]
        question = ("wheels", (None, index.url), supplies.pip, python, ANY_GLIBC)
        remember(store, question, lambda: stale, what="")
        return Tools(store, Channel(store)).missing(supplies, "debian12")[-1].label


def test_a_released_lock_gives_its_file_and_a_released_memo_is_not_used(tmp_path, server):
    lock = read_lock(REPOSITORY / "tests/formats/recipe-1-tools/recipe.lock")
    [[pinned]] = lock.pip.values()
    index = Index(server)
    newer = index.add("six", "2")
    server.routes[f"{newer}.metadata"] = [b"Name: six\n"]
    page = f'<a href="{pinned.file}#sha256={pinned.sha256}">{pinned.file}</a>'
    page += f'<a href="{newer}#sha256={"2" * 64}" data-core-metadata="true">{Path(newer).name}</a>'
    server.routes["/simple/six/"] = [
        lambda e: e.reply(200, page.encode(), Content_Type="text/html")
    ]
    assert wheels_to_download(tmp_path, index, lock) == "six 1.17.0"
    assert wheels_to_download(tmp_path, index, replace(lock, pip={})) == "six 2"


def test_of_two_that_clash_the_one_written_first_stays_newer(tmp_path, indexes):
    for name, other in ("ab", "ba"):
        indexes[0].add(name, "1")
        indexes[0].add(name, "2", needs=[f"{other}<2"])
    assert chosen(tmp_path, "a\nb") == ["2", "1"]
    assert chosen(tmp_path, "b\na") == ["1", "2"]
