"""No edit of architectures renames what a build makes, or turns one of its tests round."""

import pytest
from build_files import printed
from porting import TextFiles

from cudabox.analysis.diagnosis.remedies import Remedy
from cudabox.mend.architectures import Wanted, kept_for_dependents
from cudabox.mend.patching.architecture_lists import with_guarded_lists
from cudabox.mend.patching.rewrites import rewrites

WANTED = Wanted("known", "13.2", "70")
OBJECTS = "SM = 70\nD = obj/$(SM)\n$(D)/%.o: %.cu | $(D)\n\tnvcc -o $@\n$(D):\n\tmkdir -p $(D)\n"
BY_STEM = "k_%.cubin:\n\tnvcc -arch=sm_$* -o $@\n"


@pytest.mark.parametrize(
    ("dialect", "text"),
    [
        ("shell", "for a in 70 80; do nvcc -arch=sm_$a -o k_$a.cubin; done\n"),
        ("shell", "for a in sm_70 sm_80; do\n  nvcc -arch=$a \\\n -o app_${a}\ndone\n"),
        ("shell", 'SMS="70 80"\nfor a in $SMS; do\n n=k$a\n nvcc -arch=sm_$a -o "$n"\ndone\n'),
        ("shell", "make_one() {\n  nvcc -arch=$1 -o k_$1.ptx\n}\nmake_one sm_70\n"),
        ("shell", "ARCH=${ARCH:-sm_70}\nmkdir -p $ARCH\n"),
        ("make", "ARCH ?= sm_70\nall:\n\tnvcc -arch=$(ARCH) -o kernel_$(ARCH).cubin\n"),
        ("make", "SM = 70\napp$(SM):\n\tnvcc -arch=sm_$(SM) -o $@\n"),
        ("make", "all:\n\tfor a in 70 80; do nvcc -arch=sm_$$a -o k_$$a.cubin; done\n"),
        ("make", f"SMS = 70 80\nOUT = $(SMS:%=k_%.cubin)\n{BY_STEM}"),
        ("make", f"SMS = 70 80\nOUT = $(patsubst %,k_%.cubin,$(SMS))\n{BY_STEM}"),
        ("make", f"SMS = 70 80\nall: $(foreach a,$(SMS),k_$(a).cubin)\n{BY_STEM}"),
        ("make", f"OUT = $(foreach sm,70 80,k_$(sm).cubin)\n{BY_STEM}"),
        (
            "make",
            "SMS = 70\ndefine one\nk$(1).ptx:\nendef\n$(foreach a,$(SMS),$(eval $(call one,$(a))))",
        ),
        ("cmake", "foreach(a 70 80)\n  f(OUTPUT k${a}.cubin -arch=sm_${a})\nendforeach()\n"),
        ("cmake", "set(SMS 70)\nforeach(a IN LISTS SMS)\n add_library(k${a} k.cu)\nendforeach()\n"),
        ("python", "archs = [70, 80]\nfor a in archs:\n    run(f'-arch=sm_{a} -o k_{a}.cubin')\n"),
        ("python", "for arch in [70, 80]:\n    run('-o', 'k_%d.cubin' % arch)\n"),
        ("python", "for arch in ['70']:\n    out = 'k_' + arch + '.cubin'\n"),
        ("meson", "foreach arch : ['sm_70']\n f(output: 'k@0@'.format(arch))\nendforeach\n"),
        ("shell", "for a in 70; do nvcc -arch=sm_$a; bin2c --name k_sm$a; done\n"),
        ("python", "archs = [\n  70,\n]\nfor a in archs:\n    run(f'k_{a}.cubin')\n"),
        ("make", "SM = 70\nA = -arch=sm_$(SM) $(FLAGS_$(SM))\n"),
        ("shell", "nvcc -arch=sm_70 -o kernel_sm_70.cubin\n"),
        ("shell", "nvcc -arch=sm_70 -o sm_70/k.cubin\n"),
        ("make", "k_volta.cubin: k.cu\n\tnvcc -arch=sm_70 -o $@\n"),
        ("make", f"{OBJECTS}$(D)/k.cubin: k.cu\n"),
        ("make", "ARCH_V100 = 70\nARCH_A100 = 80\nSM = $(ARCH_$(GPU))\n"),
        ("make", "SM ?= 70\nifeq ($(SM),70)\nD = -DA\nendif\n"),
        ("make", "SMS = 70 80\nD = $(if $(filter 70,$(SMS)),-DA)\n"),
        ("make", "A = -arch=sm_70\nifneq ($(A),-arch=sm_70)\nendif\n"),
        ("make", "SM = 70\nb:\n\tdocker run old nvcc -arch=sm_$(SM)\n"),
        ("shell", 'case $1 in\n  *) SM=70 ;;\nesac\n[ "$SM" = 70 ] && D=-DA\n'),
        ("shell", "SM=70\ncase $SM in\n  80) D=-DB ;;\n  61|70) D=-DA ;;\nesac\n"),
        ("cmake", "set(ARCHS 70 80)\nif(70 IN_LIST ARCHS)\nendif()\n"),
        ("python", "archs = ['7.0']\nfor a in archs:\n    if a == '7.0':\n        f()\n"),
        ("meson", "archs = ['70']\nforeach a : archs\n f(output: 'k@0@'.format(a))\nendforeach\n"),
    ],
)
def test_a_list_that_the_build_depends_on_is_left_by_hand(dialect, text):
    assert with_guarded_lists(WANTED, text, dialect) == text
    assert [each.number for each in kept_for_dependents(text, dialect, WANTED)] == [70]


