"""A persistent cache of responses, which threads and processes share."""

import logging
import sqlite3
import threading
import time
import weakref
from pathlib import Path

from qe_core.base.errors import QEError

MAX_AGE_SECONDS = 30 * 24 * 3600
_logger = logging.getLogger(__name__)


class ResponseCache:
    """A SQLite table in `directory`. Only opening it can raise: a later failure is logged as a miss."""

    def __init__(self, directory: Path) -> None:
        self._lock, path = threading.Lock(), directory / "responses.sqlite"
        try:
            directory.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
            self._connection = sqlite3.connect(path, timeout=30, autocommit=True, check_same_thread=False)
            weakref.finalize(self, self._connection.close)
            self._connection.executescript("""
                PRAGMA secure_delete = ON;
                CREATE TABLE IF NOT EXISTS responses (key TEXT PRIMARY KEY, value BLOB, created REAL);
                CREATE INDEX IF NOT EXISTS responses_by_age ON responses (created);
            """)
        except (OSError, sqlite3.Error) as error:
            raise QEError(
                f"Cannot open the judge's cache {path}: {error}. Delete it, or change --judge-cache."
            ) from error

    def get(self, key: str) -> bytes | None:
        rows = self._execute("SELECT value FROM responses WHERE key = ?", key)
        return rows[0][0] if rows else None

    def put(self, key: str, value: bytes) -> None:
        self._execute("INSERT OR REPLACE INTO responses VALUES (?, ?, ?)", key, value, time.time())

    def evict_expired(self) -> None:
        self._execute("DELETE FROM responses WHERE created < ?", time.time() - MAX_AGE_SECONDS)

    def _execute(self, statement: str, *parameters: object) -> list[tuple]:
        try:
            with self._lock:
                return self._connection.execute(statement, parameters).fetchall()
        except sqlite3.Error as error:
            _logger.warning("The judge's cache failed: %s. Answers may be requested again.", error)
            return []
