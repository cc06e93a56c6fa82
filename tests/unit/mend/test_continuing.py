import pytest

from cudabox.mend.continuing import continued_tree
from cudabox.mend.staleness import Stale, changed_words, keeps_objects
from cudabox.store.blobs import add_blob
from cudabox.store.trees import Entry

FOLDER = Entry("folder", 0o755, 1)


@pytest.mark.parametrize(
    ("old", "new", "keeps"),
    [
        ("LIBS = -lm", "LIBS = -lm -lcuda -L /opt/lib", True),
        ("", "# For cuInit\nLDLIBS += -Xlinker -rpath=/opt/lib -lcuda", True),
        ("nvcc -lz a.o", "nvcc a.o -lz", True),
        ("-O2", "-O2 -Iinclude --expt-relaxed-constexpr", True),
        ("-O2 -Werror", "-O2", True),
        ("-std=c++11", "-std=c++17", True),
        ("-std=c++17", "-std=c++11", False),
        ("-O2 -Iinclude", "-O2", False),
        ("-O2", "-O2 -rdc=true", False),
        ("-O2", "-O2 -D_GLIBCXX_USE_CXX11_ABI=0", False),
        ("-arch=sm_75", "-arch=sm_80", False),
        ("CFLAGS += -fPIC", "CXXFLAGS += -fPIC", False),
        ("make", "make USE_CUDA=1", False),
        ("make -C one", "make -C two", False),
    ],
)
def test_which_changes_of_flags_keep_objects(old, new, keeps):
    assert keeps_objects(*changed_words(old, new), has_cuda_objects=True) is keeps


def test_the_host_compilers_objects_outlast_a_change_of_architecture():
    words = changed_words("-gencode arch=compute_35,code=sm_35", "-arch=sm_75")
    assert keeps_objects(*words, has_cuda_objects=False)


def file(store, text, mode=0o644):
    return Entry("file", mode, 1, add_blob(store, text.encode()), len(text))


def test_a_step_gets_back_what_it_made_but_not_what_it_edited(store):
    given = {"Makefile": file(store, "old")}
    left = {"Makefile": file(store, "edited"), "a.o": file(store, "object")}
    tree = continued_tree(store, given, given, left, Stale())
    assert tree["Makefile"].content == given["Makefile"].content
    assert tree["a.o"] == left["a.o"]


def test_nothing_is_carried_to_below_a_link(store):
    left = {"out": FOLDER, "out/a.o": file(store, "object")}
    new = {"out": Entry("link", 0, 1, "/elsewhere")}
    assert list(continued_tree(store, new, {}, left, Stale())) == ["out"]


def test_a_change_of_link_flags_keeps_only_the_objects(store):
    names = ("a.o", "CMakeCache.txt", "meson-private/coredata.dat")
    left = {name: file(store, name) for name in names}
    left |= {"meson-private": FOLDER, "app": file(store, "program", 0o755)}
    assert list(
        continued_tree(store, {}, {}, left, Stale(configuration=True, executables=True))
    ) == ["a.o"]
