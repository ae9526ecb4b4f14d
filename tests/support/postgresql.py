"""A PostgreSQL server on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import pytest
from adbc_driver_postgresql import dbapi

from tests.support.servers import find_free_port, wait_until

PASSWORD = "s3cret/p@ss-hunter2"


class PostgresqlServer:
    def __init__(self, port):
        self.port = port

    def get_uri(self, database="postgres", user="forum", password=PASSWORD):
        return f"postgresql://{user}:{quote(password, safe='')}@127.0.0.1:{self.port}/{database}"

    def execute(self, script, database="postgres"):
        with (
            dbapi.connect(self.get_uri(database), autocommit=True) as connection,
            connection.cursor() as cursor,
        ):
            cursor.executescript(script)

    def fetch_rows(self, query, database="postgres"):
        with (
            dbapi.connect(self.get_uri(database), autocommit=True) as connection,
            connection.cursor() as cursor,
        ):
            cursor.execute(query)
            return cursor.fetchall()

    def create_database(self, script):
        name = f"forum_{os.urandom(4).hex()}"
        self.execute(f"CREATE DATABASE {name}")
        self.execute(script, name)
        return name

    def is_ready(self):
        with suppress(dbapi.Error):
            return self.fetch_rows("SELECT 1")


def find_program_directory():
    """Debian keeps the server's programs off the PATH."""
    candidates = [
        *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True),
        shutil.which("initdb"),
    ]
    return Path(candidates[0]).resolve().parent if candidates[0] else pytest.skip("needs a PostgreSQL server")


@contextmanager
def start_postgresql():
    programs, server = find_program_directory(), PostgresqlServer(find_free_port())
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "password").write_text(PASSWORD)
        if user:
            shutil.chown(directory, user)
        options = {"user": user, "cwd": directory, "stdout": subprocess.DEVNULL}
        flags = "-U forum --pwfile=password --auth=scram-sha-256 -E UTF8 --locale=C --no-sync data"
        subprocess.run([programs / "initdb", *flags.split()], check=True, **options)
        flags = f"-D data -F -h 127.0.0.1 -p {server.port} --unix_socket_directories="
        process = subprocess.Popen(
            [programs / "postgres", *flags.split()], stderr=subprocess.DEVNULL, **options
        )
        try:
            wait_until(server.is_ready)
            yield server
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait()
