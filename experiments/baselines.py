"""The WMT baseline on wmt13_en-es, and whole documents scored as posts on wmt19doc_en-fr, through `qe`."""

import argparse
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from qe_pipelines.cli.main import main as run_cli

OFFICIAL_RECIPE = f"""
[features.columns]
names = {[f"baseline_{number:02}" for number in range(1, 18)]}

[learners.regression]
kind = "svr"
kernel = "linear"
scale_targets = false
"""


def train_and_evaluate(title, recipe, directory, label, pair, parallel, temporary_directory):
    print(f"\n{title}", flush=True)
    corpus = ["--parallel", *parallel] if parallel else []
    model = ["--pair", pair, "--label", label]
    commands = (
        [
            "train",
            recipe,
            "--output",
            temporary_directory / "model",
            "--labelled",
            directory / "train.parquet",
            *model,
            *corpus,
        ],
        ["evaluate", directory / "dev.parquet", "--model", temporary_directory / "model", *model],
    )
    for command in commands:
        if run_cli([str(word) for word in command]):
            raise SystemExit(1)


def join_documents(table):
    """Each document's segments, in order, as the paragraphs of one post."""
    documents = {}
    for row in table.sort_by("seg_id").to_pylist():
        post = documents.setdefault(row["doc_id"], {"source": [], "target": [], "doc_mqm": row["doc_mqm"]})
        for side in ("source", "target"):
            post[side].append(row[side])
    return table.from_pylist(
        [
            post | {side: "\n\n".join(post[side]) for side in ("source", "target")}
            for post in documents.values()
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    wmt13, spanish = data / "labelled" / "wmt13_en-es", sorted(data.glob("corpora/en-es/*/*.tsv.gz"))
    with tempfile.TemporaryDirectory() as name:
        temporary_directory = Path(name)
        (temporary_directory / "official.toml").write_text(OFFICIAL_RECIPE)
        train_and_evaluate(
            "Official feature columns, linear SVR",
            temporary_directory / "official.toml",
            wmt13,
            "hter",
            "en-es",
            [],
            temporary_directory,
        )
        train_and_evaluate(
            "Recipe baseline", "baseline", wmt13, "hter", "en-es", spanish, temporary_directory
        )
        train_and_evaluate("Recipe fast", "fast", wmt13, "hter", "en-es", spanish, temporary_directory)

        for split in ("train.parquet", "dev.parquet"):
            pq.write_table(
                join_documents(pq.read_table(data / "labelled" / "wmt19doc_en-fr" / split)),
                temporary_directory / split,
            )
        french = sorted(data.glob("corpora/en-fr/open/*.tsv.gz"))
        train_and_evaluate(
            "Recipe fast, documents as posts",
            "fast",
            temporary_directory,
            "doc_mqm",
            "en-fr",
            french,
            temporary_directory,
        )


if __name__ == "__main__":
    main()
