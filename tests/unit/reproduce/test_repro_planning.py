"""From a report to recipes, with a fixed list in place of the package indexes."""

import textwrap

import pytest
import yaml
from bug_reports import AvailableToolchains, read

from cudabox.model.environment import sandbox_variables
from cudabox.model.errors import UsageError
from cudabox.recipe.matrix import expand
from cudabox.recipe.reader import read_recipe
from cudabox.recipe.variables import step_variables
from cudabox.reproduce.differences import differences, nearer_image
from cudabox.reproduce.drafts import Drafter
from cudabox.reproduce.nearest import picks
from cudabox.reproduce.project import open_project
from cudabox.reproduce.replayer import without_fault
from cudabox.reproduce.supplies import components_for
from cudabox.toolchain.interface import Spec

ERROR = "a.o: undefined reference to `cuInit'"


def capture(command="make", sections="", folder="/home/USER/p", output=ERROR, **variables):
    listed = "\n".join(f"{name}: {value}" for name, value in variables.items())
    return read(
        f"cudabox capture, format 1\n[command]\nargv: {command}\nfolder: {folder}\n"
        "relative_folder: .\nexit_code: 2\n[system]\nname: Ubuntu 22.04.4 LTS\nkernel: Linux 6\n"
        f"architecture: x86_64\n{textwrap.dedent(sections)}\n[variables]\n{listed}\n"
        f"[output]\n| {output}\nend of cudabox capture\n"
    )


def toolkit(path, version, nvcc=None, has_profile="yes", more=""):
    text = f"[toolkit]\npath: {path}\nlayout: nvidia\nversion: {version}\n{more}\n"
    if nvcc:
        text += f"[nvcc]\npath: {nvcc}\nreal_path: {path}/bin/nvcc\non_path: yes\n"
        text += f"has_profile: {has_profile}\nversion: {version}.100\ntoolkit: {path}\n"
    return text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CUDA 12.4", ["12.4"]),
        ("Cuda compilation tools, release 12.4, V12.4.99", ["12.4.0"]),
        ("CUDA 12.5", ["12.4", "12.6"]),
        ("CUDA 5.0", ["11.2"]),
        ("CUDA 11.8", ["11.8"]),
        ("CUDA 11.7", ["11.8", "11.2"]),
        ("CUDA 12.4\nexport CUDA_HOME=/usr/local/cuda-11.8", ["12.4", "11.8"]),
        ("torch 2.1+cu118", ["12.1", "12.9"]),
        ("CUDA 12.4\nexport CUDA_HOME=/usr/local/cuda-12.9", ["12.4", "12.9"]),
        ("-- The CUDA compiler identification is NVIDIA 12.6.1\nCUDA 12.9", ["12.6"]),
        ("nothing", ["12.9", "13.2", "11.8"]),
        ("torch 2.5+cu124", ["12.4", "12.9"]),
    ],
)
def test_the_nearest_toolkit_comes_first(text, expected):
    assert [each.cuda for each in picks(read(text), AvailableToolchains(), ())] == expected


def test_a_needed_component_moves_the_version():
    assert picks(read("CUDA 13.0"), AvailableToolchains(), ["cupti"])[0].cuda == "13.2"


@pytest.mark.parametrize(
    ("text", "system", "compiler"),
    [
        ("Ubuntu 24.04", "debian12", ("gcc", "13")),
        ("Ubuntu 22.04", "ubuntu22.04", ("gcc", "11")),
        ("Ubuntu 20.04", "ubuntu22.04", ("gcc", "9")),
        ("Fedora 42, gcc 14.2", "debian13", ("gcc", "13")),
        ("gcc 4.6.2", None, ("gcc", "7")),
        ("-- The CXX compiler identification is Clang 15.0.7\ngcc 11", None, ("clang", "15")),
        (
            "a.h:1:2: error: #error unsupported GNU version! gcc versions later than 13",
            None,
            ("gcc", "14"),
        ),
    ],
)
def test_system_and_compiler(text, system, compiler):
    pick = picks(read(f"CUDA 12.6\n{text}"), AvailableToolchains(), ())[0]
    assert (pick.os, pick.compiler) == (system, compiler)


