"""Who may write to an output folder: one process at a time, and to a run only that run's steps."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fairface_tf.errors import InputError

CONFIG, LOCK = "config.yaml", ".lock"


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other processes out of a folder. The same process may enter again."""
    make_folder(path)
    try:
        held = FileLock(path.resolve() / LOCK, is_singleton=True).acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another process is working in {path}. Wait for it to end.") from None
    with held:
        yield


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None


def refuse_run(folder: Path) -> None:
    """For a step whose files have the names of a run's own."""
    config = folder / CONFIG
    if config.is_file() and config.read_bytes().startswith(b"format_version:"):
        raise InputError(
            f"{folder} is a run, and this would replace its files. Choose another --out."
        )
