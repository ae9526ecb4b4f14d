"""Our 17 baseline features beside what QuEst++ prints, from QuEst++'s own tokens and resources."""

import argparse
import re
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa

from qe_core.arrays import ragged
from qe_core.arrays.hashing import hash_spans
from qe_core.base.languages import LanguagePair
from qe_core.data.segments import Segments
from qe_core.features.papers import baseline
from qe_core.resources.lexical.lexicon import LexiconVocabulary, TranslationTable
from qe_core.resources.ngram import language_model, ngram_counts
from qe_core.text.characters import column_to_code_points, to_code_points
from qe_core.text.tokens import Tokens
from qe_core.training.builders import BuildInputs
from qe_core.training.builders.counts import build_ngram_counts
from qe_core.training.builders.language_models import build_language_model

# Where QuEst++ has a bug, or a choice that we do not share.
KNOWN_DIFFERENCES = {
    "1022": "QuEst++'s value depends on the file's other rows",
    "1074": "QuEst++ skips . and ? and counts a comma twice",
    "1075": "QuEst++ skips . and ? and counts a comma twice",
}


def read_lines(path):
    return path.read_bytes().decode().removesuffix("\n").split("\n")


def tokenize_on_whitespace(lines, caseless=False):
    """Tokens split at white space."""
    chars, rows = column_to_code_points(pa.array(lines))
    spans = [[word.span() for word in re.finditer(r"[^ \t]+", line)] for line in lines]
    offsets = ragged.lengths_to_offsets(np.array([len(line) for line in spans]))
    starts, ends = (
        np.array([span for line in spans for span in line]) + rows[ragged.get_parent_indices(offsets), None]
    ).T.copy()
    hashes = hash_spans(to_code_points("".join(lines).lower()) if caseless else chars, starts, ends)
    return Tokens(
        chars, chars, chars, starts, ends, np.zeros(len(starts), np.uint8), hashes, hashes, offsets, rows[:-1]
    )


def read_translation_table(directory):
    entries = sorted(line.split(" ") for line in read_lines(directory / "lex.e2s"))
    seen = Counter(word for line in read_lines(directory / "corpus.en") for word in line.split())
    sizes = Counter(word for word, _, _ in entries)
    vocabulary = LexiconVocabulary(
        tokenize_on_whitespace(list(sizes)).hashes, np.array([seen[word] for word in sizes]), 1, False
    )
    probabilities = np.array([float(probability) for _, _, probability in entries])
    offsets = ragged.lengths_to_offsets(np.array(list(sizes.values())))
    return TranslationTable(vocabulary, vocabulary, offsets, np.zeros(len(entries)), probabilities)


class QuestResources:
    pair = LanguagePair("en", "es")

    def __init__(self, directory, temporary_directory):
        self._directory, self._temporary_directory = directory, temporary_directory

    def __getitem__(self, spec):
        if spec.kind == "lexicon":
            return {"en": read_translation_table(self._directory)}
        (language,), output_directory = (
            spec.get_languages(self.pair),
            Path(tempfile.mkdtemp(dir=self._temporary_directory)),
        )
        inputs = BuildInputs(
            (language,),
            lambda: tokenize_on_whitespace(read_lines(self._directory / "corpus.en")),
            None,
            None,
            None,
        )
        if spec.kind == "ngram_counts":
            build_ngram_counts(inputs, output_directory)
            return ngram_counts.load(output_directory)
        file = str(self._directory / f"lm.{language}.arpa")
        build_language_model(inputs, output_directory, file=file, tokenised="forum-qe", lowercase=False)
        return language_model.load(output_directory)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    directory = parser.parse_args().data / "quest_reference"
    header, *values = (line.split() for line in read_lines(directory / "features.tsv"))
    texts = [read_lines(directory / name) for name in ("source.en", "target.es")]
    # QuEst++ looks source words up with their case, and counts target types without it, as we do.
    source, target = tokenize_on_whitespace(texts[0]), tokenize_on_whitespace(texts[1], caseless=True)
    with tempfile.TemporaryDirectory() as temporary_directory:
        resources = QuestResources(directory / "resources", temporary_directory)
        (group,) = baseline.make_feature_groups()
        actual = np.array(
            list(group.compute(Segments(None, np.arange(len(source) + 1), source, target), resources))
        )
        # QuEst++ leaves unknown words out of its log-probabilities.
        for row, spec, tokens in zip((3, 4), group.required_resources, (source, target), strict=False):
            scores = resources[spec].score_tokens(tokens)
            actual[row] -= tokens.sum(scores.log_probabilities * scores.is_unknown)

    # It splits at each single space, so it miscounts an empty line, a double space and a tab. It also
    # counts an emoji as two characters.
    is_comparable = [
        all(line.split(" ") == line.split() and max(line) <= "\uffff" for line in row)
        for row in zip(*texts, strict=True)
    ]
    agree = np.isclose(actual, np.array(values, float).T, atol=1e-4)[:, is_comparable]
    for number, name, matches in zip(header, group.features, agree, strict=True):
        print(f"{number} {name:40} {matches.sum():2} of {len(matches)}  {KNOWN_DIFFERENCES.get(number, '')}")
    if not all(
        matches.all() or number in KNOWN_DIFFERENCES for number, matches in zip(header, agree, strict=True)
    ):
        raise SystemExit("Some features differ for no known reason.")


if __name__ == "__main__":
    main()
