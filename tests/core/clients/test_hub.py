import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from qe_core import QEError
from qe_core.clients.hub import download_snapshot

huggingface_hub = pytest.importorskip("huggingface_hub")
REVISION = "a" * 40


class HubHandler(BaseHTTPRequestHandler):
    """Serves a repository with one file, whose content is "{}"."""

    def do_GET(self):
        body = "{}"
        if "/tree/" in self.path:
            body = json.dumps([{"type": "file", "path": "config.json", "size": 2, "oid": "b" * 40}])
        elif self.path.startswith("/api/"):
            body = json.dumps({"id": "toy/tiny", "sha": REVISION, "siblings": [{"rfilename": "config.json"}]})
        self.send_response(200)
        for name, value in {"Content-Length": len(body), "ETag": "b" * 40, "X-Repo-Commit": REVISION}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body.encode())

    do_HEAD = do_GET


def test_download_succeeds_with_huge_timeouts(tmp_path):
    with HTTPServer(("127.0.0.1", 0), HubHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_ETAG_TIMEOUT": "1500000000",
            "HF_HUB_DOWNLOAD_TIMEOUT": "1500000000",
        }
        program = "from qe_core.clients import hub; hub.download_snapshot('toy/tiny', None, ['config.json'])"
        subprocess.run([sys.executable, "-c", program], env=environment, check=True)
        server.shutdown()
    assert (tmp_path / "models--toy--tiny" / "snapshots" / REVISION / "config.json").read_text() == "{}"


def test_any_download_failure_is_one_line_with_the_remedy(monkeypatch):
    def raise_error(*args, **kwargs):
        raise RuntimeError("first line\nsecond line")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", raise_error)
    with pytest.raises(QEError, match=r"^[^\n]*RuntimeError[^\n]*hf download toy/tiny config\.json[^\n]*$"):
        download_snapshot("toy/tiny", None, ["config.json"])
