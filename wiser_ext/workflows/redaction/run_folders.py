"""Guards the folder of the copies, which holds finished copies of one setting and nothing else."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

from wiser_ext.core.errors import WiserError
from wiser_ext.core.storage import atomic_path, remove_leftovers
from wiser_ext.core.user_files import file_stamp
from wiser_ext.documents.output_guard import check_output
from wiser_ext.documents.readers.folders import LEFT_BY_A_PROGRAM
from wiser_ext.workflows.redaction.run_journal import JOURNAL, Journal


def private_folder_of(folder: Path) -> Path:
    """Returns the folder beside the copies that holds the report and the state of the run."""
    folder = folder.resolve()
    if not folder.name:
        raise WiserError(f"{folder} has no room beside it for the report. Name a folder inside it.")
    return folder.with_name(f"{folder.name}-private")


def check_folders(path: Path, folder: Path, names: Iterable[PurePath] = ()) -> None:
    """Refuses a folder for the copies that overlaps the input, also through the links among its `names`."""
    private_folder = private_folder_of(folder)
    reached = {place for name in names for place in (name, *name.parents)}
    links = [path / place for place in reached if os.path.islink(path / place)]  # noqa: PTH114
    for output in (folder, private_folder):
        if output.exists() and not output.is_dir():
            raise WiserError(f"{output} is a file. Name a new folder for the copies.")
        for read in (path, *links):
            real = Path(os.path.realpath(read))
            if _lies_in(real, output.resolve()):
                raise WiserError(
                    f"{output} holds the input {read}, which is never written to. Name another folder."
                )
            if _lies_in(output.resolve(), real):
                raise WiserError(
                    f"{output} lies in the input {read}, which is never written to. Name another folder."
                )
        check_output(output, [])
    if not (private_folder / JOURNAL).exists():
        for output in (folder, private_folder):
            if other := next((name for name in _files_in(output) if not _is_left_by_a_program(name)), None):
                raise _not_a_copy(output / other)


def _lies_in(inner: Path, outer: Path) -> bool:
    """It asks the disk too, on which two spellings may be one folder."""
    places = (place for place in (inner, *inner.parents) if os.path.exists(place))  # noqa: PTH110
    return inner.is_relative_to(outer) or (os.path.exists(outer) and any(map(outer.samefile, places)))  # noqa: PTH110


def copies_in(folder: Path, journal: Journal, force: bool) -> dict[str, str]:
    """Returns the digest of each copy that a run left there. Any other file would pass for a redacted one."""
    digests = {}
    for name in _files_in(folder):
        path = folder / name
        known = [] if path.is_symlink() else journal.contents_of(name.as_posix())
        if not known and _is_left_by_a_program(name):
            remove_leftovers(path.parent)
            continue
        if not known:
            raise _not_a_copy(path)
        digests[name.as_posix()] = digest = file_stamp(str(path))
        if digest not in known and not force:
            raise WiserError(
                f"{path} was changed since it was written, so it is left as it is. "
                "Name another folder, or pass --force to replace it."
            )
    return digests


def _files_in(folder: Path) -> Iterator[PurePath]:
    for parent, subfolders, files in os.walk(folder):
        links = [name for name in subfolders if Path(parent, name).is_symlink()]
        yield from (PurePath(parent, name).relative_to(folder) for name in (*files, *links))


def _is_left_by_a_program(name: PurePath) -> bool:
    return any(map(LEFT_BY_A_PROGRAM.fullmatch, name.parts))


def _not_a_copy(path: Path) -> WiserError:
    return WiserError(
        f"{path} is not known as a copy that `redact` made, and would pass for one. "
        "Move it away, or name a new folder."
    )


def move(file: Path, target: Path) -> None:
    """The target is whole or absent at any moment, also if it lies on another disk."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        file.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with atomic_path(target, recorded=False) as temporary:
            shutil.copyfile(file, temporary)
        file.unlink()


def remove_empty_folders(folder: Path, copy: str) -> None:
    """The folders of a copy that is gone may have names that must go too."""
    with contextlib.suppress(OSError):
        for parent in PurePath(copy).parents[:-1]:
            (folder / parent).rmdir()
