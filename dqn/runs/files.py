"""Every write to a run folder goes through here. None follows a link, and none is lost to a crash."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from dqn.errors import UserError

FORMAT = 4  # of the run folder and every file in it
PARTIAL = ".partial"
RENAME_WAITS = (0.02, 0.1, 0.4, 1.5)  # in seconds
DISK_FAILURES = (errno.EIO, errno.ENOSPC, errno.EDQUOT)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Whenever the process or the machine stops, `path` holds either the old file or the new one."""
    partial = path.with_name(path.name + PARTIAL)
    partial.unlink(missing_ok=True)
    try:
        with partial.open("xb") as file:  # Creating a file never follows a link, and nor does renaming.
            yield file
            file.flush()
            os.fsync(file.fileno())
        _rename(partial, path)
    finally:
        partial.unlink(missing_ok=True)
    _sync_folder(path.parent)


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def appending(path: Path) -> BinaryIO:
    """Opens a file at its end, or creates it. A link in its place gives way to a file of our own."""
    if path.is_symlink() or not path.is_file():
        path.unlink(missing_ok=True)
    elif path.stat().st_nlink > 1:  # A copy made with `cp -al` shares its files with the original.
        write_atomically(path, path.read_bytes())
    return open(path, "ab", opener=without_following)


def without_following(path: str | Path, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0), 0o666)


def read_small(path: Path, max_bytes: int) -> bytes:
    try:
        if not path.is_file():
            raise damaged(path, "it is missing")
        if path.stat().st_size > max_bytes:
            raise damaged(path, f"it is larger than {max_bytes / 1e6:g} MB")
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None


def check_format(path: Path, version: object) -> int:
    if not isinstance(version, int) or version < 1:
        raise damaged(path, "it has no format version")
    if version > FORMAT:
        raise UserError(
            f"{path} has format {version}, but this dqn reads up to format {FORMAT}. Upgrade dqn."
        )
    return version


def damaged(path: Path, cause: object) -> UserError:
    return UserError(f"{path} is damaged or is not a dqn file: {cause}.\nRestore it from a copy.")


def _rename(partial: Path, path: Path) -> None:
    """Windows refuses to replace a file while another program reads it, which is seldom for long."""
    for seconds in RENAME_WAITS:
        with suppress(PermissionError):
            partial.replace(path)
            return
        time.sleep(seconds)
    partial.replace(path)


def _sync_folder(path: Path) -> None:
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:  # Windows cannot open a folder, and some network disks cannot sync one.
        if error.errno in DISK_FAILURES:
            raise
