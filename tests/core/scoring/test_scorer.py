import subprocess
import sys
from unittest.mock import ANY

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

import qe_core
from qe_core import QEError
from qe_core.data import posts
from qe_core.data.validation import MAX_TEXT_CHARS
from qe_core.scoring import batching
from qe_core.scoring.blas_threads import limit_blas_threads
from tests.support import toy

SENTENCES = [
    (
        "My laptop will not start since the last update.",
        "Mon portable ne démarre plus depuis la dernière mise à jour.",
    ),
    (
        "I have already tried to change the battery twice.",
        "J'ai déjà essayé de changer la batterie deux fois.",
    ),
    ("Does anyone know what else I could do?", "Quelqu'un sait-il ce que je pourrais faire d'autre ?"),
    ("The shop told me that the warranty has expired.", "Le magasin m'a dit que la garantie a expiré."),
]
SOURCES, TARGETS = map(list, zip(*SENTENCES, strict=True))
UNRELATED_TARGET = "Les enfants jouent dans le jardin pendant que leur père prépare le dîner."


def make_table(*pairs, **columns):
    sources, targets = zip(*pairs, strict=True)
    return pa.table(
        {"source": pa.array(sources, pa.string()), "target": pa.array(targets, pa.string()), **columns}
    )


@pytest.fixture(scope="module")
def scorer():
    return qe_core.load("starter", pair="en-fr", segments=True)


def score_pair(selected_scorer, source, target):
    return selected_scorer.score(make_table((source, target))).to_pylist()[0]


def test_good_translations_pass_and_columns_pass_through(scorer):
    table = make_table(*SENTENCES, id=["007", "8", "9", "10"])
    scored = scorer.score(table)
    assert scored.select(table.column_names) == table
    assert scored["qe_verdict"].to_pylist() == ["pass"] * 4
    assert scorer.score(scored) == scored


@pytest.mark.parametrize(
    ("target", "code"),
    [
        (UNRELATED_TARGET, "unrelated"),
        ("Mon portable ne démarre", "omission"),
        (f"{TARGETS[0]} {UNRELATED_TARGET}", "addition"),
        (SOURCES[0], "untranslated"),
        (" ", "empty_target"),
    ],
)
def test_each_fault_gets_its_code(scorer, target, code):
    row = score_pair(scorer, SOURCES[0], target)
    assert code in row["qe_flags"]
    assert row["qe_verdict"] in ("review", "fail")
    assert row["qe_score"] < 0.5


def test_omitted_sentence_is_located(scorer):
    source = " ".join(SOURCES)
    row = score_pair(scorer, source, " ".join(TARGETS[:1] + TARGETS[2:]))
    (finding,) = [finding for finding in row["qe_findings"] if finding["code"] == "omission"]
    assert "change the battery" in source[finding["start"] : finding["end"]]
    unpaired = [entry for entry in row["qe_segments"] if entry["target_start"] is None]
    assert [source[entry["source_start"] : entry["source_end"]] for entry in unpaired] == [SOURCES[1]]


def test_one_bad_sentence_lowers_score_and_length_does_not(scorer):
    short = score_pair(scorer, " ".join(SOURCES), " ".join(TARGETS))
    long = score_pair(scorer, " ".join(SOURCES * 5), " ".join(TARGETS * 5))
    assert long["qe_score"] == pytest.approx(short["qe_score"])
    corrupted = score_pair(
        scorer, " ".join(SOURCES * 5), " ".join([*TARGETS * 2, UNRELATED_TARGET, *TARGETS[1:], *TARGETS * 2])
    )
    assert corrupted["qe_score"] < 0.5
    assert np.argmin([entry["score"] for entry in corrupted["qe_segments"]]) == 8


def test_score_is_independent_of_batch(scorer, toy_model, monkeypatch):
    labelled = toy.labelled(60).select(["source", "target"])
    posts = make_table(
        *SENTENCES, (" ".join(SOURCES), " ".join(TARGETS[1:])), ("", ""), (SOURCES[0], UNRELATED_TARGET)
    )
    table = pa.concat_tables([labelled, posts])
    for selected_scorer in (scorer, qe_core.load(toy_model)):
        batched = selected_scorer.score(table)
        single = pa.concat_tables(selected_scorer.score(table[row : row + 1]) for row in range(len(table)))
        with monkeypatch.context() as patch:
            patch.setattr(batching, "BATCH_BYTES", 300)
            reversed_order = selected_scorer.score(table[::-1])[::-1]
        for other in (single, reversed_order):
            assert other["qe_flags"] == batched["qe_flags"]
            for name in (
                name for name, data_type in selected_scorer.result_types.items() if data_type == pa.float64()
            ):
                np.testing.assert_allclose(other[name], batched[name], atol=1e-9)


