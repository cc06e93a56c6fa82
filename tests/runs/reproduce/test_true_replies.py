"""A reply says no more than was built, run and tried, and leaves out nothing that was seen."""

import signal

import pytest
from support import processes_with, unique_sleep, wait_until

REMOVED = "int wait() {\n\treturn cudaThreadSynchronize();\n}\n"
UNDEFINED = '(2): error: identifier "cudaThreadSynchronize" is undefined'


def repro(project, report, files, *options):
    for name, text in files.items():
        project.write(f"source/{name}", text)
    project.write("report.txt", report)
    return project.cudabox("repro", "report.txt", "--source", "source", "--json", *options).json


@pytest.mark.thorough
def test_nvcc_alone_mends_every_reported_file_and_is_not_called_the_build(project):
    files = {"Makefile": "all:\n\tfalse\n\tnvcc -c a.cu b.cu\n", "a.cu": REMOVED, "b.cu": REMOVED}
    files |= {f"{name}.cu": "#error not reported\n" for name in "cd"}
    found = repro(project, f"CUDA 13.2\n\na.cu{UNDEFINED}\nb.cu{UNDEFINED}\n", files, "--fix")
    assert found["patch"]["text"].count("+\treturn cudaDeviceSynchronize") == 2
    assert "what was built: nvcc on a.cu, b.cu alone" in found["reply"]
    assert "every step passes" not in found["reply"]


@pytest.mark.thorough
def test_a_setting_that_only_removes_the_reported_error_is_named(project):
    files = {"Makefile": "all:\n\tnvcc -c a.cu\n\tg++ -c b.cpp\n", "b.cpp": "int b = misspelt;\n"}
    files["a.cu"] = "#if __CUDACC_VER_MAJOR__ > 12\n#error unsupported CUDA version\n#endif\n"
    report = "CUDA 13.2\n$ make\na.cu:2:2: error: #error unsupported CUDA version\n"
    remedies = repro(project, report, files, "--fix")["reply"].partition("No change was found")[2]
    assert "- `cuda=12." in remedies
    assert "misspelt" in remedies


@pytest.mark.thorough
def test_a_missing_module_that_was_supplied_is_not_where_the_build_stops(project):
    files = {"Makefile": "all:\n\tpython3 -c 'import setuptools, absent_one'\n\tnvcc -c a.cu\n"}
    found = repro(project, f"CUDA 13.2\n$ make\na.cu{UNDEFINED}\n", files | {"a.cu": REMOVED})
    assert "absent_one" in found["tried"][0]["error"]


def test_a_build_that_loads_nothing_says_nothing_of_a_load_error(project):
    files = {"Makefile": "libk.so:\n\tnvcc -shared -Xcompiler -fPIC k.cu -o $@\n", "k.cu": "int k;"}
    found = repro(project, "CUDA 13.2\n\nOSError: /a/libk.so: undefined symbol: scale\n", files)
    assert "no step loads or runs" in found["reason"]
    assert "not appear" not in found["reply"]


def test_an_interrupted_run_tells_of_the_reported_error_in_its_log(project):
    sleep = unique_sleep()
    project.write("Makefile", f"all:\n\tnvcc -c a.cu\n\t{sleep}\n")  # only a sound machine waits
    project.write("a.cu", "int a;\n")
    error = "make: nvcc: No such file or directory"
    project.write(".cudabox/report.txt", f"CUDA 13.2\n$ make\n{error}\n")
    process = project.start("repro", ".cudabox/report.txt", "--source", ".", "--json")
    wait_until(lambda: processes_with(sleep.replace(" ", "\0")))
    process.send_signal(signal.SIGINT)
    done = project.finish(process)
    assert (done.code, done.json["reproduced"]) == (130, None)
    assert f"not yet confirmed: `{error}`" in done.json["reply"]
