"""`--toolkits nvidia`, against a real registry whose images have a real nvcc."""

import pytest
from drivers import install_driver
from registries import add, add_what_is_new, unique_name
from support import DOCKER_IF_THOROUGH, RECIPES, base_system

KERNEL = "__global__ void k() {}\nint main() { cudaFree(0); }\n"
TAG = "12.4.1-devel-debian12"


@pytest.fixture
def mirrored(project, registry):
    """A project whose registry mirror has nvidia/cuda for 12.4, under a path of its own."""
    project.path = unique_name()
    project.digest = registry.push_cuda(f"{project.path}/nvidia/cuda:{TAG}")
    project.variables["CUDABOX_REGISTRY_MIRROR"] = f"{registry.host}/{project.path}"
    project.variables["CUDABOX_TOOLKITS"] = "nvidia"
    project.write("a.cu", KERNEL)
    return project


@pytest.fixture
def on_each(mirrored, engine_name):
    mirrored.variables["CUDABOX_ENGINE"] = engine_name
    return mirrored


SAME_EVERYWHERE = """
    components: [cupti]
    matrix:
      cuda: 12.4
      setup: [bare, image]
      try:
        load: nvcc -cudart shared a.cu && ./a.out
        link: echo 'int main() {}' | gcc -x c - -lcuda
        cupti: ls $CUDA_HOME/{.,extras/CUPTI}/{include/cupti.h,lib64/libcupti.so}
        variables: env | sort | grep -v -e ^JOBS -e ^TRY; whoami
    steps: [{run: eval "$TRY"}]
"""


def test_an_image_gives_the_same_table_as_the_slim_toolkit(on_each):
    on_each.recipe(SAME_EVERYWHERE)
    image, slim = on_each.run(), on_each.run("--toolkits", "slim")
    assert image.statuses == ["failed"] * 2 + ["passed"] * 6, image.stderr
    assert image.table == slim.table
    for name in (name for name in image.cells if name.endswith("variables")):
        assert image.log(image.cells[name]) == slim.log(slim.cells[name])
    toolchain = image.json["cells"][0]["toolchain"]
    assert (toolchain["cuda"], toolchain["image"]) == ("12.4.1", f"nvidia/cuda:{TAG}")
    assert image.json["toolchains"][toolchain["id"]]["image"]["digest"] == on_each.digest


@pytest.mark.thorough
def test_papi_gives_the_same_table_on_an_image(mirrored):
    image, slim = (
        mirrored.run("--cell", "cuda=12.4", "--toolkits", toolkits, recipe=RECIPES / "papi.yaml")
        for toolkits in ("nvidia", "slim")
    )
    assert (image.code, image.statuses) == (0, ["failed"] * 4 + ["built"] * 2), image.stderr
    assert image.table == slim.table


@pytest.mark.parametrize("engine_name", ["podman"], indirect=True)
def test_the_cache_measures_what_is_built_on_an_image_with_no_history(on_each):
    on_each.recipe("{matrix: {cuda: 12.4}, steps: [{run: 'true'}]}")
    assert on_each.run().code == 0
    assert on_each.cudabox("cache", "--json").json["sizes"]["Podman images"] > 0


def test_as_shipped_has_the_makers_settings_and_no_banner(on_each):
    on_each.recipe("""
        setup: as-shipped
        env: {MINE: $NVIDIA_DRIVER_CAPABILITIES}
        matrix: {cuda: 12.4}
        steps:
          - run: nvcc -cudart shared a.cu -lcuda && ./a.out
          - run: echo $MINE ${CUDA_HOME-unset} $LIBRARY_PATH
    """)
    assert on_each.run().log() == "compute,utility unset /usr/local/cuda/lib64/stubs\n"


