import json

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from tests.support import toy


def format_tmx(corpus):
    unit = '<tu><tuv xml:lang="en"><seg>{source}</seg></tuv><tuv xml:lang="fr"><seg>{target}</seg></tuv></tu>'
    return f'<tmx version="1.4"><body>{"".join(unit.format(**row) for row in corpus)}</body></tmx>'


@pytest.fixture
def directory(tmp_path):
    """The files that the examples name."""
    rows = toy.labelled(120, seed=3).select(["source", "target", "system"]).to_pylist()
    languages = {"source_lang": "en", "target_lang": "fr"}
    posts = [
        {"id": f"{n:03}", "thread_id": str(n // 3), **row, **languages, "views": n}
        for n, row in enumerate(rows)
    ]
    pq.write_table(pa.Table.from_pylist(posts), tmp_path / "posts.parquet")
    pyarrow.csv.write_csv(pa.Table.from_pylist(posts), tmp_path / "posts.csv")
    (tmp_path / "posts.jsonl").write_text("".join(json.dumps(post) + "\n" for post in posts))

    corpus = toy.parallel(400).to_pylist()
    (tmp_path / "corpus.tsv").write_text("".join(f"{row['source']}\t{row['target']}\n" for row in corpus))
    (tmp_path / "memory.tmx").write_text(format_tmx(corpus))
    pq.write_table(toy.labelled(100), tmp_path / "labelled.parquet")
    pq.write_table(held_out := toy.labelled(60, seed=2), tmp_path / "held-out.parquet")

    old = [row | {"system": "old-engine"} for row in held_out.to_pylist()]
    new = [row | {"system": "new-engine", "target": row["reference"], "fidelity": 1} for row in old]
    pq.write_table(pa.Table.from_pylist(old + new), tmp_path / "trial.parquet")
    return tmp_path