def test_bad_rows_are_unscored_and_the_rest_are_scored(scorer):
    sources = [
        SOURCES[0].encode(),
        None,
        b"caf\xe9",
        b"a" * (MAX_TEXT_CHARS + 1),
        b"Use <s> and \0 here </s> please.",
    ]
    scored = scorer.score(pa.table({"source": sources, "target": [TARGETS[0]] * 5}))
    assert scored["qe_flags"].to_pylist()[:4] == [[], ["bad_row"], ["bad_row"], ["too_long"]]
    assert scored["qe_verdict"].to_pylist()[:4] == ["pass", "unscored", "unscored", "unscored"]
    assert scored["qe_score"].is_valid().to_pylist() == [True, False, False, False, True]


@pytest.fixture
def inject_error(monkeypatch):
    """Makes masking raise `error` for any batch with `word` in a source."""

    def raise_on_word(word, error):
        def mask_markup(source, target):
            if any(word in text for text in source.to_pylist()):
                raise error
            return original(source, target)

        original = posts.mask_markup
        monkeypatch.setattr(posts, "mask_markup", mask_markup)

    return raise_on_word


class PanicException(BaseException):
    pass


@pytest.mark.parametrize("error", [IndexError("no such token"), PanicException("no such token")])
def test_row_that_raises_is_unscored_and_other_rows_are_unchanged(scorer, inject_error, error):
    table = make_table(*SENTENCES * 2, (None, "Rien."))
    expected = scorer.score(table).to_pylist()
    inject_error("battery", error)
    scored = scorer.score(table).to_pylist()
    for row, original in zip(scored, expected, strict=True):
        if row["source"] == SOURCES[1]:
            assert (row["qe_verdict"], row["qe_flags"], row["qe_score"]) == ("unscored", ["bad_row"], None)
            assert repr(error) in row["qe_findings"][0]["message"]
        else:
            assert row == original | {"qe_score": pytest.approx(original["qe_score"]), "qe_segments": ANY}
    assert score_pair(scorer, *SENTENCES[1]) == scored[1]
    assert scorer.extract_features(table[:3]).columns[-1].is_valid().to_pylist() == [True, False, True]


@pytest.mark.parametrize(
    ("word", "error"),
    [
        ("battery", MemoryError()),
        ("battery", OSError()),
        ("battery", QEError()),
        ("battery", KeyboardInterrupt()),
        ("", IndexError("on every row")),
    ],
)
def test_error_independent_of_row_is_raised(scorer, inject_error, word, error):
    inject_error(word, error)
    for table in (make_table(*SENTENCES), make_table(SENTENCES[1])):
        with pytest.raises(type(error)):
            scorer.score(table)


@pytest.mark.parametrize(
    "data_type", [pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())]
)
def test_any_arrow_string_type(starter, data_type):
    table = make_table(*SENTENCES, source_lang=["en"] * 4, target_lang=["fr", "de", "fr", "fr"])
    other = pa.table({name: pa.array(table[name].to_pylist(), data_type) for name in table.column_names})
    assert starter.score(other)["qe_score"] == starter.score(table)["qe_score"]


def test_empty_table_has_same_schema(scorer):
    table = make_table(*SENTENCES)
    assert scorer.score(table[:0]).schema == scorer.score(table).schema


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pa.table({"source": ["a"], "text": ["b"]}), "--column target="),
        (pa.table({"source": [1], "target": ["b"]}), "int64"),
    ],
)
def test_invalid_columns_raise_error(scorer, table, message):
    with pytest.raises(QEError, match=message):
        scorer.score(table)


