import pytest

pytestmark = pytest.mark.cluster


def test_a_try_continues_from_what_another_job_built(project, slurm):
    project.write("a.c", "int cudaFree(void *); int main() { cudaFree(0); }")
    project.write("Makefile", "a: a.o\n\tgcc a.o -L$(CUDA_HOME)/lib64 $(LDLIBS)\n")
    project.recipe("matrix: {cuda: 12.9}\nsteps: [{run: make}]")
    fixed = project.cudabox("fix", "recipe.yaml", "--on", "slurm", "--json")
    assert fixed.json["fixes"][0]["change"] == {"LDLIBS": "-lcudart"}
    first, second, proof = map(compiles, sorted(project.folder.rglob("*.log"))[:3])
    assert (first, second, proof) == (True, False, True)


def compiles(log):
    return " -c " in log.read_text()
