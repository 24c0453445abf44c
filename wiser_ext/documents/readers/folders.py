"""Which files of a folder are a person's documents, and how they are read as one corpus."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from wiser_ext.core.errors import DataError
from wiser_ext.core.office_files import WORKBOOK_SUFFIXES
from wiser_ext.documents.document import Document
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.left_out import LEFT_OUT, LeftOut, list_left_out
from wiser_ext.documents.readers.joining import with_annotators_joined
from wiser_ext.documents.readers.source import Source

logger = logging.getLogger(__name__)

# The files and folders that programs leave among a person's own.
LEFT_BY_A_PROGRAM = re.compile(
    r"""
    \..* | ~\$.* | ~.*\.tmp | .*~                                   # Hidden files, locks and backups
    | (eh)?thumbs(_vista)?\.db | desktop\.ini | .*zone\.identifier  # Windows
    | \$recycle\.bin | system\ volume\ information
    | __macosx | icon\r | lost\+found | @eadir | __pycache__        # Other systems
    | (annotation|visual|tools|kb_shortcuts)\.conf                  # brat's settings
    | .*\.(js|mjs|css)(\.map|\.download)? | .*\.(woff2?|ttf|ico)    # A web page's scripts and styles
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
# A browser saves a page's pictures and scripts in a folder of the page's name, with a word for "files".
_FOLDER_OF_A_PAGE = re.compile(
    r"(.+)[_.-](files|dateien|fichiers|archivos|arquivos|ficheiros|file|bestanden|pliki|filer|soubory)",
    re.IGNORECASE,
)
_NO_PART_OF_A_PAGE = (".pdf", ".docx", ".docm", ".doc", ".rtf", ".txt", ".csv", ".tsv", *WORKBOOK_SUFFIXES)
_INCEPTIONS_OWN = re.compile(r"(annotation|curation)_ser|exportedproject.*\.json|log|event\.log|META-INF")
_MOST_NAMED_FILES = 10
_MOST_REMEMBERED_IDS = 1_000_000  # So that memory stays level on a corpus of any size.


def document_names(folder: Path, pattern: str = "*") -> list[Path]:
    """Returns the paths, within the folder, of the files that are read."""
    names = _without_companions(sorted(_names_below(folder, pattern)))
    if not names:
        raise DataError(f"The folder {folder} holds no file that matches '{pattern}'. Check the path.")
    return names


def folder_drafts(folder: Path, pattern: str, read: Callable[[Source], Iterable[Draft]]) -> Iterator[Draft]:
    """The drafts that `read` gives for each file that matches `pattern`, less the files that it refuses."""
    names = document_names(folder, pattern)
    left_out: list[LeftOut] = []
    last_draft = None
    for draft in with_annotators_joined(_drafts_in(folder, names, read, left_out), str(folder)):
        if last_draft is not None:
            yield last_draft
        last_draft = draft
    # An output may be passed on, and need not tell where the folder lies.
    place = re.compile(r"(?<!\S)" + re.escape(printable(f"{folder}{os.sep}")))
    left_out = [LeftOut(file, place.sub("", reason)) for file, reason in left_out]
    if last_draft is None:
        raise _nothing_read(folder, left_out)
    yield last_draft.then(partial(list_left_out, left_out)) if left_out else last_draft


def _drafts_in(
    folder: Path, names: list[Path], read: Callable[[Source], Iterable[Draft]], left_out: list[LeftOut]
) -> Iterator[Draft]:
    """It adds the files that cannot be read to `left_out`."""
    ids = _Ids()
    has_read_any = False
    of_folder: dict[str, Any] = {}
    for name in names:
        source = Source(folder / name, name_in_folder=printable(name.as_posix()))
        source.of_folder = of_folder
        count = 0
        try:
            check_is_file(source)
            for count, draft in enumerate(read(source), start=1):
                if not has_read_any:
                    _warn(left_out)  # It waited, since an error lists them if nothing can be read.
                    has_read_any = True
                document_id = ids.distinct(draft.id, source.file_name, count)
                yield draft.then(partial(_place, document_id, source.file_name))
        except DataError as error:
            left_out.append(_left_out(source, error, count))
            if has_read_any:
                _warn(left_out[-1:])


class _Ids:
    """Keeps the documents of different files apart."""

    def __init__(self) -> None:
        self._files: dict[str, str] = {}

    def distinct(self, given_id: str, file: str, number: int) -> str:
        """A document keeps its id, unless that is just its number or an earlier file has it too."""
        if given_id == str(number) or self._files.get(given_id, file) != file:
            return f"{file}:{given_id}"
        if len(self._files) < _MOST_REMEMBERED_IDS:
            self._files[given_id] = file
        return given_id


