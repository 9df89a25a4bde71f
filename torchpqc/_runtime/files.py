"""Writing a file so that readers see all of it or none."""

import errno
import os
import stat
from contextlib import suppress
from pathlib import Path

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_NO_HARD_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS)


def write_whole(path: Path, data: bytes | bytearray, *, mode: int, overwrite: bool) -> None:
    """Raises FileExistsError unless `overwrite`. The data is never readable beyond `mode`.

    The umask applies. Overwriting follows a symbolic link, and replaces only a regular file.
    """
    try:
        _write(_destination(path, overwrite), data, mode, overwrite)
    except OSError as error:  # It may name the temporary file, which the caller never heard of.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _destination(path: Path, overwrite: bool) -> Path:
    if not overwrite:
        if os.path.lexists(path):
            raise OSError(errno.EEXIST, os.strerror(errno.EEXIST))
        return path
    with suppress(FileNotFoundError):
        kind = path.stat().st_mode  # The system refuses here a link that it does not trust.
        if not stat.S_ISREG(kind):
            raise OSError(
                errno.EISDIR if stat.S_ISDIR(kind) else errno.EINVAL, "Not a regular file"
            )
    return Path(os.path.realpath(path))


def _write(path: Path, data: bytes | bytearray, mode: int, overwrite: bool) -> None:
    temporary = path.parent / f".torchpqc-{os.urandom(8).hex()}"
    descriptor = os.open(temporary, _CREATE, mode)
    try:
        if os.fstat(descriptor).st_mode & ~mode & (stat.S_IRGRP | stat.S_IROTH):
            raise OSError(errno.EPERM, f"The file system does not keep mode {mode:04o}")
        rest = memoryview(data)  # A buffered file would keep a copy that nobody wipes.
        while rest:
            rest = rest[os.write(descriptor, rest) :]
        os.fsync(descriptor)
        (os.replace if overwrite else _publish_new)(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
        os.close(descriptor)
    _sync_folder(path.parent)


def _publish_new(temporary: Path, path: Path) -> None:
    """Fails if the name is taken, even by a writer that came a moment ago."""
    try:
        os.link(temporary, path)
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        # An empty file claims the name instead, and a reader may glimpse it.
        os.close(os.open(path, _CREATE, 0o600))
        try:
            os.replace(temporary, path)
        except OSError:
            path.unlink()
            raise


def _sync_folder(folder: Path) -> None:
    """Makes the new name outlast a power cut, where the folder allows it."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
