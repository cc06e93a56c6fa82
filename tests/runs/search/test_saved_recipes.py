"""A recipe that `fix` saves runs as it was seen to, without the stored runs."""

import shutil

from support import git

from cudabox.fetch.sources.folders import RUN_MARKER

LACKS_A_HEADER = "int main() { std::vector<int> v; }\n"
STEPS = "matrix: {cuda: 12.9}\nsteps: [{run: g++ -c m.cpp}]"


def test_it_keeps_the_lock_and_an_earlier_runs_patch(project):
    library = project.write("library/m.cpp", "broken\n").parent
    git(library, "init", "--initial-branch=main")
    git(library, "add", "-A")
    git(library, "commit", "-m", "pinned")
    project.write(f".cudabox/runs/old/{RUN_MARKER}", "")
    diff = f"--- a/m.cpp\n+++ b/m.cpp\n@@ -1 +1 @@\n-broken\n+{LACKS_A_HEADER}"
    project.write(".cudabox/runs/old/p.patch", diff)
    keys = "source: {git: library, ref: main}\npatches: [.cudabox/runs/old/p.patch]"
    project.recipe(f"{keys}\n{STEPS}")
    assert project.cudabox("lock", "recipe.yaml").code == 0
    project.write("library/m.cpp", "later\n")
    git(library, "commit", "-am", "later")
    done = project.cudabox("fix", "recipe.yaml", "--write", "saved/one.yaml", "--allow=path")
    assert done.code == 0, done.stderr + done.stdout
    shutil.rmtree(project.folder / ".cudabox")
    again = project.cudabox("run", "saved/one.yaml", "--locked", "--allow=path")
    assert again.code == 0, again.stderr + again.stdout