def _place(document_id: str, file: str, document: Document) -> None:
    document.id = document_id
    document.metadata = {"source": file} | document.metadata


def check_is_file(source: Source) -> None:
    if os.path.isdir(source.path):  # noqa: PTH112 (pathlib's raises where permission is lacking)
        raise DataError(f"{source.name} is a folder that cannot be opened. Change its permissions.")
    if not os.path.isfile(source.path):  # noqa: PTH113
        raise DataError(f"{source.name} is a broken link, or is no ordinary file. Copy the file there.")


def _left_out(source: Source, error: DataError, documents_read: int) -> LeftOut:
    reason = printable(str(error))
    if printable(source.name) not in reason:
        reason = f"{printable(source.name)}: {reason}"
    if documents_read:
        reason += f" It is read up to its document {documents_read:,}."
    return LeftOut(source.file_name, reason)


def _warn(left_out: list[LeftOut]) -> None:
    for _, reason in left_out:
        logger.warning("Left out: %s", reason, extra={LEFT_OUT: reason})


def _nothing_read(folder: Path, left_out: list[LeftOut]) -> DataError:
    if not left_out:
        return DataError(f"The files in the folder {folder} are empty. Check the path.")
    lines = [file.reason for file in left_out[:_MOST_NAMED_FILES]]
    if len(left_out) > len(lines):
        lines.append(f"There are {len(left_out) - len(lines):,} more.")
    return DataError("\n  ".join([f"Nothing in the folder {folder} can be read:", *lines]))


def printable(text: str) -> str:
    """A file's name may hold bytes that are no characters, which no output could store."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _names_below(folder: Path, pattern: str) -> Iterator[Path]:
    """The paths in the folder of its files, also behind links, and of subfolders that cannot be opened."""
    root = folder.resolve()
    closed: list[OSError] = []
    visited = {root, *root.parents}
    parts_of_pages: set[Path] = set()
    for parent_name, subfolders, files in os.walk(folder, onerror=closed.append, followlinks=True):
        parent = Path(parent_name)
        is_part_of_page = parent in parts_of_pages
        pages = {Path(file).stem for file in files if file.lower().endswith((".html", ".htm", ".xhtml"))}
        to_enter = []
        for name in sorted(subfolders):
            target = (parent / name).resolve()
            if LEFT_BY_A_PROGRAM.fullmatch(name) or target in visited:
                continue
            if (parent / name).is_symlink() and _is_read_by_its_own_name(target, root):
                continue
            visited.add(target)
            to_enter.append(name)
            page = _FOLDER_OF_A_PAGE.fullmatch(name)
            if is_part_of_page or (page and page[1] in pages):
                parts_of_pages.add(parent / name)
        subfolders[:] = to_enter  # This is how `os.walk` is told where to go on.
        inner = parent.relative_to(folder)
        for name in files:
            if is_part_of_page and not name.lower().endswith(_NO_PART_OF_A_PAGE):
                continue
            if not LEFT_BY_A_PROGRAM.fullmatch(name) and (inner / name).match(pattern):
                yield inner / name
    for error in closed:
        yield Path(error.filename).relative_to(folder)


def _is_read_by_its_own_name(target: Path, root: Path) -> bool:
    if not target.is_relative_to(root):
        return False
    return not any(map(LEFT_BY_A_PROGRAM.fullmatch, target.relative_to(root).parts))


def _without_companions(names: list[Path]) -> list[Path]:
    """Leaves out the files that belong to another: brat's and INCEpTION's texts, and CoNLL-2012's parses."""
    annotated = {name.with_suffix("") for name in names if name.suffix.lower() == ".ann"}
    known = set(names)
    # An INCEpTION project has `source/DOCUMENT` beside `annotation/DOCUMENT/PERSON.tsv`.
    sources = {
        name.parents[2] / "source" / name.parent.name
        for name in names
        if name.suffix == ".tsv" and name.parent.parent.name in ("annotation", "curation")
    }
    projects = {source.parents[1] for source in sources}

    def is_companion(name: Path) -> bool:
        if name in sources or any(_is_kept_by_inception(name, project) for project in projects):
            return True
        if "auto_conll" in name.name:
            return name.with_name(name.name.replace("auto_conll", "gold_conll")) in known
        return name.suffix.lower() == ".txt" and name.with_suffix("") in annotated

    return [name for name in names if not is_companion(name)]


def _is_kept_by_inception(name: Path, project: Path) -> bool:
    """Whether it is one of the files that INCEpTION needs to import a project again."""
    if not name.is_relative_to(project):
        return False
    return bool(_INCEPTIONS_OWN.fullmatch(name.relative_to(project).parts[0]))
