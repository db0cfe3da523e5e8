"""Write a file whole or not at all."""

from __future__ import annotations

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_STANDARD = {"/dev/stdout": 1, "/dev/fd/1": 1, "/dev/stderr": 2, "/dev/fd/2": 2}


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of ``path`` unless the block raises.

    The draft has the name of ``path``, so that a writer can go by its suffix. A symbolic link is followed, and
    an existing file keeps its permissions. A device or pipe, such as ``/dev/stdout``, is sent the finished draft.

    Examples
    --------
    >>> with replacing("note.txt") as draft:
    ...     _ = draft.write_text("whole")
    >>> Path("note.txt").read_text()
    'whole'
    """
    given = Path(path)
    if given.is_dir():
        raise IsADirectoryError(f"Cannot write {str(given)!r}: it is a folder. Name a file in it.")
    # Under a redirection /dev/stdout leads to a regular file, but the shell has it open, so it must not be replaced.
    standard = _STANDARD.get(os.path.abspath(given))
    stream = standard is not None or (given.exists() and not given.is_file())
    target = given if stream else given.resolve()
    # Renaming needs no permission on the file itself, so it would get past a read-only one.
    if not stream and target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"Cannot write {str(given)!r}: it is read-only.")
    try:
        # A private folder, not a private file, so that a new draft has the permissions of any new file.
        scratch = tempfile.TemporaryDirectory(prefix=".draft-", dir=None if stream else target.parent)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise type(error)(f"Cannot write {str(given)!r} in {str(target.parent)!r}: {error.strerror}.") from None
    with scratch as folder:
        draft = Path(folder, given.name)
        yield draft
        if stream:
            with draft.open("rb") as finished, open(standard or target, "wb", closefd=not standard) as sink:
                shutil.copyfileobj(finished, sink)
            return
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
