"""Scored posts with known labels, and helpers that annotate review sheets."""

import csv

import numpy as np

from tests.support.results import make_scored_post


def make_scored_rows(row_count=4000, seed=0, **columns):
    """The id of a bad post starts with "bad". The lower the score, the likelier that is."""
    rng = np.random.default_rng(seed)
    scores = rng.beta(3, 1, row_count)
    is_bad = rng.random(row_count) < np.interp(scores, [0, 0.3, 0.5, 0.75, 1], [1, 0.9, 0.3, 0.05, 0.02])
    return [
        make_scored_post(
            f"{'bad' if is_bad[row] else 'good'}-{seed}-{row}",
            score,
            *["low_quality"] * (score < 0.5),
            thread_id=f"t{row // 20}",
            **columns,
        )
        for row, score in enumerate(scores.tolist())
    ]


def get_true_verdict(row):
    return row["id"].partition("-")[0]


def read_sheet(sheet, delimiter=","):
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def save_sheet(sheet, rows, delimiter=","):
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return sheet


def fill_in_sheet(sheet, get_verdict=get_true_verdict):
    return save_sheet(sheet, [row | {"verdict": get_verdict(row)} for row in read_sheet(sheet)])
