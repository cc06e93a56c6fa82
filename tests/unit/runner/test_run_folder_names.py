"""One command may start several folders of results."""

from cudabox.runner.results import run_folder


def test_two_folders_of_one_second_have_different_names(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run_folder.time, "strftime", lambda _: "20270101-000000")
    first, second = (run_folder.RunFolder(store, "a").path for _ in range(2))
    assert first != second
