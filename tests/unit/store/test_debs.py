import shutil
import subprocess

import pytest

from cudabox.store.archives import decompress_deb


def test_a_decompressed_package_is_the_same_to_dpkg(tmp_path):
    if not shutil.which("dpkg-deb"):
        pytest.skip("needs dpkg-deb")
    (tree := tmp_path / "tree").mkdir()
    (tree / "DEBIAN").mkdir(mode=0o755)
    control = "Package: a\nVersion: 1\nArchitecture: all\nMaintainer: a\nDescription: a\n"
    (tree / "DEBIAN/control").write_text(control)
    (tree / "zeros").write_bytes(bytes(100_001))

    def dpkg_deb(*arguments):
        return subprocess.check_output(["dpkg-deb", *arguments])

    for compression in ("xz", "gzip"):
        dpkg_deb(f"-Z{compression}", "--build", tree, packed := tmp_path / "packed.deb")
        plain = decompress_deb(packed, tmp_path / "plain.deb")
        assert (plain.stat().st_size > 100_001) == (compression == "xz")
        for part in ("--ctrl-tarfile", "--fsys-tarfile"):
            assert dpkg_deb(part, plain) == dpkg_deb(part, packed)
