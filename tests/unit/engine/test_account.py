"""Whom a step runs as, for daemons and accounts that CI does not have."""

import os

import pytest

from cudabox.engine.docker.account import Account


@pytest.mark.parametrize(
    ("is_rootless", "is_own_podman", "expected"),
    [
        (False, False, Account(1234567, 100)),
        (True, False, Account(1000, 100)),
        (True, True, Account(1234567, 100, keeps_ids=True)),
    ],
)
def test_a_directory_accounts_number_is_replaced_only_where_it_cannot_be_mapped(
    monkeypatch, is_rootless, is_own_podman, expected
):
    monkeypatch.setattr(os, "getuid", lambda: 1234567)
    monkeypatch.setattr(os, "getgid", lambda: 100)
    assert Account.of_user(is_mapped=is_rootless, keeps_ids=is_own_podman) == expected
    assert (max(expected.ids_in_images) < 65536) == is_rootless
