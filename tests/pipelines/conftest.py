import os
import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE
from urllib.request import Request, urlopen

import pytest

from tests.support.cli import start_process
from tests.support.servers import find_free_port, require_program, wait_until


@pytest.fixture(scope="session")
def s3_server():
    pytest.importorskip("moto.server", reason="needs moto, an S3 server")
    port = find_free_port()
    with start_process(sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port, stderr=DEVNULL):
        wait_until(lambda: urlopen(f"http://127.0.0.1:{port}/moto-api/").status)
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """A new bucket's URI. With these settings, the client asks no other address for keys or a region."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test-key-id")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test-secret-key")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_server)
    name = f"bucket-{os.urandom(4).hex()}"
    urlopen(Request(f"{s3_server}/{name}", method="PUT")).close()
    return f"s3://{name}"


@pytest.fixture
def small_disk(tmp_path):
    """A 4 MB file system, mounted in a namespace of its own that ends with the test."""
    disk = tmp_path / "disk"
    disk.mkdir()
    script = 'mount -t tmpfs -o size=4m none "$0" && echo mounted && exec sleep 3600'
    with start_process(require_program("unshare"), "-rm", "sh", "-c", script, disk, stdout=PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("needs user namespaces, to mount a small disk")
        yield Path(f"/proc/{holder.pid}/root{disk}")
