"""What a run has done so far. It lies in the private folder, and lets a killed run go on."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from wiser_ext.core.cache import content_key
from wiser_ext.core.errors import WiserError

JOURNAL = "journal.sqlite"
_TABLES = """
    PRAGMA secure_delete = ON;
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS files (source TEXT PRIMARY KEY, entry TEXT, details TEXT);
    CREATE TABLE IF NOT EXISTS written (copy TEXT, digest TEXT, PRIMARY KEY (copy, digest));
    CREATE TABLE IF NOT EXISTS passages (file TEXT, number INTEGER, result TEXT, PRIMARY KEY (file, number));
"""


class Entry(NamedTuple):
    """What became of one file."""

    settings: str
    stamp: list[int]  # It changes with the file.
    hidden: list[list[Any]]  # What was hidden in it that is also in some name, with digests for keys.
    copy: str | None = None  # Its path among the copies, unless the file could not be read.
    digest: str = ""
    suffix: str | None = None  # That of a copy in another format.


def digest_of(name: str | Path) -> str:
    return content_key(str(name))[:24]


class Journal:
    """It holds only digests of the files' names, which beside the copies' names would be part of a key."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.commit = database.commit

    def entries(self) -> dict[str, Entry]:
        """Returns each entry by the digest of its file's path."""
        rows = self._database.execute("SELECT source, entry FROM files")
        return {source: Entry(*json.loads(entry)) for source, entry in rows}

    def put(self, source: Path, entry: Entry, details: dict[str, Any] | None = None) -> None:
        """Without `details`, the earlier ones stay. A copy must be committed before it gets its name."""
        self._database.execute(
            "INSERT INTO files VALUES (?, ?, ?) ON CONFLICT (source) "
            "DO UPDATE SET entry = excluded.entry, details = coalesce(excluded.details, details)",
            (digest_of(source), json.dumps(entry), details and json.dumps(details)),
        )
        if entry.copy is not None:
            row = (digest_of(entry.copy), entry.digest)
            self._database.execute("INSERT OR IGNORE INTO written VALUES (?, ?)", row)

    def details(self, source: Path) -> dict[str, Any]:
        rows = self._database.execute("SELECT details FROM files WHERE source = ?", [digest_of(source)])
        return json.loads(rows.fetchone()[0])

    def remove(self, source_digest: str) -> None:
        self._database.execute("DELETE FROM files WHERE source = ?", [source_digest])

    def contents_of(self, copy: str) -> list[str]:
        """Returns the digests of all that any run has written under this name."""
        rows = self._database.execute("SELECT digest FROM written WHERE copy = ?", [digest_of(copy)])
        return [digest for (digest,) in rows]

    def put_passage(self, file_key: str, number: int, result: Any) -> None:
        self._database.execute(
            "REPLACE INTO passages VALUES (?, ?, ?)", (file_key, number, json.dumps(result))
        )

    def passage(self, file_key: str, number: int) -> Any:
        query = "SELECT result FROM passages WHERE file = ? AND number = ?"
        row = self._database.execute(query, (file_key, number)).fetchone()
        return row and json.loads(row[0])

    def remove_passages(self) -> None:
        self._database.execute("DELETE FROM passages")


@contextmanager
def opened_journal(private_folder: Path) -> Iterator[Journal]:
    path = private_folder / JOURNAL
    with suppress(OSError):  # Some disks know no permissions.
        private_folder.chmod(0o700)
    try:
        with closing(sqlite3.connect(path)) as database:
            database.executescript(_TABLES)
            yield Journal(database)
            database.commit()
    except sqlite3.OperationalError as error:
        raise WiserError(
            f"{private_folder} cannot be written ({error}). Make room, and run this again."
        ) from None
    except sqlite3.DatabaseError as error:
        raise WiserError(
            f"{path} is damaged ({error}). Delete its folder and the copies, and start again."
        ) from None
