"""Things outside the project that some tests need."""

import os
import shutil
from pathlib import Path

import pytest

import native_build


def missing(reason):
    """Skips the test, except in CI, which must have everything."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed")


def nvcc():
    try:
        return native_build.find_nvcc() or pytest.skip("CUDA is switched off")
    except SystemExit as error:
        missing(str(error))


def vectors(*path):
    """A file of official test vectors. They are not part of the project."""
    if not (folder := os.environ.get("TORCHPQC_VECTORS")):
        pytest.skip("TORCHPQC_VECTORS does not name a folder of official test vectors")
    return Path(folder, *path)
