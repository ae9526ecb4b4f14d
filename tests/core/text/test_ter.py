import numpy as np
import pyarrow as pa
import pytest
from sacrebleu.metrics.lib_ter import translation_edit_rate

from qe_core.arrays import ragged
from qe_core.text import ter
from qe_core.text.tokens import tokenize


def flatten_groups(groups):
    values = np.array([value for group in groups for value in group], np.uint64)
    return values, ragged.lengths_to_offsets(np.array([len(group) for group in groups]))


def apply_random_edits(words, random, vocabulary):
    words = list(words)
    for _ in range(random.integers(6)):
        start = random.integers(len(words) + 1)
        phrase = words[start : start + random.integers(4)]
        del words[start : start + len(phrase)]
        index = random.integers(len(words) + 1)
        words[index:index] = phrase if random.random() < 0.5 else random.integers(vocabulary, size=2).tolist()
    return words


def generate_pairs():
    random = np.random.default_rng(0)
    for vocabulary, max_length, count in ((3, 12, 150), (12, 25, 100), (200, 90, 10)):
        for _ in range(count):
            words = random.integers(vocabulary, size=random.integers(max_length)).tolist()
            yield words, apply_random_edits(words, random, vocabulary)
    # Pairs of very unequal length leave the band, and the last pair reaches MAX_SHIFT_CANDIDATES.
    for sizes in ((1, 140), (2, 130), (3, 100), (70, 2), (8, 70), (4, 0), (0, 4), (0, 0)):
        yield tuple(random.integers(30, size=size).tolist() for size in sizes)
    yield tuple(random.integers(2, size=30).tolist() for _ in range(2))


def test_totals_equal_sacrebleu():
    hypotheses, references = zip(*generate_pairs(), strict=True)
    expected = [translation_edit_rate(*pair)[0] for pair in generate_pairs()]
    assert (
        ter.compute_edits(*flatten_groups(hypotheses), *flatten_groups(references)).total.tolist() == expected
    )


def test_reference_indices_agree_with_operations_and_counts():
    hypotheses, references = (flatten_groups(side) for side in zip(*generate_pairs(), strict=True))
    edits = ter.compute_edits(*hypotheses, *references)
    paired = edits.reference_indices >= 0
    assert np.array_equal(paired, edits.operations != ter.DELETED)
    differ = hypotheses[0][paired] != references[0][edits.reference_indices[paired]]
    assert np.array_equal(differ, edits.operations[paired] == ter.SUBSTITUTED)
    assert len(set(edits.reference_indices[paired])) == len(references[0]) - edits.insertions.sum()


def test_each_operation_is_counted_and_located():
    mt = tokenize(["today we um saw the red cat on a mat"])
    post_edit = tokenize(["We saw the black cat on a mat today ."])
    edits = ter.compute_edits(mt.hashes, mt.offsets, post_edit.hashes, post_edit.offsets)
    assert [edits.insertions, edits.deletions, edits.substitutions, edits.shifts] == [1, 1, 1, 1]
    assert edits.operations[:6].tolist() == [
        ter.SHIFTED,
        ter.KEPT,
        ter.DELETED,
        ter.KEPT,
        ter.KEPT,
        ter.SUBSTITUTED,
    ]


def test_hter_is_clipped_and_missing_without_a_post_edit():
    targets = pa.chunked_array([["A b, c", "a b c d e", "a"], ["a", None]])
    post_edits = pa.chunked_array([["a b , d", "x", None, " ", "a"]])
    assert ter.compute_hter(targets, post_edits) == pytest.approx([0.25, 1, np.nan, np.nan, 1], nan_ok=True)


def test_long_segment_needs_no_quadratic_memory():
    words = np.arange(200_000, dtype=np.uint64)
    changed, offsets = words.copy(), np.array([0, len(words)])
    changed[::1000] += np.uint64(len(words))
    assert ter.compute_edits(words, offsets, changed, offsets).total == [200]
