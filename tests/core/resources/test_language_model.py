import shutil
import subprocess

import kenlm
import numpy as np
import pyarrow as pa
import pytest

from qe_core import QEError
from qe_core.text.tokens import tokenize
from tests.support.resources import build_resource

needs_kenlm_tools = pytest.mark.skipif(
    not shutil.which("lmplz"), reason="lmplz is not on PATH; see .ci/build-lmplz"
)


def make_zipf_text(sentences, seed):
    """Word frequencies like a language's, with each word leaning on the one before."""
    rng = np.random.default_rng(seed)
    lines = []
    for length in rng.integers(1, 15, sentences):
        ranks = rng.zipf(1.4, length) % 3000
        ranks[1:] += ranks[:-1] % 3
        lines.append(" ".join(f"w{rank}" for rank in ranks))
    return lines


@needs_kenlm_tools
@pytest.mark.parametrize(
    ("order", "prune", "backward"),
    [(2, [], False), (3, [], True), (3, [0, 1, 2], False), (5, [], False), (4, [1, 1, 2], False)],
)
def test_matches_lmplz(tmp_path, order, prune, backward):
    text, step = make_zipf_text(6000, 0), -1 if backward else 1
    model = build_resource(
        "language_model", tmp_path / "ours", text, order=order, prune=prune, backward=backward
    )
    command = ["lmplz", "-o", str(order), "-S", "100M", "--arpa", tmp_path / "theirs.arpa"]
    read = "".join(" ".join(line.split()[::step]) + "\n" for line in text)
    subprocess.run(
        command + ["--prune", *map(str, prune)] * bool(prune),
        input=read.encode(),
        check=True,
        capture_output=True,
    )
    reference = kenlm.Model(str(tmp_path / "theirs.arpa"))

    queries = text[:200] + make_zipf_text(300, 1)
    expected = [
        [score for score, _, _ in reference.full_scores(" ".join(line.split()[::step]))] for line in queries
    ]
    scores = model.score_tokens(tokenize(queries))
    np.testing.assert_allclose(
        scores.log_probabilities, [s for line in expected for s in line[:-1][::step]], atol=1e-3
    )
    np.testing.assert_allclose(scores.end_log_probabilities, [line[-1] for line in expected], atol=1e-3)


@pytest.mark.parametrize("prune", [[], [0, 1], [1, 1, 2]])
@pytest.mark.parametrize(
    "text", [["a"], ["a b", "a b c", "b a"], make_zipf_text(300, 0)], ids=["one word", "tiny", "small"]
)
def test_probabilities_sum_to_one(tmp_path, text, prune):
    model = build_resource("language_model", tmp_path, text, prune=prune, decimals=6)
    context = " ".join(text[-1].split()[:2])
    words = [*sorted({word for line in text for word in line.split()}), "unseen"]
    tokens = tokenize([f"{context} {word}" for word in words])
    scores, lasts = model.score_tokens(tokens), tokens.offsets[1:] - 1
    distinct = [*lasts[~scores.is_unknown[lasts]], lasts[-1]]
    ending = model.score_tokens(tokenize([context])).end_log_probabilities[0]
    assert (10 ** scores.log_probabilities[distinct]).sum() + 10**ending == pytest.approx(1, abs=1e-4)


@pytest.fixture
def cased_arpa(tmp_path):
    build_resource("language_model", tmp_path / "own", ["zoo keeper", "zoo keeper sleeps", "keeper"], order=2)
    arpa = pa.input_stream(tmp_path / "own" / "model.arpa.zst").read().replace(b"zoo", b"Zoo")
    (tmp_path / "given.arpa").write_bytes(arpa.replace(b"sleeps", b"&apos;s"))
    return tmp_path / "given.arpa"


def score_with_external_model(file, text, **settings):
    model = build_resource("language_model", file.parent / "adopted", file=str(file), **settings)
    return model.compute_log_probabilities(tokenize([text]))[0]


def test_external_model_is_queried_with_its_tokenization(cased_arpa):
    direct = kenlm.Model(str(cased_arpa)).score
    assert score_with_external_model(
        cased_arpa, "Zoo keeper.", tokenised="whitespace", lowercase=False
    ) == direct("Zoo keeper.")
    assert score_with_external_model(
        cased_arpa, "Zoo keeper.", tokenised="forum-qe", lowercase=False
    ) == direct("Zoo keeper .")
    assert score_with_external_model(
        cased_arpa, "Zoo\0keeper </s>", tokenised="whitespace", lowercase=True
    ) == direct("zoo keeper x")


def test_external_model_with_moses_tokenization(cased_arpa):
    pytest.importorskip("sacremoses", reason="needs the moses extra")
    expected = kenlm.Model(str(cased_arpa)).score("Zoo keeper &apos;s")
    assert (
        score_with_external_model(cased_arpa, "Zoo keeper's", tokenised="moses", lowercase=False) == expected
    )


@needs_kenlm_tools
def test_external_binary_model(cased_arpa):
    binary = cased_arpa.with_suffix(".bin")
    subprocess.run(["build_binary", cased_arpa, binary], check=True, capture_output=True)
    expected = kenlm.Model(str(cased_arpa)).score("Zoo keeper")
    assert (
        score_with_external_model(binary, "Zoo keeper", tokenised="whitespace", lowercase=False) == expected
    )


def test_external_model_requires_tokenization_settings(cased_arpa):
    with pytest.raises(QEError, match="tokenised"):
        score_with_external_model(cased_arpa, "a")


def test_invalid_model_file_is_named_in_error(tmp_path):
    (tmp_path / "notes.arpa").write_text("hello\n")
    with pytest.raises(QEError, match=r"notes\.arpa"):
        score_with_external_model(tmp_path / "notes.arpa", "a", tokenised="whitespace", lowercase=True)
