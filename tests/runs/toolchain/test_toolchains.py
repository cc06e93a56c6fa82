import os
import re
import shutil

import pytest
from registries import unique_name
from support import (
    RECIPES,
    SHARED_CACHE,
    in_private_mounts,
    need,
    need_engine,
    open_store,
    slim_toolkit,
)

from cudabox.engine.bubblewrap.program import find_bwrap
from cudabox.fetch.download import save
from cudabox.fetch.mirrors import debian_mirror
from cudabox.model.errors import UnavailableError
from cudabox.toolchain.systems.debian_archive import Archive

KERNEL = "#include <cub/version.cuh>\n__global__ void k() {}\nint main() { cudaFree(0); }\n"


def test_every_slim_toolkit_builds_in_nvidias_layout(project):
    project.write("a.cu", (RECIPES / "kernel/saxpy.cu").read_text() + "#include <cub/version.cuh>")
    project.recipe("""
        matrix: {cuda: ">=12.1,<=13.5"}
        steps:
          - run: |
              ls $CUDA_HOME/{include/cuda.h,lib64/libcudart.so,lib64/stubs/libcuda.so,nvvm/bin/cicc}
              nvcc a.cu -lcuda
              nvcc --version | grep "release $(echo $CUDA_VERSION | cut -d. -f1,2),"
    """)
    done = project.run()
    versions = {cell["axes"]["cuda"] for cell in done.cells.values()}
    assert versions >= {"12.1", "12.2", "12.4", "12.6", "12.8", "12.9", "13.0", "13.1", "13.2"}
    assert versions >= {"13.3", "13.4", "13.5"}
    assert set(done.statuses) == {"passed"}


def test_a_toolkit_that_cannot_be_had_spoils_only_its_own_cells(project):
    project.recipe("matrix: {cuda: [12.7, 12.4.9, '>=99', 12.4]}\nsteps: [{run: 'false'}]")
    done = project.run()
    assert (done.code, done.statuses) == (3, ["error", "error", "error", "failed"])
    assert re.search(r"no CUDA 12\.7: these can be had: .*12\.6, 12\.8", done.json["error"])
    assert "12.4.1" in done.cells["cuda=12.4.9"]["reason"]
    assert done.cells["cuda=12.7"]["expected"] is None


def test_components_are_there_only_when_named(project):
    steps = """
        matrix: {cuda: 12.4}
        steps: [{run: 'ls $CUDA_HOME/{.,extras/CUPTI}/{include/cupti.h,lib64/libcupti.so}'}]
    """
    project.recipe(steps)
    assert project.run().statuses == ["failed"]
    project.recipe(steps + "    components: [cupti]")
    assert project.run().statuses == ["passed"]


LOADING = """
    matrix: {cuda: 12.4, setup: [bare, image], try: [load, link]}
    steps:
      - {when: {try: load}, run: nvcc -cudart shared a.cu && ./a.out}
      - {when: {try: link}, run: 'echo "int main() {}" | gcc -x c - -lcuda'}
"""


def test_only_the_image_setup_has_loader_and_link_paths(on_each_engine):
    on_each_engine.write("a.cu", KERNEL)
    on_each_engine.recipe(LOADING)
    assert on_each_engine.run().statuses == ["failed", "failed", "passed", "passed"]


def test_system_packages(on_each_engine):
    # Each engine installs packages of its own, since the result is shared between them.
    is_docker = on_each_engine.variables["CUDABOX_ENGINE"] == "docker"
    package, command = (
        ("bc", "echo 6*7 | bc") if is_docker else ("python3", "python3 -c 'print(42)'")
    )
    on_each_engine.recipe(f"""
        packages: [{package}]
        matrix: {{cuda: 12.4}}
        steps:
          - run: {command}; whoami
    """)
    assert on_each_engine.run().log().split() == ["42", "cudabox" if os.getuid() else "root"]


def test_an_unknown_package_is_not_the_projects_failure(project):
    project.recipe("packages: [cmakee]\nmatrix: {cuda: 12.4}\nsteps: [{run: ':'}]")
    done = project.run()
    assert (done.code, done.statuses) == (3, ["error"])
    assert "did you mean `cmake`?" in done.json["error"]


def test_an_altered_debian_index_is_refused(store, server, tmp_path):
    mirror = debian_mirror(store)

    def relay(request):
        save(store.context, mirror + request.path, tmp_path / "relayed")
        body = (tmp_path / "relayed").read_bytes()
        request.reply(200, body.replace(b"Origin: Debian", b"Origin: Debiam", 1))

    server.otherwise = [relay]
    with open_store(tmp_path / "cache", debian_mirror=server.url) as relayed:
        archive = Archive(relayed, "bookworm", ["B8B80B5B623EAB6AD8775C45B7C5D7D6350947F8"])
        with pytest.raises(UnavailableError, match="that Debian signed"):
            _ = archive.current


def test_an_index_signed_by_another_key_is_refused():
    with open_store(SHARED_CACHE) as store, pytest.raises(UnavailableError, match="Debian signed"):
        _ = Archive(store, "bookworm", ["0" * 40]).current


def test_a_warm_cache_needs_no_network(project):
    project.recipe("matrix: {cuda: [12.4]}\nsteps: [{run: nvcc --version}]")
    project.run()
    assert project.run("--offline", "--no-cache").statuses == ["passed"]