@pytest.mark.parametrize("name", ["gemm_sm_70.cu", "sm_70/k.o"])
@pytest.mark.parametrize(("dialect", "start"), [("shell", ""), ("make", "all:\n\t")])
def test_the_name_of_a_source_or_an_object_stays(tmp_path, dialect, start, name):
    after = with_guarded_lists(WANTED, f"{start}nvcc -arch=sm_70 {name}\n", dialect)
    assert printed(tmp_path, after, dialect, "13.2") == f"-arch=sm_75 {name}"


@pytest.mark.parametrize(
    ("dialect", "text"),
    [
        ("shell", 'SM=7.0\nnvcc -arch=sm_${SM/./} -o $OUT/k.o\necho "built for $SM.x"\n'),
        ("shell", "SM=70\n[ $SM -ge 70 ] && D=-DA\n[ $SM = 90 ] && D=-DB\n"),
        ("make", "SMS = 70\nifeq ($(SMS),)\nendif\nifeq ($(WIDTH),70)\nendif\n"),
        ("make", f"{OBJECTS}app: $(D)/k.o\nclean:\n\trm -rf app $(D)\n"),
        ("make", "SMS = 70\ndist:\n\ttar czf k-sm$(firstword $(SMS)).tar.gz build\n"),
        ("make", "SM = 70\nCU = $(D)/nvcc -arch=sm_$(SM)\nI = $(dir $(CU))/..\n"),
        ("make", "SMS = 70\n$(B)/%.o: %.cu\n\tnvcc $(SMS:%=-arch=sm_%) -o $@ $<\n"),
        ("python", "archs = [70]\nflags = [f'-arch=sm_{a}' for a in archs]\nf(f'{b}/k.cu', flags)"),
    ],
)
def test_a_list_that_only_makes_flags_is_edited(dialect, text):
    assert with_guarded_lists(WANTED, text, dialect) != text


@pytest.mark.parametrize(
    ("rules", "is_edited"),
    [
        ("k_$(SM).cubin:\n", False),
        ("ifeq ($(SM),70)\nendif\n", False),
        ("A = $(foreach SM,a b,$(SM).o)\n", True),
    ],
)
def test_another_file_may_depend_on_a_list(rules, is_edited):
    files = TextFiles({"Makefile": f"include gpus.mk\n{rules}", "gpus.mk": "SM = 70\n"})
    error = "Unsupported gpu architecture 'compute_70'"
    ways = rewrites(Remedy("arch", "known"), files, files.paths, "13.2", error)
    assert bool(list(ways)) == is_edited
