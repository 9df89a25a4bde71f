"""Writing a file so that readers see all of it or none."""

import os
import tempfile
from pathlib import Path


def write_whole(path: Path, data: bytes | bytearray, *, mode: int, overwrite: bool) -> None:
    """Raises FileExistsError unless `overwrite`. The data is never readable beyond `mode`."""
    descriptor, temporary = tempfile.mkstemp(prefix=".torchpqc-", dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        (os.replace if overwrite else os.link)(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)