def test_rows_are_routed_by_their_languages(starter):
    german = "Mein Laptop startet seit dem letzten Update nicht mehr."
    table = make_table(
        SENTENCES[0],
        (SOURCES[0], german),
        SENTENCES[0][::-1],
        (SOURCES[0], "Meu laptop não liga desde a última atualização."),
        (SOURCES[0], ""),
        (SOURCES[0], german),
        source_lang=["EN", "en-US", "fra", "en", "en", None],
        target_lang=["fr_CA", "de", "en", "pt-BR", "pt", ""],
    )
    scored = starter.score(table)
    assert scored["qe_pair"].to_pylist() == ["en-fr", "en-de", "fr-en", "en-pt_BR", "en-pt", "en-de"]
    assert scored["qe_verdict"].to_pylist() == ["pass", "pass", "pass", "unscored", "fail", "pass"]
    assert scored["qe_score"].is_valid().to_pylist() == [True, True, True, False, False, True]


def test_only_the_pairs_in_use_are_loaded():
    selected_scorer = qe_core.load("starter", pair="en-fr")
    selected_scorer.score(make_table(*SENTENCES))
    assert {path.split("/")[1] for path in selected_scorer.models[0].store._loaded} == {"en", "fr", "en-fr"}


def test_first_model_takes_precedence(toy_model):
    table = make_table(SENTENCES[0], SENTENCES[0][::-1], source_lang=["en", "fr"], target_lang=["fr", "en"])
    scored = qe_core.load([toy_model, "starter"]).score(table)
    assert scored["qe_hter"].is_valid().to_pylist() == [True, False]
    assert scored["qe_score"].null_count == 0


def test_threshold_changes_verdict_and_policy_signature_only(scorer, tmp_path):
    (tmp_path / "strict.toml").write_text("review_below = 0.9999")
    before, after = (
        score_pair(selected_scorer, *SENTENCES[0])
        for selected_scorer in (scorer, qe_core.load("starter", policy=tmp_path / "strict.toml"))
    )
    assert (before["qe_verdict"], after["qe_verdict"]) == ("pass", "review")
    assert before["qe_model"] == after["qe_model"]
    assert before["qe_policy"] != after["qe_policy"]


FRAGMENTS = [
    "<b>",
    "</b>",
    "[quote]",
    "[/quote]",
    "`",
    "```\n",
    "\n\n",
    "&amp;",
    ". ",
    "e\u0301",
    "12,5 ",
    *SOURCES,
    *TARGETS,
]
TEXTS = st.text() | st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=8).map("".join)


@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=6))
def test_any_text_gives_a_row_with_spans_inside_it(scorer, pairs):
    scored = scorer.score(make_table(*pairs)).to_pylist()
    assert [(row["source"], row["target"]) for row in scored] == pairs
    for row in scored:
        assert (
            "wrong_source_language" in row["qe_flags"]
            if row["qe_score"] is None
            else 0 <= row["qe_score"] <= 1
        )
        spans = [(finding["side"], finding["start"], finding["end"]) for finding in row["qe_findings"]]
        spans += [
            (side, entry[f"{side}_start"], entry[f"{side}_end"])
            for entry in row["qe_segments"]
            for side in ("source", "target")
        ]
        assert all(start is None or 0 <= start <= end <= len(row[side]) for side, start, end in spans)


def test_rescoring_drops_earlier_results_and_keeps_user_columns(scorer, starter, toy_model):
    table = make_table(*SENTENCES, qe_reviewer=["a"] * 4, source_lang=["en"] * 4, target_lang=["fr"] * 4)
    for earlier in (scorer, qe_core.load(toy_model)):
        assert starter.score(earlier.score(table)) == starter.score(table)
    assert "qe_reviewer" in starter.score(scorer.score(table)).column_names


def test_overlapping_calls_restore_blas_thread_count():
    def get_thread_counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        first, second = limit_blas_threads(), limit_blas_threads()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert 1 in get_thread_counts()
        second.__exit__(None, None, None)
        assert get_thread_counts() == {2}


def test_scoring_imports_no_training_code():
    script = """
import sys, pyarrow, qe_core
table = pyarrow.table({"source": ["Good morning"], "target": ["Le chat dort"]})
qe_core.load("starter", pair="en-fr").score(table)
print(*(name for name in sys.modules if name.startswith(("qe_core.training", "sklearn", "torch"))))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
