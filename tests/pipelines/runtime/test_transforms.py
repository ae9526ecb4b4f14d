import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.transforms.window import FixedWindows, TimestampedValue

import qe_core
from qe_core.base.errors import QEError
from qe_pipelines import ScoreTranslations
from qe_pipelines.runtime.beam.in_process_runner import run_in_process
from qe_pipelines.runtime.scorer_cache import ModelSettings
from tests.support import toy
from tests.support.cli import make_posts, run_cli


def collect_results(elements, transform):
    results = []
    run_in_process(elements, transform, results.append)
    return results


def test_elements_keep_their_type(starter):
    table = make_posts(5)
    scored = starter.score(table)
    whole, batch, *rows = collect_results(
        [table, *table.to_batches(), *table.to_pylist()], ScoreTranslations("starter")
    )
    assert whole == scored
    assert isinstance(batch, pa.RecordBatch)
    assert batch.to_pylist() == rows == scored.to_pylist()


def test_rows_keep_their_windows_and_fields_of_any_type():
    rows = [
        {"at": 10 * at, "source": "Thank you", "target": target, "tags": {at}}
        for at, target in enumerate(["Merci", 5])
    ]
    transform = (
        beam.Map(lambda row: TimestampedValue(row, row["at"]))
        | beam.WindowInto(FixedWindows(10))
        | ScoreTranslations("starter", pair="en-fr")
        | beam.Map(
            lambda row, window=beam.DoFn.WindowParam: (int(window.start), row["tags"], row["qe_verdict"])
        )
    )
    assert collect_results(rows, transform) == [(0, {0}, "pass"), (10, {1}, "unscored")]


def test_missing_model_raises_at_construction():
    with pytest.raises(QEError, match="no model"):
        ScoreTranslations("absent")


def test_model_is_loaded_once_per_process(monkeypatch):
    loads, load = [], qe_core.load
    monkeypatch.setattr(qe_core, "load", lambda *args, **options: loads.append(1) or load(*args, **options))
    settings = ModelSettings.from_options("starter", pair="fr-en")
    for _ in range(2):
        collect_results([make_posts(1)], ScoreTranslations(settings))
    assert len(loads) == 1


def test_signature_mismatch_raises_error():
    with pytest.raises(QEError, match="another model"):
        collect_results(
            [make_posts(1)], ScoreTranslations(ModelSettings(("starter",), signatures=("other", "other")))
        )


def test_output_is_delivered_before_next_element_is_requested():
    """Flat memory and the stream's latency depend on this."""
    events = []
    run_in_process((events.append(f"take {n}") or n for n in range(2)), beam.Map(str), events.append)
    assert events == ["take 0", "0", "take 1", "1"]


def test_dicts_keep_custom_feature_columns(tmp_path):
    labelled = toy.labelled(60)
    labelled = labelled.append_column("confidence", labelled["fidelity"])
    pq.write_table(labelled, tmp_path / "labelled.parquet")
    recipe = [
        'unit = "row"',
        'features.columns.names = ["confidence"]',
        'labels.fidelity.task = "regression"',
    ]
    (tmp_path / "recipe.toml").write_text("\n".join([*recipe, 'learners.regression.kind = "kernel_ridge"']))
    options = "--labelled", tmp_path / "labelled.parquet", "--label", "fidelity", "--pair", "en-fr"
    assert run_cli("train", tmp_path / "recipe.toml", *options, "--output", tmp_path / "model") == 0

    rows = [{"source": "Thanks", "target": "Merci", "confidence": value} for value in (0.1, 1, "high")]
    low, high, invalid = collect_results(rows, ScoreTranslations(tmp_path / "model", pair="en-fr"))
    assert low["qe_fidelity"] < high["qe_fidelity"]
    assert (high["confidence"], invalid["qe_verdict"]) == (1, "unscored")


def test_rescored_dict_loses_stale_results():
    [row] = collect_results(make_posts(1).to_pylist(), ScoreTranslations("starter", segments=True))
    [rescored] = collect_results([row], ScoreTranslations("starter"))
    assert row.keys() - rescored.keys() == {"qe_segments"}


def test_beam_metrics_count_verdicts():
    pipeline = beam.Pipeline(FnApiRunner())
    pipeline | beam.Create(make_posts(10).to_pylist()) | ScoreTranslations("starter")
    metrics = pipeline.run().metrics().query(beam.metrics.MetricsFilter().with_namespace("forum-qe"))
    counters = {counter.key.metric.name: counter.result for counter in metrics["counters"]}
    assert (counters["rows_fail"], sum(counters.values())) == (1, 10)


def test_type_hints_are_checked_at_construction():
    pipeline = beam.Pipeline(FnApiRunner())
    tables = pipeline | "Tables" >> beam.Create([make_posts(1)]) | "Valid" >> ScoreTranslations("starter")
    assert tables.element_type is pa.Table
    with pytest.raises(beam.typehints.TypeCheckError):
        pipeline | beam.Create(["a post"]) | ScoreTranslations("starter")
