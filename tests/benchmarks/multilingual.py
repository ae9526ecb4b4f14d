"""The speed and memory of two shipped models on two kinds of text, beside a CometKiwi-sized encoder."""

import statistics
import tempfile
from functools import partial
from pathlib import Path
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import torch

import qe_core
from qe_core.base.serialization import get_builtin_path
from qe_core.resources.neural.cross_encoder.tokenizer import SubwordTokenizer, join_pair
from tests.benchmarks.timing import (
    PAIR,
    QE_EXECUTABLE,
    add_unique_prefixes,
    make_sentence_pairs,
    measure_baseline,
    measure_command,
    measure_cpu_time,
    parse_arguments,
    print_header,
    print_row,
)

MODEL = "multilingual"
MAX_INFORMAL_CHARS = 200
PEER_LAYER_COUNT, PEER_WIDTH, PEER_BATCH_SIZE = 24, 1024, 16


@torch.no_grad()
def measure_peer(table, timed_token_count):
    """Return the CPU seconds for `table` of a 24 x 1024 encoder in float32, on sorted batches.

    The weights are random. Evenly spaced batches are timed, and the rest are extrapolated by tokens.
    """
    torch.set_num_threads(1)
    layer = torch.nn.TransformerEncoderLayer(
        PEER_WIDTH, 16, 4 * PEER_WIDTH, activation="gelu", batch_first=True
    )
    encoder = torch.nn.TransformerEncoder(layer, PEER_LAYER_COUNT).eval()
    tokenizer = SubwordTokenizer(get_builtin_path(MODEL, "resources/any/cross_encoder"))
    lengths = sorted(
        len(join_pair(*(tokenizer.encode(row[side]).ids for side in ("source", "target"))))
        for row in table.to_pylist()
    )
    padded = lengths[PEER_BATCH_SIZE - 1 :: PEER_BATCH_SIZE] or lengths[-1:]
    step = max(1, sum(lengths) // timed_token_count)
    timed = padded[min(step, len(padded)) // 2 :: step]
    encoder(torch.randn(1, 8, PEER_WIDTH))
    seconds = sum(
        measure_cpu_time(partial(encoder, torch.randn(PEER_BATCH_SIZE, length, PEER_WIDTH)))
        for length in timed
    )
    return seconds * sum(lengths) / (PEER_BATCH_SIZE * sum(timed))


def read_informal_rows(data_directory, row_count):
    """Return distinct short posts of ugc_benchmark with their German translations."""
    columns, path = ["source", "target"], data_directory / "labelled/ugc_benchmark/dev.parquet"
    table = pq.read_table(
        path, columns=columns, filters=[("source_lang", "=", "en"), ("target_lang", "=", "de")]
    )
    rows = [row for row in table.to_pylist() if len(row["source"]) <= MAX_INFORMAL_CHARS]
    Random(0).shuffle(rows)
    return add_unique_prefixes(pa.Table.from_pylist(rows), row_count)


def measure_job(table, model, pair, worker_count=1):
    with tempfile.TemporaryDirectory() as name:
        pq.write_table(table, path := Path(name, "rows.parquet"))
        options = (
            "--model",
            model,
            "--pair",
            pair,
            "--workers",
            worker_count,
            "--output",
            Path(name, "scores"),
        )
        return measure_command(QE_EXECUTABLE, "score", path, *options)


def measure_model(table, model, pair):
    """Return the cells of one model on one kind of text, and its marginal CPU seconds for a row."""
    measure_job(table[:100], model, pair)  # fills the JIT cache
    small, full = (measure_job(rows, model, pair) for rows in (table[:100], table))
    row_seconds = (full.cpu_seconds - small.cpu_seconds) / (len(table) - 100)
    scorer = qe_core.load(model, pair=pair)
    scorer.score(table[-100:])
    latency = statistics.median(
        measure_cpu_time(partial(scorer.score, table[row : row + 1])) for row in range(100)
    )
    cost = row_seconds * len(table) / measure_baseline(table)
    cells = (
        f"{1 / row_seconds:,.0f}",
        f"{cost:,.1f}",
        f"{small.wall_seconds:.1f} s",
        f"{1000 * latency:.1f} ms",
        f"{full.peak_mb:.0f} MB",
    )
    return cells, row_seconds


def main():
    options = parse_arguments(__doc__)
    row_count = max(150, options.rows // 100)
    texts = {
        "informal": (read_informal_rows(options.data, options.rows), "en-de"),
        "news": (make_sentence_pairs(options.data, options.rows), PAIR),
    }
    print_header(
        "`qe score`, one core",
        "Rows a second",
        "Y",
        "100 rows",
        "One pair in Python",
        "Memory",
        "Times the peer",
    )
    for name, (table, pair) in texts.items():
        peer_seconds = measure_peer(table[:row_count], 2 * row_count) / row_count
        print_row(f"The peer, {name}", f"{1 / peer_seconds:.2f}", "", "", "", "", "")
        for model, rows in ((MODEL, table[:row_count]), ("starter", table)):
            cells, row_seconds = measure_model(rows, model, pair)
            print_row(f"`{model}`, {name}", *cells, f"{peer_seconds / row_seconds:,.0f}")

    table, pair = texts["informal"]
    tenth, one, two = (
        measure_job(table[:size], MODEL, pair, worker_count).wall_seconds
        for size, worker_count in ((row_count // 2, 1), (5 * row_count, 1), (5 * row_count, 2))
    )
    print_header(f"`{MODEL}` on {5 * row_count:,} informal rows, start-up included", "Measured")
    print_row("Two workers against one", f"{one / two:.2f} times")
    print_row("Time against a tenth of the rows", f"{one / tenth:.1f} times")


if __name__ == "__main__":
    main()
