"""The examples that need an extra, another program or a reader's answers."""

import subprocess
from importlib.util import find_spec

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import qe_core
from tests.docs.pages import ROOT, parametrize_examples
from tests.docs.shell import run_example
from tests.support import toy
from tests.support.cli import make_posts, run_cli
from tests.support.results import make_scored_post, write_scored_posts
from tests.support.servers import require_program
from tests.support.sheets import fill_in_sheet


def get_omitted_features(model):
    """The feature groups that training had no input for."""
    return str(qe_core.load(model).models[0].training_metadata["left_out"])


def set_target_language(file, language):
    table = pq.read_table(file).drop_columns("target_lang")
    pq.write_table(table.append_column("target_lang", [[language] * len(table)]), file)


@parametrize_examples("qe review import queue.csv --precision ")
def test_review_labels_train_a_model(code, directory):
    pq.write_table(make_posts(400), directory / "posts.parquet")
    assert run_cli("score", directory / "posts.parquet", "--output", directory / "scores") == 0
    assert run_cli("review", "export", directory / "scores", "--output", directory / "queue.csv") == 0
    fill_in_sheet(directory / "queue.csv", lambda row: "good" if float(row["qe_score"]) > 0.8 else "bad")
    run_example(code, directory)
    assert pq.read_table(directory / "scores")["qe_good"].null_count == 0


@parametrize_examples("qe review import queue.csv --judged ")
def test_judged_and_reviewed_rows_adapt_the_default_model(code, directory):
    posts = [
        make_scored_post(
            index, 0.2, "omission", source=row["source"], target=row["target"], qe_judge_score=row["fidelity"]
        )
        for index, row in enumerate(toy.labelled(120).to_pylist())
    ]
    scores = write_scored_posts(directory / "scores", posts)
    assert (
        run_cli("review", "export", scores, "--output", directory / "queue.csv", "--top", 3, "--sample", 0)
        == 0
    )
    fill_in_sheet(directory / "queue.csv", lambda row: "bad")
    (directory / "posts.txt").write_text("\n".join(toy.parallel(200)["target"].to_pylist()))
    run_example(code, directory)
    assert (directory / "adapted/resources/fr/forum_lm3").is_dir()


@parametrize_examples("cat > own-lm.toml")
def test_external_kenlm_model(code, directory):
    pytest.importorskip("sacremoses", reason="needs the moses extra")
    with pa.input_stream(ROOT / "tests/formats/model-1/resources/fr/lm3/model.arpa.zst") as arpa:
        (directory / "french.arpa").write_bytes(arpa.read())
    run_example(code, directory)
    assert "moses" in (directory / "own-lm-model/resources/fr/lm3/reading.json").read_text()


@parametrize_examples("qe train .* --back-translate 'apertium ")
def test_apertium_back_translation(code, directory):
    if (
        "spa-eng"
        not in subprocess.run([require_program("apertium"), "-l"], capture_output=True, text=True).stdout
    ):
        pytest.skip("needs Apertium's eng-spa")
    set_target_language(directory / "posts.parquet", "es")
    run_example(code, directory)
    assert "back_translation.1" not in get_omitted_features(directory / "model")
    assert pq.read_table(directory / "scores")["qe_fidelity"].null_count == 0


@pytest.mark.soak
@parametrize_examples("qe train .*resources.tagger")
def test_taggers_give_parts_of_speech(code, directory):
    if not all(map(find_spec, ("spacy", "en_core_web_sm", "de_core_news_sm"))):
        pytest.skip("needs spaCy's small English and German pipelines")
    run_example(code, directory)
    assert "part_of_speech" not in get_omitted_features(directory / "model")


@pytest.mark.soak
@parametrize_examples("qe train semantic")
def test_encoder_recipes_train(code, directory):
    pytest.importorskip("ctranslate2", reason="needs the semantic extra")
    run_example(code, directory)
    assert "semantic.cosine" in (directory / "my-model/manifest.json").read_text()


@pytest.mark.soak
@parametrize_examples("qe score .* semantic-starter")
def test_semantic_starter_scores_another_pair(code, directory):
    pytest.importorskip("ctranslate2", reason="needs the semantic extra")
    set_target_language(directory / "posts.parquet", "it")
    run_example(code, directory)
    assert pq.read_table(directory / "scores")["qe_da"].null_count == 0
