"""`repro --fix`: which patch is given, and what the reply claims for it."""

import signal
import subprocess

import pytest
from support import processes_with, unique_sleep, wait_until

REMOVED = "int wait() {\n\treturn cudaThreadSynchronize();\n}\n"
REPORTED = 'a.cu(2): error: identifier "cudaThreadSynchronize" is undefined'
MAKEFILE = "all: a.o b.o\na.o: a.cu\n\tnvcc -c a.cu\nb.o: b.cpp\n\tg++ -c b.cpp\n"


def mend(project, error=REPORTED):
    project.write(".cudabox/report.txt", f"CUDA 13.2\n$ make\n{error}\n")
    arguments = [".cudabox/report.txt", "--source", ".", "--set", "cuda=13.2", "--fix", "--json"]
    done = project.cudabox("repro", *arguments)
    assert (done.code, done.json["reproduced"]) == (0, True), done.stderr
    assert str(project.folder) not in done.json["reply"]
    return done.json


def test_the_patch_is_given_though_another_error_follows_and_applies_as_quoted(project):
    project.write("Makefile", MAKEFILE)
    (project.folder / "a.cu").write_bytes(REMOVED.replace("\n", "\r\n").encode())
    project.write("b.cpp", "int b() { return misspelt; }\n")
    found = mend(project)
    assert "misspelt" in found["patch"]["next_error"]
    assert "is gone, but the build then fails with another" in found["reply"]
    assert "`git apply --ignore-whitespace fix.patch`" in found["reply"]
    quoted = found["reply"].split("```diff\n")[1].split("```")[0]
    command = ["git", "apply", "--ignore-whitespace"]
    subprocess.run(command, input=quoted, text=True, cwd=project.folder, check=True)
    assert "\treturn cudaDeviceSynchronize();" in (project.folder / "a.cu").read_text()


@pytest.mark.thorough
def test_a_patch_that_mends_only_other_errors_is_not_given(project):
    project.write("Makefile", MAKEFILE)
    project.write("a.cu", f"{REMOVED}int a() {{ return misspelt; }}\n")
    project.write("b.cpp", "int b;\n")
    found = mend(project, 'a.cu(4): error: identifier "misspelt" is undefined')
    assert (found["patch"], bool(found["fix"]["partial_patch_file"])) == (None, True)
    assert "No change was found" in found["reply"]
    assert "cudaThreadSynchronize" not in found["diagnosis"]["cause"]


@pytest.mark.thorough
def test_an_error_is_not_gone_from_a_build_that_the_patch_stops_earlier(project):
    check = "grep -q cudaThreadSynchronize a.cu || g++ -c b.cpp"
    project.write("Makefile", f"a.o: a.cu\n\t@{check}\n\t@nvcc -c a.cu\n")
    project.write("a.cu", REMOVED)
    project.write("b.cpp", "int b() { return misspelt; }\n")
    found = mend(project)
    assert (found["patch"], bool(found["fix"]["partial_patch_file"])) == (None, True)
    assert "is gone" not in found["reply"]


@pytest.mark.thorough
def test_an_edit_that_got_past_an_earlier_error_is_not_in_the_patch(project):
    project.write("Makefile", "a.o: a.cu\n\tnvcc -arch=sm_53 -c a.cu\n")
    project.write("a.cu", REMOVED)
    found = mend(project)
    assert "cudaDeviceSynchronize" in found["patch"]["text"]
    assert "with what got past earlier errors" in found["reply"]
    assert "Makefile" not in found["patch"]["text"]
    subprocess.run(["git", "apply", found["patch"]["file"]], cwd=project.folder, check=True)


@pytest.mark.thorough
def test_a_patch_of_the_line_that_has_such_an_edit_comes_without_it(project):
    project.write("Makefile", "a.out: a.cu\n\t/opt/cuda-8.0/bin/nvcc -arch=sm_70 a.cu\n")
    project.write("a.cu", "int main() {}\n")
    found = mend(project, "nvcc fatal   : Unsupported gpu architecture 'sm_70'")
    subprocess.run(["git", "apply", found["patch"]["file"]], cwd=project.folder, check=True)
    makefile = (project.folder / "Makefile").read_text()
    assert ("cuda-8.0" in makefile, "75" in makefile) == (True, True)
    assert "/usr/local/cuda" not in makefile