@pytest.mark.thorough
def test_packages_a_compiler_and_a_second_toolkit_on_an_image(on_each, registry):
    registry.push_cuda(f"{on_each.path}/nvidia/cuda:12.2.2-devel-debian12", "12.2")
    on_each.recipe("""
        packages: [bc]
        gcc: 11
        extra-toolkits: {OLD: 12.2}
        matrix: {cuda: 12.4}
        steps:
          - run: |
              nvcc a.cu; echo 6*7 | bc; c++ -dumpversion
              $OLD/bin/nvcc --version | grep -o 'V12...'
    """)
    done = on_each.run()
    assert done.statuses == ["passed"], done.stderr
    assert done.log().split() == ["42", "11.4.0", "V12.2."]
    [parts] = done.json["toolchains"].values()
    assert "bc" in [package["name"] for package in parts["packages"]["packages"]]
    assert on_each.run("--offline").cached() == [True]


RPM_SPEC = """
    Name: greeter
    Version: 1.0
    Release: 2
    Summary: greets
    License: MIT
    BuildArch: noarch
    AutoReq: no
    %description
    %install
    mkdir -p %{buildroot}/usr/share; echo hello > %{buildroot}/usr/share/greeting
    %files
    /usr/share/greeting
"""


@pytest.mark.thorough
def test_packages_through_dnf(on_each, registry, server):
    tools = ["createrepo-c", "dnf", "rpm"]
    on_each.write("greeter.spec", RPM_SPEC)
    on_each.recipe(f"""
        packages: {tools}
        matrix: {{cuda: 12.4}}
        steps:
          - run: rpmbuild -bb -D '_rpmdir /work/repo' greeter.spec; createrepo_c repo
            artifacts: repo
    """)
    for file in on_each.run("--toolkits", "slim").cell["steps"][0]["artifacts"]:
        server.routes[f"/{file['name']}"] = [(on_each.folder / file["path"]).read_bytes()]

    def fill(archive):
        add_what_is_new(archive, base_system(tools), base_system())
        add(archive, "usr/bin/.wh.apt-get")

    repository = f"[test]\nbaseurl={server.url}/repo\ngpgcheck=0\n".encode()
    layers = [
        registry.layer(fill, ("dnf", base_system(tools).name)),
        registry.small_layer(
            {"etc/yum.repos.d/test.repo": repository, "etc/dnf/vars/releasever": b"8"}
        ),
    ]
    registry.push_cuda(f"{on_each.path}/nvidia/cuda:12.4.1-devel-ubi8", more_layers=layers)
    recipe = "os: ubi8\nmatrix: {cuda: 12.4}\nsteps: [{run: cat /usr/share/greeting}]\npackages: "
    on_each.recipe(recipe + "[greeter]")
    done = on_each.run()
    assert done.statuses == ["passed"], done.stderr
    [parts] = done.json["toolchains"].values()
    assert [(p["name"], p["version"]) for p in parts["packages"]["packages"]] == [
        ("greeter", "1.0-2")
    ]
    on_each.recipe(recipe + "[absent]")
    done = on_each.run()
    assert (done.code, "absent" in done.json["error"]) == (3, True)


def test_what_an_image_lacks_is_not_the_projects_failure(mirrored, registry):
    registry.push_cuda(f"{mirrored.path}/nvidia/cuda:12.6.3-devel-debian12")
    mirrored.recipe("components: [cufft]\nmatrix: {cuda: [12.4, 12.6, 14.1]}\nsteps: [{run: ':'}]")
    done = mirrored.run()
    assert (done.code, done.statuses) == (3, ["error"] * 3)
    said = ("has no cufft", "has CUDA 12.4.1, not 12.6.3", "no tag", "14.1.0-devel-debian12")
    reasons = [cell["reason"] for cell in done.cells.values()]
    assert all(text in reason for text, reason in zip(said, [*reasons, reasons[-1]], strict=True))


