"""Engines that are too old, or go by another name."""

import pytest

from cudabox.engine.apptainer import Apptainer
from cudabox.engine.programs import require_new_enough
from cudabox.model.errors import EngineError


@pytest.mark.parametrize("version", ["3.4.4", "4.2.1-dev"])
def test_an_old_engine_is_refused_by_name_and_version(version):
    with pytest.raises(EngineError, match=f"Podman {version} is too old: .* 4.3 or later"):
        require_new_enough("Podman", version)
    for fitting in ("19.03.15", "20.10.24+dfsg1", "dev"):
        require_new_enough("Docker", fitting)


@pytest.mark.parametrize(
    ("program", "answer", "said"),
    [
        ("apptainer", "apptainer version 1.1.3", "Apptainer 1.1.3 is too old"),
        ("singularity", "singularity-ce version 3.9.5", "SingularityCE 3.9.5 is too old"),
        ("singularity", "singularity-ce version 4.1.5-noble", "SingularityCE 4.1.5-noble at"),
        ("singularity", "apptainer version 1.3.6-1.el9", "1.3.6-1.el9 at"),
    ],
)
def test_apptainer_and_singularity(store, tmp_path, monkeypatch, program, answer, said):
    (tmp_path / program).write_text(f"#!/bin/sh\necho {answer}")
    (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    try:
        engine = Apptainer(store)
    except EngineError as error:
        told = error.message
    else:
        told = engine.description
        engine.close()
    assert told.startswith(said)