def test_a_broken_toolkit_is_not_the_projects_failure(project, tmp_path):
    toolkit = shutil.copytree(slim_toolkit("12.4"), tmp_path / "cuda", symlinks=True)
    project.variables["CUDABOX_TOOLKIT_DIRS"] = str(toolkit)
    project.recipe("matrix: {cuda: 12.4}\nsteps: [{run: nvcc --version}]")
    assert project.run("--toolkits", "host").statuses == ["passed"]
    (toolkit / "nvvm/bin/cicc").unlink()
    done = project.run("--toolkits", "host")
    assert (done.code, done.statuses) == (3, ["error"])
    assert "cicc" in done.json["error"]


@pytest.fixture
def on_host(project):
    need(shutil.which("g++"), "`os: host` needs this machine to have g++")
    project.variables["CUDABOX_TOOLKIT_DIRS"] = str(slim_toolkit("12.9"))
    project.write("a.cu", KERNEL)
    return project


def test_the_hosts_system_and_toolkit(on_host, engine_name):
    on_host.recipe(f"""
        toolkits: host
        os: host
        matrix: {{cuda: 12.9}}
        steps:
          - run: |
              nvcc a.cu; cat /etc/os-release
              if touch /usr/x || ls '{on_host.folder}' || test -s /etc/shadow; then false; fi 2>&-
    """)
    for _ in range(2):
        done = on_host.run("--allow", "host", "--offline", "--engine", engine_name)
        assert (done.statuses, done.cached()) == (["passed"], [False])
    with open("/etc/os-release") as release:
        assert release.read() in done.log()


def test_the_hosts_other_cuda_is_hidden_from_compiler_linker_and_loader(on_host, tmp_path):
    other, mine = slim_toolkit("12.4"), slim_toolkit("12.9")
    (tmp_path / "ld.so.conf").write_text("/usr/local/cuda/lib64\n/usr/local/other\n")
    on_host.prefix = in_private_mounts(f"""
        mount -t tmpfs none /usr/local/include; cp {other}/include/cuda*.h /usr/local/include
        mount -t tmpfs none /usr/local/src; mkdir /usr/local/src/stage; cd /usr/local/src/stage
        mkdir cuda-12.4 other; ln -s cuda-12.4 cuda; mount --bind {other} cuda-12.4
        for name in bin include lib; do mkdir $name; mount --rbind /usr/local/$name $name; done
        cp -a {other}/lib64/libcudart.so* other
        for n in $(seq 30); do touch other/libmore$n.txt; done
        mount --rbind . /usr/local; cd '{on_host.folder}'
        mount --bind {tmp_path}/ld.so.conf /etc/ld.so.conf
        /sbin/ldconfig -X -i -C {tmp_path}/cache; mount --bind {tmp_path}/cache /etc/ld.so.cache
        /sbin/ldconfig -p | grep -q libcudart
    """)
    on_host.variables["CUDABOX_TOOLKIT_DIRS"] = str(mine)
    on_host.recipe("""
        matrix:
          cuda: 12.9
          try:
            control: nvcc -cudart shared a.cu
            load: nvcc -cudart shared a.cu && ./a.out
            cache: ldconfig -p | grep libcudart
            include: echo '#include <cuda.h>' | gcc -E -
            link: echo 'int main() {}' | gcc -x c - -L/usr/local/other -lcudart
            folder: ls /usr/local/cuda-12.4
            aside: find /.cudabox -name 'libcudart*' -type f -size +0 | grep .
        steps: [{run: eval "$TRY"}]
    """)
    options = ["--toolkits", "host", "--set", "os=host", "--engine", need_engine("bubblewrap")]
    assert on_host.run(*options).statuses == ["passed"] + ["failed"] * 6


def test_the_host_needs_neither_docker_nor_rattler(on_host, tmp_path):
    for name in ("docker", "rattler", "pysequoia", "requests"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    with open_store(SHARED_CACHE, engine=need_engine("bubblewrap")) as store:
        path = f"{os.path.dirname(find_bwrap(store))}:{os.environ['PATH']}"
    on_host.variables |= {"PYTHONPATH": str(tmp_path), "PATH": path, "CUDABOX_ENGINE": ""}
    on_host.variables["CUDABOX_CACHE"] = str(tmp_path / "empty")
    on_host.recipe("matrix: {cuda: 12.9}\nsteps: [{run: nvcc a.cu}]")
    done = on_host.run("--toolkits", "host", "--set", "os=host")
    assert (done.statuses, done.json["engine"]) == (["passed"], "bubblewrap")


def test_a_machine_with_no_apt_files_learns_of_a_mirror_from_debians_image(
    project, registry, store
):
    sources = f"Types: deb\nURIs: {debian_mirror(store)}\nSuites: bookworm\nComponents: main\n"
    layer = registry.small_layer({"etc/apt/sources.list.d/debian.sources": sources.encode()})
    prefix = unique_name()
    registry.push(f"{prefix}/library/debian:bookworm-slim", [layer])
    folders = ("/etc/apt", "/usr/share/python-apt", "/usr/share/debootstrap")
    hide = (f"mount -t tmpfs none {each}" for each in folders if os.path.isdir(each))
    project.prefix = in_private_mounts("\n".join(hide))
    project.variables["CUDABOX_REGISTRY_MIRROR"] = f"{registry.url}/{prefix}"
    project.variables["CUDABOX_DEBIAN_MIRROR"] = ""
    project.recipe("matrix: {cuda: 12.9}\nsteps: [{run: nvcc --version}]")
    done = project.run()
    assert done.statuses == ["passed"], done.stderr