@pytest.mark.thorough
def test_a_refused_option_is_mended_though_a_header_is_missing_later(project):
    project.write("Makefile", "all:\n\tnvcc -arch=sm_70 -c a.cu\n\tg++ -c b.cpp\n")
    project.write("a.cu", "int a;\n")
    project.write("b.cpp", "#include <absent.h>\n")
    found = mend(project, "nvcc fatal   : Unsupported gpu architecture 'sm_70'")
    assert "absent.h" in found["patch"]["next_error"]


@pytest.mark.thorough
def test_few_tries_go_to_a_missing_program_once_the_reported_error_is_gone(project):
    project.write("Makefile", "all: a.o b\na.o:\n\t@g++ -c a.cpp\nb:\n\t@/opt/old/bin/nvcc -V\n")
    project.write("a.cpp", "uint32_t seed();\n")
    found = mend(project, "a.cpp:1:1: error: 'uint32_t' does not name a type")
    assert "cstdint" in found["patch"]["text"]
    assert len(found["fix"]["tried"]) <= 4


@pytest.mark.thorough
def test_a_file_that_compiled_before_another_error_is_not_said_to_be_unbuilt(project):
    project.write("Makefile", "all:\n\tg++ -c a.cpp\n\tg++ -c b.cpp\n")
    project.write("a.cpp", "int x;\nint y = x;\n")
    project.write("b.cpp", "int b() { return misspelt; }\n")
    project.write("report.txt", "CUDA 12.9\n$ make\na.cpp:2:9: error: 'x' was not declared here")
    reply = project.cudabox("repro", "report.txt", "--source", ".", "--json").json["reply"]
    assert "fails with another error, which may hide the reported one" in reply
    assert "compiled a.cpp" not in reply


def interrupted_in(sleep, project):
    """Interrupt `repro --fix` in that command. Return its end, and the reply saved before."""
    project.write(".cudabox/report.txt", f"CUDA 13.2\n$ make\n{REPORTED}\n")
    reply = project.folder / ".cudabox/reply.md"
    arguments = [".cudabox/report.txt", "--source", ".", "--reply", reply, "--fix", "--json"]
    process = project.start("repro", *arguments)
    wait_until(lambda: processes_with(sleep.replace(" ", "\0")))
    saved_before = reply.read_text()
    process.send_signal(signal.SIGINT)
    return project.finish(process), saved_before


def test_the_verdict_and_the_reply_outlast_an_interrupted_search(project):
    sleep = unique_sleep()
    project.write("Makefile", f"a.o:\n\t@grep -q cudaThread a.cu || {sleep}\n\tnvcc -c a.cu\n")
    project.write("a.cu", REMOVED)
    done, saved_before = interrupted_in(sleep, project)
    assert (done.code, done.json["reproduced"], done.json["error"]) == (130, True, "interrupted")
    assert done.json["exit_code"] == 130
    assert done.stderr.index("reproduced: ") < done.stderr.index("as it is")
    assert saved_before == (project.folder / ".cudabox/reply.md").read_text()
    assert saved_before == done.json["reply"]
    assert saved_before.startswith("**Reproduced**")
    assert "No change was found" not in saved_before


@pytest.mark.thorough
def test_a_refused_option_is_mended_though_a_host_file_then_has_errors_of_its_own(project):
    rules = "b.o:\n\tg++ -c b.cpp -I $(INCLUDES)\na.o:\n\tnvcc -arch=sm_20 -c a.cu\n"
    project.write("Makefile", f"INCLUDES=/usr/local/cuda-8.0/include\nall: b.o a.o\n{rules}")
    project.write("a.cu", "int a;\n")
    project.write("b.cpp", "#include <cuda_runtime.h>\nint b() { return misspelt; }\n")
    found = mend(project, "nvcc fatal : Value 'sm_20' is not defined for option 'gpu-architecture'")
    assert "sm_20" in found["patch"]["text"]
    assert "CUDA_HOME" not in found["patch"]["text"]  # the reporter has that folder of headers