def test_differences_and_nearer_images():
    report = read("CUDA 11.8, gcc 4.8.5, macOS 10.13, driver 520.61")
    listed = "\n".join(
        differences(report, Spec("12.1.1", None, "bare", ("gcc", "7")), None, False, "slim")
    )
    assert all(
        each in listed for each in ("11.8 cannot be had", "4.8.5", "macOS 10.13 cannot", "520.61")
    )
    assert nearer_image(report, Spec("12.1.1")) == "nvidia/cuda:11.8.0-devel-ubuntu22.04"
    alike = read("CUDA 12.4, gcc 12.2, Debian 12")
    assert not list(
        differences(alike, Spec("12.4.1", "debian12", "bare", ("gcc", "12")), None, True, "slim")
    )
    assert nearer_image(alike, Spec("12.4.1")) is None
    assert nearer_image(read("CUDA 12.6 on Ubuntu 24.04"), Spec("12.6.3")).endswith("ubuntu24.04")


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "checkout"
    folder.mkdir()
    (folder / "Makefile").touch()
    return folder


def drafted(report, source, recipe=None, **options):
    """Each draft's fields, with the variables of its last step as a run would set them."""
    path = recipe and source / "own.yaml"
    if recipe:
        path.write_text(textwrap.dedent(recipe))
    project = open_project(path, None if recipe else source, None, "1m", options)
    drafter = Drafter(report, project, AvailableToolchains())
    found = []
    for draft, *_ in drafter.drafts(picks(report, AvailableToolchains(), ())[0], source):
        parsed = read_recipe(source / "draft.yaml", text=draft.text)
        [cell] = expand(parsed)
        sandbox = sandbox_variables("12.4.1", draft.spec.setup)
        variables = step_variables(parsed, cell, parsed.steps[-1], sandbox)
        found.append(yaml.load(draft.text, yaml.BaseLoader) | {"set": variables, "draft": draft})
    return found


def test_the_reporters_paths_lead_into_the_sandbox(source):
    sections = toolkit("/opt/nv/12.4", "12.4", "/opt/nv/12.4/bin/nvcc")
    sections += toolkit("/opt/nv/12.1", "12.1") + toolkit("/opt/nv/old", "10.2")
    sections += toolkit("/opt/nv/unused", "12.9")
    report = capture(
        "make CXX=/usr/bin/g++-11 -f /home/USER/p/Makefile",
        sections,
        PATH="/home/USER/conda/bin:/opt/nv/12.4/bin:/usr/bin",
        LD_LIBRARY_PATH="/opt/nv/12.1/targets/x86_64-linux/lib:/opt/nv/old/lib64:/home/USER/lib",
        LDFLAGS="-L/opt/nv/12.4/lib64 -Wl,-rpath,$ORIGIN:/opt/nv/12.4x",
    )
    [fields] = drafted(report, source)
    assert fields["steps"][0]["run"] == "make CXX=g++ -f /work/Makefile"
    assert list(fields["extra-toolkits"].values()) == ["12.1"]
    variables = fields["set"]
    assert variables["PATH"].startswith("/usr/local/cuda/bin:/usr/bin")
    assert (
        variables["LD_LIBRARY_PATH"] == "/opt/cuda-12.1/lib64:/opt/nv/old/lib64:/home/cudabox/lib"
    )
    assert variables["LDFLAGS"] == "-L/usr/local/cuda/lib64 -Wl,-rpath,$ORIGIN:/opt/nv/12.4x"
    assert "CUDA_HOME" not in variables
    assert "/opt/nv/old/lib64" in fields["draft"].differences[0]


def test_the_nvcc_in_a_captures_output_wins_over_the_first_on_path():
    sections = toolkit("/opt/a", "12.4", "/opt/a/bin/nvcc") + toolkit("/opt/b", "13.0")
    assert capture(sections=sections).value("cuda") == "12.4"
    assert capture(sections=sections, output="/opt/b/bin/nvcc -c a.cu").value("cuda") == "13.0"


def test_a_command_in_a_build_folder(source):
    (source / "CMakeLists.txt").touch()
    report = capture("cmake ..", toolkit("/opt/a", "12.4"), folder="/srv/p/build")
    [fields] = drafted(report, source)
    assert fields["steps"][0]["run"].splitlines() == ["mkdir -p ./build", "cd ./build", "cmake .."]
    assert fields["packages"] == ["cmake"]


