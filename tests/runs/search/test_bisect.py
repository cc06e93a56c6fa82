import itertools
import json
import shlex
import signal

import pytest
from failure_cases import all_cases
from support import RECIPES, git, processes_with, slim_toolkit, unique_sleep, wait_until

QUICK_CASES = ("ptx-newer-than-ptxas", "cuctxcreate-signature")
MINOR = "$((10#$(printf %d%02d $(echo $CUDA_VERSION | cut -d. -f1,2 | tr . ' '))))"


def bisect(project, good, bad, *arguments, recipe="recipe.yaml"):
    return project.cudabox("bisect", recipe, "--good", good, "--bad", bad, "--json", *arguments)


def sides(done):
    assert done.code == 0, done.stderr
    return [(each["from"], each["to"]) for each in done.json["boundaries"]]


def by_version(project, *commands, **keys):
    """Steps in which $V is 1204 for CUDA 12.4."""
    steps = [{"run": each} if isinstance(each, str) else each for each in commands]
    steps = [each | {"run": f"V={MINOR}\n{each['run']}"} for each in steps]
    project.recipe(json.dumps({"matrix": {"cuda": "12.9"}, "steps": steps} | keys))


def test_papi_breaks_twice(project):
    done = bisect(project, "12.1", "13.2", "-j1", recipe=RECIPES / "papi-7.0.yaml")
    assert sides(done) == [("12.4", "12.6"), ("12.9", "13.0")]
    assert (done.json["last_good"], done.json["first_bad"]) == ("12.4", "12.6")
    first, second = done.json["boundaries"]
    assert "MetricsContext" in first["diagnosis"]["cause"]
    assert all(each["before"] and not each["after"] for each in first["declarations"])
    [changed] = [each for each in second["declarations"] if each["name"] == "cuCtxCreate"]
    assert [text.count(",") for text in (changed["before"][-1], changed["after"][-1])] == [2, 3]
    assert done.json["held"] == {"compiler": "gcc 12.2.0", "os": "debian12"}
    markdown = (project.folder / done.json["markdown"]).read_text()
    assert "+ CUresult cuCtxCreate_v4(" in markdown
    assert "--good 12.1 --bad 13.2" in markdown


def test_the_declaration_that_changed_is_shown(project):
    project.write("a.c", "#include <cuda.h>\nvoid f(CUcontext *c) { cuCtxCreate(c, 0, 0); }\n")
    by_version(project, "gcc -I$CUDA_HOME/include -c a.c")
    done = bisect(project, "12.9", "13.0")
    [boundary] = done.json["boundaries"]
    [changed] = [each for each in boundary["declarations"] if each["name"] == "cuCtxCreate"]
    assert [text.count(",") for text in (changed["before"][-1], changed["after"][-1])] == [2, 3]
    assert "+ CUresult cuCtxCreate_v4(" in (project.folder / done.json["markdown"]).read_text()


def with_one_boundary():
    for case in all_cases():
        tried = list(case.fields.get("versions_tried", {}).items())
        changes = [(a, b) for a, b in itertools.pairwise(tried) if a[1] != b[1]]
        if len(changes) == 1:
            direction = 1 if tried[0][1] == "pass" else -1
            ends, boundary = (tried[0], tried[-1])[::direction], changes[0][::direction]
            marks = () if case.folder.name in QUICK_CASES else pytest.mark.thorough
            yield pytest.param(case, dict(ends), dict(boundary), id=case.folder.name, marks=marks)


@pytest.mark.parametrize(("case", "ends", "boundary"), list(with_one_boundary()))
def test_the_boundary_of_each_case(project, case, ends, boundary):
    project.recipe(json.dumps(case.recipe))
    [(last_good, first_bad), *_] = sides(bisect(project, *ends, "--allow", "path", "-j1"))
    good, bad = boundary
    assert last_good == good
    # Not every case was tried with every version.
    is_between = min(good, bad) < first_bad < max(good, bad)
    assert first_bad == bad or (is_between and first_bad not in case.fields["versions_tried"])


def test_two_failures_and_following_one(project):
    by_version(
        project,
        "if ((V >= 1302)); then echo 'error: the later one'; exit 1; fi\n"
        "if ((V >= 1208)); then echo 'error: the earlier one'; exit 1; fi",
    )
    both = bisect(project, "12.1", "13.3", "--report", "../issue.md")
    assert sides(both) == [("12.6", "12.8"), ("13.1", "13.2")]
    assert both.json["boundaries"][0]["untested"] == []  # there never was a 12.7
    assert "the earlier one" in (project.folder / "../issue.md").read_text()
    one = bisect(project, "12.1", "13.3", "--match", "later", "-j1")
    assert sides(one) == [("13.1", "13.2")]
    assert "may hide" in one.json["notes"][0]
    assert all(step["cached"] for probe in one.json["probes"] for step in probe["steps"])
    assert bisect(project, "12.1", "13.3", "--match", "earlier").code == 1
    assert project.cudabox("report", both.json["folder"]).stdout.count("FAILED step-1") >= 2


