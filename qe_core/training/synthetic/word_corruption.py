"""Synthetic word-level labels, made by corrupting some words of good translations."""

from random import Random

import numpy as np
import pyarrow as pa

from qe_core.base.languages import LanguagePair
from qe_core.data.posts import read_posts
from qe_core.data.segments import Segments, make_row_segments

_ERROR_RATES = (0, 0.1, 0.2, 0.35)


def corrupt_words(segments: Segments, pair: LanguagePair) -> tuple[Segments, np.ndarray]:
    """Return `segments` as rows with corrupted targets, and 1 for each corrupted target token."""
    rng, sources = Random(0), segments.source.get_group_texts()
    targets = [text.split() for text in segments.target.get_group_texts()]
    replacement_words = [word for words in targets for word in words] or ["?"]
    words, labels, texts = [], [], []
    for source, target in zip(sources, targets, strict=True):
        corrupted = _corrupt_target(target, source.split() or replacement_words, replacement_words, rng)
        words += [word for word, _ in corrupted]
        labels += [wrong for _, wrong in corrupted]
        texts.append(" ".join(word for word, _ in corrupted))
    rows = make_row_segments(read_posts(pa.table({"source": sources, "target": texts}), pair))
    # A token has the label of the word that it starts in. A row's end counts as a space.
    positions = rows.target.starts + rows.target.group_indices
    ends = np.cumsum([len(word) + 1 for word in words])
    return rows, np.array(labels, float)[np.searchsorted(ends, positions, side="right")]


def _corrupt_target(
    target: list[str], source: list[str], replacement_words: list[str], rng: Random
) -> list[tuple[str, bool]]:
    """Simulate MT errors: a wrong word or suffix, or an untranslated, inserted or misplaced word."""
    rate, corrupted = rng.choice(_ERROR_RATES), []
    for word in target:
        if rng.random() > rate:
            corrupted.append((word, False))
            continue
        draw, other = rng.random(), rng.choice(replacement_words)
        if draw < 0.75:
            wrong = other if draw < 0.5 else word[:-2] + other[-2:] if draw < 0.65 else rng.choice(source)
            corrupted.append((wrong, wrong != word))
        elif draw < 0.88:
            corrupted += [(word, False), (rng.choice((word, other, other)), True)]
        else:
            corrupted.insert(max(len(corrupted) - rng.randint(1, 3), 0), (word, bool(corrupted)))
    if not any(wrong for _, wrong in corrupted):
        corrupted.insert(rng.randint(0, len(corrupted)), (rng.choice(replacement_words), True))
    return corrupted