def test_what_the_reporter_lacks_is_not_supplied(source):
    missing = "a.c:1:2: fatal error: cufft.h: No such file or directory"
    for components, expected in (('["cufft"]', {"cufft"}), ("[]", set())):
        sections = toolkit("/opt/a", "12.4", more=f"components: {components}")
        assert components_for(capture(sections=sections, output=missing), None) == expected
    (source / "CMakeLists.txt").touch()
    assert "packages" not in drafted(read("$ cmake .\nsh: 1: cmake: not found"), source)[0]


def planned(report, source):
    (source / "Makefile").write_text("a.o: a.cu\n\tnvcc -c a.cu\n")
    (source / "a.cu").touch()
    drafter = Drafter(report, open_project(None, source, None, "1m", {}), AvailableToolchains())
    return [builds[0] for builds in drafter.planned(source / "draft.yaml")]


@pytest.mark.parametrize(
    ("error", "faults"),
    [
        ("make: nvcc: Command not found", ["build's PATH", "no CUDA toolkit"]),
        ("No CMAKE_CUDA_COMPILER could be found.", ["build's PATH", "no CUDA toolkit"]),
        ("make: /bin/nvcc: No such file or directory", ["build's PATH", "no CUDA toolkit"]),
        ("make: /usr/local/cuda/bin/nvcc: No such file", ["no CUDA toolkit", "build's PATH"]),
        ("sh: 1: cicc: not found", ["a link or a copy"]),
        ("sh: 1: :/usr/local/cuda/bin/nvcc: not found", ["colon"]),
        ("in _get_cuda_arch_flags\nIndexError: list index out of range", ["sees no GPU"]),
        ("a.cu:1:10: fatal error: zlib.h: No such file or directory", ["`zlib.h`"]),
        ("a.cu:1:10: fatal error: cufft.h: No such file or directory", ["", "lacks cufft"]),
        ("./a: libstdc++.so.6: version `GLIBCXX_3.4.32' not found", ["libstdc++"] * 4),
        ("a.cpp:1:10: fatal error: cuda_runtime.h: No such file or directory", [""]),
        ("Windows 10\n'nvcc' is not recognized as an internal or external command", [""]),
    ],
)
def test_which_faults_of_the_machine_are_supposed(source, error, faults):
    drafts = planned(read(f"CUDA 12.4\n$ make\n{error}"), source)
    supposed = [each.supposed.fault if each.supposed else "" for each in drafts]
    assert len(supposed) == len(faults), supposed
    assert all(
        part in text if part else not text for part, text in zip(faults, supposed, strict=True)
    )


@pytest.mark.parametrize(
    "error",
    [
        "make: /usr/local/cuda/bin/nvcc: No such file",
        "./a: libstdc++.so.6: version `GLIBCXX_3.4.32' not found",
    ],
)
def test_a_draft_without_its_fault_is_that_of_a_sound_machine(source, error):
    faulty = planned(read(f"CUDA 12.4\n$ make\n{error}"), source)[0]
    sound = without_fault(faulty, source / "draft.yaml")
    for word in ("no-toolkit", "unset", "system-libstdcxx"):
        assert word not in sound.text
    assert faulty.supposed.fault not in f"{sound.label} {sound.differences}"


def test_a_variable_that_the_reporter_has_set_is_not_supposed_to_be_unset(source):
    report = read("$ export CUDA_HOME=/usr/local/cuda\n$ make\nmake: nvcc: Command not found")
    assert "unset" not in planned(report, source)[0].text


@pytest.mark.parametrize(
    ("error", "tool"),
    [
        ("Compatibility with CMake < 3.5 has been removed from CMake.", "cmake=4"),
        ("CMake 3.18 or higher is required.  You are running version 3.16.3", "cmake=3.17"),
    ],
)
def test_an_error_of_cmakes_version_gets_a_version_that_has_it(source, error, tool):
    (source / "CMakeLists.txt").touch()
    report = read(
        f"$ cmake .\nCMake Error at CMakeLists.txt:1 (cmake_minimum_required):\n  {error}"
    )
    assert drafted(report, source)[0]["tools"] == [tool]


def test_a_build_with_its_own_python_gets_none_of_the_systems(source):
    (source / "setup.py").touch()
    fields = drafted(read(f"$ python setup.py build\n{ERROR}"), source)[0]
    assert not [each for each in fields.get("packages", ()) if "python" in each]


