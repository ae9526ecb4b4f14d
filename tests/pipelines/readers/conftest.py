import time

import pytest

from qe_pipelines.readers import read_rows
from tests.support import discourse
from tests.support.postgresql import start_postgresql


@pytest.fixture
def read_file(tmp_path):
    def read_file(name, content, options=None, **columns):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_rows([str(tmp_path / name)], columns, options).to_pylist()

    return read_file


@pytest.fixture
def set_time_zone():
    with pytest.MonkeyPatch.context() as patch:

        def set_time_zone(name):
            patch.setenv("TZ", name)
            time.tzset()

        set_time_zone("UTC")
        yield set_time_zone
    time.tzset()


@pytest.fixture(scope="session")
def postgresql():
    with start_postgresql() as server:
        yield server


@pytest.fixture(scope="session")
def forum_database(postgresql):
    return postgresql.create_database(discourse.TABLES + discourse.ROWS)
