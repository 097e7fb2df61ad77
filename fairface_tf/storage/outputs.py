"""The one owner of output folders. A step replaces only what it wrote, once the new is whole.

    output = Output(folder, "store")
    output.check(names)                      # before any work
    with output.replacing(names) as staging:
        ...                                  # write the new files under `staging`

A result is written out of sight, and counts from the one rename that marks it as whole. Its files
are then moved into place. If the process dies among those moves, the next to come finishes them.
"""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout

from fairface_tf.errors import InputError
from fairface_tf.storage import unrecorded
from fairface_tf.storage.files import remove
from fairface_tf.storage.ledger import (
    ANNOTATED,
    HIDDEN,
    LEDGER,
    PREDICTIONS,
    RUN,
    Entry,
    Ledger,
    files_in,
    fingerprint,
    read_ledger,
    write_ledger,
)

# A user's own pictures and tables may lie beside a report's in these.
_SHARED_FOLDERS = ("figures", "tables")
_WHOLE, _FILES, _OBSOLETE = "whole", "files", "obsolete.json"


@dataclass(frozen=True)
class Output:
    """A folder, as the steps that write one `kind` of result see it.

    The `names` that its methods take are files or subfolders at the top of the folder.
    """

    folder: Path
    kind: str

    def check(self, names: Collection[str]) -> None:
        """Raises InputError if replacing `names` would lose anything. Changes nothing."""
        ledger = self._ledger(names)
        kinds = {entry.kind for entry in ledger.values()}
        if RUN in kinds and self.kind not in (RUN, PREDICTIONS, ANNOTATED):
            raise InputError(f"{self.folder} is a run. Choose another --out.")
        for name in names:
            # Once a folder is this step's, a subfolder may hold notes beside the step's files.
            may_share = name in _SHARED_FOLDERS or self.kind == RUN in kinds
            if not (may_share and (self.folder / name).is_dir()):
                self._require_own(name, ledger)
        for name in self._own_files(names, ledger):
            self._require_own(name, ledger)

    @contextmanager
    def locked(self, wait: bool = False) -> Iterator[None]:
        """Keeps out other processes that write this kind. The same process may enter again."""
        try:
            (self.folder / HIDDEN).mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(f"Cannot write to {self.folder}: {error.strerror}.") from None
        try:
            held = _lock(self.folder, self.kind).acquire(timeout=-1 if wait else 0)
        except Timeout:
            raise InputError(
                f"Another process is working in {self.folder}. Wait for it to end."
            ) from None
        with held:
            yield

    @contextmanager
    def replacing(self, names: Collection[str], wait: bool = False) -> Iterator[Path]:
        """Yields an empty folder. If the block succeeds, its files take the place of `names`."""
        if HIDDEN in self.folder.parts:  # It is part of a larger result that is being staged.
            self.folder.mkdir(parents=True, exist_ok=True)
            yield self.folder
            return
        self.check(names)
        with self.locked(wait):
            staging = self.folder / HIDDEN / f"partial {self.kind}"
            remove(staging)  # A killed step leaves its own behind.
            try:
                (staging / _FILES).mkdir(parents=True)
                yield staging / _FILES
                with _lock(self.folder, "ledger"):
                    self._record(staging, names)
                    staging.rename(self.folder / HIDDEN / _WHOLE)
                    settle(self.folder)
            finally:
                remove(staging)

    def _record(self, staging: Path, names: Collection[str]) -> None:
        """Puts beside the staged files the folder's next ledger, and the files that are to go."""
        ledger, new = self._ledger(names), files_in(staging / _FILES)
        old = self._own_files(names, ledger)
        # Checked again, because the work took time and only now are all the names known.
        for name in {*old, *new}:
            self._require_own(name, ledger)
        for name in old:
            if ledger[name].sha256 is None and unrecorded.OFTEN_EDITED.fullmatch(name):
                self._keep_copy(name, staging / _FILES / name)
        obsolete = {name: ledger.pop(name) for name in set(old) - set(new)}
        ledger |= {name: Entry(self.kind, fingerprint(staging / _FILES / name)) for name in new}
        write_ledger(staging / _OBSOLETE, obsolete)
        write_ledger(staging / LEDGER, ledger)

    def _ledger(self, names: Collection[str]) -> Ledger:
        ledger = written_in(self.folder)
        if self.kind == PREDICTIONS:
            for name in set(names) - ledger.keys():
                file = self.folder / name
                if file.is_file() and unrecorded.is_prediction_table(file):
                    ledger[name] = Entry(PREDICTIONS, None)
        return ledger

    def _own_files(self, names: Collection[str], ledger: Ledger) -> list[str]:
        tops = set(names)
        own = [name for name, entry in ledger.items() if entry.kind == self.kind]
        return [name for name in own if PurePosixPath(name).parts[0] in tops]

    def _require_own(self, name: str, ledger: Ledger) -> None:
        path, entry = self.folder / name, ledger.get(name)
        if path.parent.is_file():
            raise InputError(f"{path.parent} is a file, where a folder is needed.")
        if not path.exists() or (path.is_dir() and self._own_files([name], ledger)):
            return
        if entry is None or path.is_dir():
            raise InputError(
                f"{path} exists and was not written by this step. Move it, or choose another --out."
            )
        if entry.kind != self.kind:
            raise InputError(
                f"{self.folder} is a {entry.kind}, and this would replace its {name}. "
                "Choose another --out."
            )
        if entry.sha256 is None:
            edited = unrecorded.plainly_edited(self.folder, name)
        else:
            edited = fingerprint(path) != entry.sha256
        if edited:
            raise InputError(
                f"{path} was edited, and this step would replace it. Rename or delete it first."
            )

    def _keep_copy(self, name: str, replacement: Path) -> None:
        old = self.folder / name
        if not old.is_file():
            return
        contents = old.read_bytes()
        if not replacement.is_file() or replacement.read_bytes() != contents:
            # Named for its contents, so that it replaces nothing.
            old.with_stem(f"{old.stem}.previous-{fingerprint(old)[:8]}").write_bytes(contents)


def written_in(folder: Path) -> Ledger:
    """The files that any step wrote in this folder, by their paths in it."""
    settle(folder)
    file = folder / HIDDEN / LEDGER
    return read_ledger(file) if file.is_file() else unrecorded.recognise(folder)


def settle(folder: Path) -> None:
    """Moves a whole result into place, if one is waiting. Call it before reading a folder."""
    whole = folder / HIDDEN / _WHOLE
    if not whole.is_dir():
        return
    with _lock(folder, "ledger"):
        # Each part can be done twice, and the ledger goes last: it says that the rest is done.
        if (whole / LEDGER).is_file():
            for name in files_in(whole / _FILES):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(whole / _FILES / name, folder / name)
            for name in read_ledger(whole / _OBSOLETE):
                remove_file(folder, name)
            (whole / LEDGER).replace(folder / HIDDEN / LEDGER)
        remove(whole)


def remove_file(folder: Path, name: str | Path) -> None:
    """Deletes a file below `folder`, and the subfolders that this leaves empty."""
    (folder / name).unlink(missing_ok=True)
    with suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()


def _lock(folder: Path, name: str) -> FileLock:
    return FileLock(folder.resolve() / HIDDEN / f"{name}.lock", is_singleton=True)