def test_a_failure_behind_an_earlier_one_is_not_guessed(project):
    by_version(project, "((V != 1209))", "((V < 1300)) || { echo lost; false; }")
    done = bisect(project, "12.6", "13.1", "--match", "lost")
    assert (sides(done), done.json["boundaries"][0]["untested"]) == ([("12.8", "13.0")], ["12.9"])


def test_versions_that_cannot_be_had_make_a_range(project, tmp_path):
    for version in ("12.4", "12.9", "13.2"):
        (tmp_path / version).symlink_to(slim_toolkit(version))
    project.variables["CUDABOX_TOOLKIT_DIRS"] = str(tmp_path)
    by_version(project, "((V < 1208))")
    done = bisect(project, "12.4", "13.2", "--toolkits", "host")
    assert sides(done) == [("12.4", "12.9")]
    assert done.json["boundaries"][0]["untested"] == ["12.5", "12.6", "12.8"]
    assert "the change is there or at 12.9" in done.stderr
    missing = bisect(project, "12.6", "13.2", "--toolkits", "host")
    assert (missing.code, missing.json["error"][:7]) == (3, "--good:")


@pytest.mark.thorough
def test_patches_and_the_release_that_mended_it(project):
    project.write("a.c", "#include <cupti_profiler_target.h>\n")
    steps = [{"run": "gcc -I$CUDA_HOME/include -c a.c"}]
    project.recipe(json.dumps({"components": "cupti", "matrix": {"cuda": "12.9"}, "steps": steps}))
    done = bisect(project, "13.2", "13.1", "--patches", "-j1")
    assert sides(done) == [("13.2.1", "13.2.0")]
    [probe] = [each for each in done.json["probes"] if each["value"] == "13.2.0"]
    assert project.cudabox(*shlex.split(probe["rerun"])[1:]).code == 1


def test_the_ends_are_checked_first(project):
    by_version(project, "((V < 1300))")
    for good, bad, said in [
        ("12.4", "12.9", "passes too"),
        ("13.1", "13.2", "fails too, in the same way"),
        ("13.2", "12.4", "swap --good and --bad"),
    ]:
        done = bisect(project, good, bad)
        assert (done.code, done.json["first_bad"], len(done.json["probes"])) == (1, None, 2)
        assert said in done.json["error"]


def test_a_gpu_step_is_not_guessed(project):
    by_version(project, "((V < 1302))", {"run": "((V < 1209))", "gpu": True})
    done = bisect(project, "12.4", "13.1")
    assert (done.code, done.json["boundaries"]) == (3, [])
    done = bisect(project, "13.0", "13.2")
    assert sides(done) == [("13.1", "13.2")]
    assert "good means that it builds" in done.json["notes"][0]


def test_other_axes_are_chosen_with_cell(project):
    matrix = {"cuda": ["12.4", "12.9"], "limit": ["1206", "1300"]}
    by_version(project, "((V < LIMIT))", matrix=matrix)
    assert "limit=1206 or limit=1300" in bisect(project, "12.4", "13.0").json["error"]
    done = bisect(project, "12.4", "13.0", "--cell", "cuda=12.9,limit=1300")
    assert (sides(done), done.json["held"]["limit"]) == ([("12.9", "13.0")], "1300")


def test_gcc(project):
    project.write("a.cu", "")
    project.recipe("gcc: 12\nmatrix: {cuda: 12.4}\nsteps: [{run: nvcc -c a.cu}]")
    done = bisect(project, "11", "14", "--axis", "gcc")
    assert sides(done) == [("13", "14")]
    assert done.json["boundaries"][0]["diagnosis"]["kind"] == "host-compiler"
    assert done.json["held"] == {"cuda": "12.4.1", "os": "debian12"}


def test_all_probes_get_one_compiler_or_the_difference_is_told(project):
    by_version(project, "((V < 1209))", os="debian13")
    done = bisect(project, "12.6", "12.9")
    assert (sides(done), done.json["held"]["compiler"][:6]) == ([("12.8", "12.9")], "gcc 13")
    by_version(project, "gcc -dumpversion | grep ^13", os="debian13")
    done = bisect(project, "12.6", "12.9")
    assert sides(done) == [("12.6", "12.8")]
    assert "not the same compiler" in done.json["boundaries"][0]["differences"][0]
    assert "--axis gcc" in done.json["notes"][0]


