"""The surrogates that a run has given out, and the secret from which it draws them."""

import hmac
import secrets
import sqlite3
from collections.abc import Callable
from pathlib import Path

from wiser_ext.core.errors import DataError

STORE_FILE = "surrogates.sqlite"

_TABLES = """
    CREATE TABLE IF NOT EXISTS secret (value BLOB);
    CREATE TABLE IF NOT EXISTS given (original BLOB PRIMARY KEY, surrogate TEXT) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS by_surrogate ON given (surrogate);
"""
_TRIES = 30  # After so many draws that are taken, two are joined, as in a double surname.


class SurrogateStore:
    """It is on disk, so that a run of any size stays small in memory. It holds no original as text."""

    def __init__(self, folder: Path | None) -> None:
        path = ":memory:" if folder is None else folder / STORE_FILE
        if isinstance(path, Path):
            path.touch(mode=0o600)
        self._database = sqlite3.connect(path)
        try:
            self._database.executescript(_TABLES)
            if not self._database.execute("SELECT value FROM secret").fetchone():
                self._database.execute("INSERT INTO secret VALUES (?)", [secrets.token_bytes(32)])
                self._database.commit()
            (self._secret,) = self._database.execute("SELECT value FROM secret").fetchone()
        except sqlite3.Error as error:
            self._database.close()
            raise DataError(f"{path} cannot be used ({error}). Start afresh with --force.") from None

    def digest(self, *parts: str) -> bytes:
        """Bytes that look random to anyone without the run's secret."""
        return hmac.digest(self._secret, "\0".join(parts).encode(errors="replace"), "sha256")

    def known(self, kind: str, key: str) -> str | None:
        rows = self._database.execute(
            "SELECT surrogate FROM given WHERE original = ?", [self.digest(kind, key)]
        )
        return next((surrogate for (surrogate,) in rows), None)

    def give(
        self, kind: str, key: str, draw: Callable[[], str], is_allowed: Callable[[str], bool], joint: str
    ) -> str | None:
        """Draws a surrogate that no other original has. It is None if no draw is allowed."""
        for attempt in range(4 * _TRIES):
            parts = [draw() for _ in range(1 + attempt // _TRIES)]
            surrogate = joint.join(parts)
            if all(map(is_allowed, parts)) and not self._is_taken(surrogate):
                self.note(kind, key, surrogate)
                return surrogate
        return None

    def note(self, kind: str, key: str, surrogate: str) -> None:
        self._database.execute("INSERT INTO given VALUES (?, ?)", [self.digest(kind, key), surrogate])

    def commit(self) -> None:
        self._database.commit()

    def close(self) -> None:
        self._database.close()

    def _is_taken(self, surrogate: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM given WHERE surrogate = ?", [surrogate]).fetchone())
