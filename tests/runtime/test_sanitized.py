"""Tiles, layouts and host copies under AddressSanitizer and UBSan: see tests/host/plans.cpp."""

import subprocess

import pytest

from ..support import hosts

pytestmark = pytest.mark.host


@pytest.mark.parametrize(
    "case",
    [
        "any_shape_and_team",
        "tiles_shrink_to_one_vector_of_rows",
        "paused_tiles_go_on",
        "a_workers_error_reaches_the_caller",
        "copies",
    ],
)
def test_the_runtime_stays_within_its_buffers(case):
    done = subprocess.run([hosts.of_plans(), case], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