def test_a_template_names_a_private_image_and_takes_permission(project, registry):
    name = unique_name()
    registry.push_cuda(f"{name}:cu12.4")
    template = f"{registry.host}/{name}:cu{{cuda}}"
    project.recipe(f"image: '{template}'\nmatrix: {{cuda: all}}\nsteps: [{{run: nvcc --version}}]")
    assert "--allow image" in project.run().json["error"]
    for options in (["--allow", "image"], ["--image", template]):
        done = project.run(*options)
        assert (done.table, done.cell["toolchain"]["os"]) == (
            {"cuda=12.4": ("passed", None)},
            "debian12",
        )


@DOCKER_IF_THOROUGH
def test_a_driver_that_is_too_old_for_the_image_leaves_the_cell_built(on_each, registry, tmp_path):
    install_driver(on_each, tmp_path)
    on_each.recipe("matrix: {cuda: 12.4}\nsteps: [{run: ':'}, {run: ':', gpu: true}]")
    assert on_each.run().statuses == ["passed"]
    needs = "NVIDIA_REQUIRE_CUDA=cuda>=13.1 brand=tesla,driver>=535,driver<536"
    registry.push_cuda(f"{on_each.path}/nvidia/cuda:{TAG}", variables=[needs])
    done = on_each.run()
    assert (done.statuses, done.cached()[0]) == (["built"], False)
    assert "driver 580.1 is too old for the image" in done.cell["reason"]


@pytest.mark.thorough
def test_a_lock_holds_an_image_when_its_tag_moves(mirrored, registry, tmp_path):
    mirrored.recipe("packages: [bc]\nmatrix: {cuda: 12.4}\nsteps: [{run: test ! -e /moved}]")
    assert mirrored.cudabox("lock", "recipe.yaml").code == 0
    assert registry.host not in (mirrored.folder / "recipe.lock").read_text()
    repository = f"{mirrored.path}/nvidia/cuda"
    registry.push_cuda(f"{repository}:{TAG}", more_layers=[registry.small_layer({"moved": b""})])
    first = mirrored.run("--locked")
    mirrored.use_own_cache(tmp_path / "second")
    second = mirrored.run("--locked")
    assert (first.statuses, second.statuses) == (["passed"], ["passed"])
    assert first.json["toolchains"] == second.json["toolchains"]

    registry.delete(repository, mirrored.digest)
    mirrored.cudabox("cache", "prune", "--all")
    gone = mirrored.run()
    assert (gone.code, gone.statuses) == (3, ["error"])
    assert "no longer has" in gone.json["error"]
    assert "cudabox lock --update" in gone.json["error"]


def test_bisect_and_fix_keep_to_the_images(mirrored):
    mirrored.recipe("matrix: {cuda: 12.4}\nsteps: [{run: nvcc -c a.cu}, {run: g++ a.o $LIBS}]")
    done = mirrored.cudabox("fix", "recipe.yaml", "--json", "--write", "fixed.yaml")
    assert done.json["fixes"][0]["change"] == {"LIBS": "-lcudart -L$CUDA_HOME/lib64"}, done.stderr
    assert "os: debian12" in (mirrored.folder / "fixed.yaml").read_text()
    done = mirrored.cudabox("bisect", "recipe.yaml", "--json", "--good", "12.2", "--bad", "12.4")
    assert (done.code, "the good end (12.2) was not tried" in done.json["error"]) == (3, True)


def test_with_no_registry_allowed_none_is_asked(on_each_engine, server):
    on_each_engine.variables["CUDABOX_REGISTRY_MIRROR"] = "none"
    on_each_engine.recipe("matrix: {cuda: 12.4.1}\nsteps: [{run: ':'}]")
    for version in (":{cuda}", f":1@sha256:{'0' * 64}"):
        done = on_each_engine.run("--image", f"127.0.0.1:{server.port}/cuda{version}")
        assert (done.statuses, dict(server.requests)) == (["error"], {})
        assert "`registry-mirror` is `none`" in done.cell["reason"]