def test_a_flaky_failure_needs_repeat(project, server):
    server.routes["/coin"] = [b"heads", b"heads", b"tails"] * 9
    ask = f"exec 3<>/dev/tcp/127.0.0.1/{server.port}; printf 'GET /coin\\r\\n\\r\\n' >&3"
    run = f"((V < 1209)) || {{ {ask}; grep heads <&3; }}"
    by_version(project, {"run": run, "network": True})
    assert bisect(project, "12.6", "13.0", "--allow", "network").code == 1
    done = bisect(project, "12.6", "13.0", "--allow", "network", "--repeat", "3", "-j1")
    assert sides(done) == [("12.8", "12.9")]
    assert "only 3 passes" in done.json["notes"][0]


def commit(project, subject, **files):
    for name, text in files.items():
        project.write(f"src/{name}", text)
    git(project.folder, "add", "src")
    git(project.folder, "commit", "--allow-empty", "-m", subject)
    return git(project.folder, "rev-parse", "HEAD")


@pytest.mark.parametrize("source", ["src", "{git: ., subdir: src}"])
def test_commits_down_into_a_merged_branch(project, source):
    git(project.folder, "init", "-b", "main")
    first = commit(project, "Start", value="right")
    commit(project, "Go on")
    git(project.folder, "switch", "-c", "side")
    before = commit(project, "Prepare", note="1")
    culprit = commit(project, "Break @it", value="wrong")
    commit(project, "Tidy", note="2")
    git(project.folder, "switch", "main")
    for number in range(12):
        commit(project, "Meanwhile", other=str(number))
    git(project.folder, "merge", "--no-ff", "-m", "Merge", "side")
    commit(project, "Later", other="last")
    project.write("src/value", "right, but not committed")
    project.recipe(f"source: {source}\nmatrix: {{cuda: 12.9}}\nsteps: [{{run: grep right value}}]")
    done = bisect(project, first[:8], "HEAD", "--axis", "source", "-j1")
    assert sides(done) == [(before, culprit)]
    assert len(done.json["probes"]) <= 10
    assert f"first bad: commit {culprit[:12]} (Break @it)" in done.stderr
    assert done.json["mended_by"] is None
    [probe] = [each for each in done.json["probes"] if each["value"] == culprit]
    assert project.cudabox(*shlex.split(probe["rerun"])[1:]).code == 1
    assert bisect(project, "nowhere", "HEAD", "--axis", "source").code == 2


def test_an_interruption_keeps_what_is_known_and_leaves_nothing_running(project):
    sleep = unique_sleep()
    by_version(project, f"((V != 1208)) || {sleep}; ((V < 1209))")
    process = project.start("bisect", "recipe.yaml", "--good", "12.6", "--bad", "12.9", "--json")
    wait_until(lambda: processes_with(sleep.replace(" ", "\0")))
    process.send_signal(signal.SIGINT)
    done = project.finish(process)
    assert (done.code, done.json["boundaries"], len(done.json["probes"])) == (130, [], 2)
    assert not processes_with(sleep.replace(" ", "\0"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["12.4", "12.4.1"], "are both 12.4.1"),
        (["all", "12.9"], "--good: `all` is not one version"),
        (["12.4", "13"], "--bad: `13` is not a CUDA version"),
        (["12.4", "12.9", "--axis", "gc"], "did you mean `gcc`"),
        (["12.4", "12.9", "--match", "("], "--match: not a regular expression"),
        (["a", "b", "--axis", "source"], "has no commits"),
    ],
)
def test_mistakes(project, arguments, said):
    by_version(project, "true")
    done = bisect(project, *arguments)
    assert (done.code, said in done.json["error"]) == (2, True), done.stderr


def test_the_commit_that_mended_it_is_called_so(project):
    project.recipe("matrix: {cuda: 12.9}\nsteps: [{run: test -e mended}]")
    git(project.folder, "init")
    for subject in ("one", "two", "mended", "four"):
        project.write(subject, "")
        git(project.folder, "add", ".")
        git(project.folder, "commit", "-m", subject)
    mend = git(project.folder, "rev-parse", "HEAD~")
    done = project.cudabox(
        "bisect", "recipe.yaml", "--json", "--axis=source", "--good=HEAD", "--bad=HEAD~3"
    )
    assert (done.json["mended_by"], "first bad" in done.stderr) == (mend, False)
    assert f"mended by: commit {mend[:12]} (mended)" in done.stderr