def test_a_report_stays_text(source, monkeypatch):
    monkeypatch.setenv("PRIVATE", "of this machine")
    value = "$PRIVATE ${HOME} $(id) null\\nmounts: [/]\\n\\u2028os: host # &a *a !!x"
    sections = toolkit("/opt/a", "12.4")
    report = capture("sh -c 'a\"; b: {c}'", sections, CXXFLAGS=f'"{value}"', CFLAGS="null")
    [fields] = drafted(report, source)
    assert fields["set"]["CXXFLAGS"] == value.encode().decode("unicode-escape")
    assert fields["set"]["CFLAGS"] == "null"
    assert (fields["source"], fields["os"], "mounts" in fields) == (".", "ubuntu22.04", False)


RECIPE = """
    matrix:
      cuda: 12.9
      gcc: [11, 13]
      ldflags: {driver: -lcudart -lcuda, plain: -lcudart}
      env: {loader: {LD_LIBRARY_PATH: /x}, clean: {}}
      exclude: {cuda: "<12.9"}
    steps:
      - {name: old, when: {cuda: "<12.2"}, run: "false"}
      - {name: link, sees: [ldflags, env], run: g++ a.o $LDFLAGS}
    """


def test_the_report_settles_a_recipes_axes(source):
    text = "CUDA 12.4, gcc 12\nexport LDFLAGS=-lm LD_LIBRARY_PATH=/usr/local/cuda-12.4/lib64"
    [fields] = drafted(read(text), source, RECIPE)
    assert (fields["matrix"], fields["gcc"]) == ({"cuda": ["12.4"]}, "12")
    assert [step["name"] for step in fields["steps"]] == ["link"]
    assert (fields["set"]["LDFLAGS"], fields["set"]["LD_LIBRARY_PATH"]) == (
        "-lm",
        "/usr/local/cuda/lib64",
    )


def test_axes_that_stay_open_are_tried_with_the_least_foreign_first(source):
    first, *rest = drafted(read("CUDA 12.4, gcc 12"), source, RECIPE)
    assert (first["set"]["LDFLAGS"], "LD_LIBRARY_PATH" in first["set"]) == ("-lcudart", False)
    assert "ldflags=plain" in first["draft"].differences[0]
    assert len(rest) == 3


def test_quoted_flags_reach_a_recipe_unless_the_command_line_has_set_them(source):
    report = read(f"CUDA 12.4, gcc 12\ng++ a.o -L/usr/local/cuda-12.4/lib64 -lcupti -o a\n{ERROR}")
    assert drafted(report, source, RECIPE)[0]["set"]["LDFLAGS"] == "-L/usr/local/cuda/lib64 -lcupti"
    chosen = drafted(report, source, RECIPE, set=["ldflags=driver", "gcc=11"])[0]
    assert (chosen["set"]["LDFLAGS"], chosen["gcc"]) == ("-lcudart -lcuda", "11")


def test_flags_that_a_build_echoed_are_tried_without_its_macros_and_then_not_at_all(source):
    report = read(f"CUDA 12.4\ngcc -O3 -DOWN -I x -c a.c\n{ERROR}\nmake: *** [a] Error 1")
    recipe = "matrix: {cuda: 12.4, cflags: [-g]}\nsteps: [{run: make}]"
    assert [each["set"]["CFLAGS"] for each in drafted(report, source, recipe)] == ["-O3", "-g"]


def test_a_recipe_needs_its_permissions_as_ever(source):
    with pytest.raises(UsageError, match="--allow path"):
        drafted(read("CUDA 12.4"), source, "source: ..\nmatrix: {cuda: 12.4}\nsteps: [{run: make}]")


def test_last_comes_the_recipe_without_the_flags_that_a_capture_lacks(source):
    last = drafted(capture(sections=toolkit("/opt/a", "12.4")), source, RECIPE)[-1]
    assert (last["set"]["LDFLAGS"], "LD_LIBRARY_PATH" in last["set"]) == ("", False)
    assert "without the recipe's LDFLAGS" in last["draft"].label


def test_a_distributions_toolkit_is_found_without_variables(source):
    sections = toolkit("/usr", "12.4", "/usr/bin/nvcc").replace("nvidia", "distribution")
    [fields] = drafted(capture(sections=sections, PATH="/usr/bin", CUDA_HOME="/usr"), source)
    variables = fields["set"]
    assert (fields["setup"], variables["CPATH"]) == ("image", "/usr/local/cuda/include")
    assert variables["CUDA_HOME"] == "/usr/local/cuda"
    assert variables["PATH"].startswith("/usr/local/cuda/bin:/usr/bin")