def test_the_reported_files_patch_outlasts_an_interrupted_build_of_the_rest(project):
    sleep = unique_sleep()
    project.write("Makefile", f"all: a.o\n\t@{sleep}\na.o: a.cu\n\tnvcc -c a.cu\n")
    project.write("a.cu", REMOVED)
    for name in "bcde":
        project.write(f"{name}.cu", f"int {name};\n")
    done, saved_before = interrupted_in(sleep, project)
    assert (done.code, done.json["reply"]) == (130, saved_before)
    assert "cudaDeviceSynchronize" in done.json["patch"]["text"]
    assert "only the reported file was compiled" in saved_before


@pytest.mark.thorough
def test_a_command_with_the_authors_path_of_nvcc_falls_back_on_path(project):
    project.write("Makefile", "a.o: a.cu\n\t/opt/cuda-8.0/bin/nvcc -c a.cu\n")
    project.write("a.cu", "__global__ void k() {}\n")
    found = mend(project, "make: /opt/cuda-8.0/bin/nvcc: No such file or directory")
    assert "+\t$(shell command -v /opt/cuda-8.0/bin/nvcc || " in found["patch"]["text"]
    assert found["patch"]["next_error"] is None


@pytest.mark.thorough
def test_a_try_that_passed_gives_its_patch_though_its_proof_is_interrupted(project):
    sleep = unique_sleep()
    slow_from_clean = f"@grep -q cudaThread a.cu || {sleep}"
    project.write("b.cu", "__global__ void b() {}\n")
    rules = f"all: b.o a.o\nb.o:\n\t{slow_from_clean}\n\tnvcc -c b.cu\na.o:\n\tnvcc -c a.cu\n"
    project.write("Makefile", rules)
    project.write("a.cu", REMOVED)
    project.write(".cudabox/report.txt", f"CUDA 13.2\n$ make\n{REPORTED}\n")
    process = project.start("repro", ".cudabox/report.txt", "--source", ".", "--fix", "--json")
    wait_until(lambda: processes_with(sleep.replace(" ", "\0")))
    process.send_signal(signal.SIGINT)
    found = project.finish(process).json
    assert "cudaDeviceSynchronize" in found["patch"]["text"]
    assert "tried from clean" not in found["reply"]


@pytest.mark.thorough
def test_the_error_is_gone_once_its_target_is_made_though_a_later_one_fails(project):
    project.write("Makefile", "all:\n\t$(MAKE) app\n\t$(MAKE) b\napp:\n\t@nvcc a.cu -o app\n")
    project.write("a.cu", f"{REMOVED}int main() {{}}\n")
    project.write("b.c", "int main() { return misspelt; }\n")
    assert "misspelt" in mend(project)["patch"]["next_error"]


@pytest.mark.thorough
def test_an_error_of_nvccs_front_end_is_gone_once_the_host_compiler_has_its_turn(project):
    project.write("Makefile", "all:\n\t@nvcc -Xcompiler -Werror=shadow a.cu\n")
    project.write("a.cu", f"{REMOVED}int main(int n, char **) {{ {{ int n = 0; return n; }} }}\n")
    assert "shadows" in mend(project)["patch"]["next_error"]


def test_a_run_that_is_interrupted_before_its_verdict_still_has_a_reply(project):
    sleep = unique_sleep()
    project.write("Makefile", f"a.o:\n\t@{sleep}\n\tnvcc -c a.cu\n")
    project.write("a.cu", REMOVED)
    project.write(".cudabox/report.txt", f"CUDA 13.2\n$ make\n{REPORTED}\n")
    reply = project.folder / ".cudabox/reply.md"
    process = project.start("repro", ".cudabox/report.txt", "--source", ".", "--reply", reply)
    wait_until(lambda: processes_with(sleep.replace(" ", "\0")))
    process.send_signal(signal.SIGINT)
    assert project.finish(process).code == 130
    assert reply.read_text().startswith("**Cannot tell**: the run was cut short")
    assert "is in CUDA 12.9 and gone by 13.0" in reply.read_text()
