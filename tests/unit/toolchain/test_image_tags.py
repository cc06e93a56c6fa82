"""Which tag a version stands for, and on which system."""

import json

import pytest
from support import open_store

from cudabox.commands.dry_run import preview
from cudabox.commands.sessions import open_recipe
from cudabox.context.cancellation import Stop
from cudabox.context.progress import Observer
from cudabox.engine.nvidia import check_requirement
from cudabox.fetch.conda import Channel
from cudabox.model.errors import EngineError, UnfitGpuError
from cudabox.model.images import parse_template
from cudabox.runner.plan.request import Request
from cudabox.toolchain.interface import SupplierOrder
from cudabox.toolchain.toolkits.image_supplier import ImageSupplier

LISTED = [
    "11.0.3-devel-ubi8",
    "11.0.3-devel-ubuntu20.04",
    "12.4.0-devel-ubuntu22.04",
    "12.4.1-devel-ubuntu22.04",
    "12.4.1-devel-ubi8",
    "12.4.9-runtime-ubuntu22.04",
    "12.4.9-cudnn-devel-ubuntu22.04",
    "14.0.1-devel-ubuntu22.04",
    "14.0.1-devel-ubi8",
    "14.1.0-devel-ubuntu28.04",
]


def no_engine():
    raise EngineError("none")


@pytest.fixture
def tags(server, tmp_path):
    def tags(versions, listed=LISTED, template=None):
        body = json.dumps({"tags": listed}).encode()
        server.otherwise = [body if listed else 403]
        with open_store(tmp_path / "cache", registry_mirror=server.url) as store:
            order = SupplierOrder(Channel(store), (), (), template, versions)
            supplier = ImageSupplier(store, no_engine, order)
            releases = [supplier.catalogue(None).find(each) for each in versions]
            return [supplier.tags.image(each, supplier.system_of(each)).tag for each in releases]

    return tags


def test_a_series_is_its_newest_patch_on_the_usual_system(tags):
    assert tags(["12.4", "14.0"]) == ["12.4.1-devel-ubuntu22.04", "14.0.1-devel-ubuntu22.04"]


def test_one_system_serves_the_whole_matrix_where_one_can(tags):
    assert tags(["11.0", "14.0"]) == ["11.0.3-devel-ubi8", "14.0.1-devel-ubi8"]


def test_an_unknown_version_is_still_tried(tags):
    assert tags(["15.2", "12.4.7"]) == ["15.2.0-devel-ubuntu22.04", "12.4.7-devel-ubuntu22.04"]


def test_the_catalogue_serves_a_registry_that_gives_no_list(tags):
    assert tags(["11.8", "12.6"], None) == ["11.8.0-devel-ubuntu22.04", "12.6.3-devel-ubuntu22.04"]
    assert tags(["11.2", "13.1"], None) == ["11.2.2-devel-rockylinux8", "13.1.0-devel-rockylinux8"]


def test_a_private_template_is_filled_as_typed_unless_its_tags_tell_more(tags):
    assert tags(["12.4", "12.6"], ["v12.4.1"], "team/cuda:v{cuda}") == ["v12.4.1", "v12.6"]


def test_a_matrix_that_no_one_system_serves_says_so(server, tmp_path, monkeypatch):
    server.routes["/v2/nvidia/cuda/tags/list?n=1000"] = [json.dumps({"tags": LISTED}).encode()]
    monkeypatch.setattr("cudabox.engine.choose.open_engine", lambda store: no_engine())
    (tmp_path / "r.yaml").write_text("matrix: {cuda: '>=14'}\nsteps: [{run: make}]")
    flags = {"toolkits": "nvidia", "cache": tmp_path / "cache", "registry-mirror": server.url}
    with open_recipe(Request(tmp_path / "r.yaml", flags=flags), Observer(), Stop()) as (_, work):
        [note] = preview(work).notes
    assert note.endswith("14.0.1 on ubuntu22.04; 14.1.0 on ubuntu28.04")


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("nvidia/cuda:{cuda}-devel-{os}", ("", "nvidia/cuda", "{cuda}-devel-{os}")),
        ("registry.example:5000/a/b", ("registry.example:5000", "a/b", "latest")),
        ("localhost/cuda:12", ("localhost", "cuda", "12")),
    ],
)
def test_templates(text, parts):
    image = parse_template(text)
    assert (image.registry, image.repository, image.tag) == parts


@pytest.mark.parametrize("text", ["", "a:{gcc}", "a:{cuda", "UPPER:1", "a b", "a/../b", "-a"])
def test_what_is_not_a_template(text):
    with pytest.raises(ValueError, match="NAME:TAG"):
        parse_template(text)


def test_an_images_requirement_admits_newer_drivers_and_listed_branches():
    requirement = "cuda>=12.8 brand=tesla,driver>=535,driver<536"
    check_requirement(requirement, "580.65.06", "13.0")
    check_requirement(requirement, "535.104.05", "12.2")
    with pytest.raises(UnfitGpuError, match=r"driver 545\.23 is too old.*CUDA 12\.8"):
        check_requirement(requirement, "545.23", "12.3")
