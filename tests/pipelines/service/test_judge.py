import pytest

from tests.support.judge import make_error, start_judge_server
from tests.support.service import start_service

pytest.importorskip("openai", reason="needs the extra `judge`")


def test_service_judges_rows_below_the_threshold(tmp_path):
    targets = ["Mon imprimante ne fonctionne plus.", "Le chat dort dans le jardin."]
    with start_judge_server() as server:
        server.find_errors = lambda item: [make_error("chat", severity="critical")]
        options = ("--judge", server.url, "--judge-model", "stand-in", "--judge-cache", tmp_path / "cache")
        with start_service(
            tmp_path, "--model", "starter", "--pair", "en-fr", "--workers", 1, *options
        ) as service:
            status, body = service.score(
                [{"source": "My printer stopped working.", "target": text} for text in targets]
            )
    results = [(row["qe_judge_status"], row["qe_verdict"], row["qe_flags"]) for row in body["rows"]]
    assert (status, results) == (200, [("not_selected", "pass", []), ("ok", "fail", ["mistranslation"])])
    assert len(server.requests) == 1 and "chat" not in service.log_path.read_text()
