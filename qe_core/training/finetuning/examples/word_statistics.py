"""Statistics of a parallel corpus, from which edits choose fluent substitutes and locate counterparts."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from random import Random

import numpy as np
from scipy import sparse

from qe_core.resources.neural.cross_encoder.embeddings import QuantizedEmbeddings
from qe_core.resources.neural.cross_encoder.tokenizer import SubwordTokenizer
from qe_core.training.finetuning.examples.example import UNSPACED_LANGUAGES, Word

type Translations = dict[str, dict[str, float]]  # stem -> translated stem -> Dice coefficient, highest first

_STOPWORD_COUNT = 70
_EMBEDDED_WORD_COUNT = 8000
_NEIGHBOR_COUNT = 16
_MIN_DICE, _MIN_LINK_DICE = 0.03, 0.1
_ENGLISH_SUFFIX = re.compile(r"(?<=...)(ing|ed|es|e|s|'s)$")


class WordStatistics:
    """The words of one language: their stems, contexts and nearest neighbors in the embedding space."""

    def __init__(
        self,
        language: str,
        sentences: list[list[Word]],
        tokenizer: SubwordTokenizer,
        embeddings: QuantizedEmbeddings,
    ) -> None:
        self.language, self.sentences = language, sentences
        self._tokenizer, self._embeddings = tokenizer, embeddings
        self.counts = Counter(word.text for sentence in sentences for word in sentence)
        self._stems = {text: self._compute_stem(text) for text in self.counts}
        stopword_count = min(_STOPWORD_COUNT, len(self.counts) // 20)
        stopwords = {text.lower() for text, _ in self.counts.most_common(stopword_count)}
        min_length = 1 if language == "zh" else 2 if language in ("ja", "ko") else 3
        self.content_words = {
            text
            for text in self.counts
            if len(text) >= min_length and text[0].isalpha() and text.lower() not in stopwords
            if not (language == "en" and re.search("['’]", text))
            if not (language == "ja" and re.fullmatch("[ぁ-ん]+", text))
        }
        self.forms: dict[str, list[str]] = defaultdict(list)
        for text, _ in self.counts.most_common():
            self.forms[self._stems[text]].append(text)
        self._words_by_context: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for sentence in sentences:
            for index, word in enumerate(sentence):
                if word.text in self.content_words:
                    for context in self._get_contexts(sentence, index):
                        self._words_by_context[context].append(word.text)

    def get_stem(self, text: str) -> str:
        return self._stems.get(text) or self._compute_stem(text)

    def sample_by_context(self, sentence: list[Word], index: int, rng: Random) -> str | None:
        """Return a word of another stem that the corpus has in the context of `sentence[index]`."""
        stem = self.get_stem(sentence[index].text)
        for context in self._get_contexts(sentence, index):
            candidates = self._words_by_context.get(context)
            if candidates and self.get_stem(candidate := rng.choice(candidates)) != stem:
                return candidate
        return None

    @cached_property
    def neighbors(self) -> dict[str, list[str]]:
        """For each frequent content word, the nearest words of other stems and the same capitalization."""
        words = [
            text for text, count in self.counts.most_common() if count > 1 and text in self.content_words
        ]
        if not (words := words[:_EMBEDDED_WORD_COUNT]):
            return {}
        vectors = np.stack([self._embed_word(word) for word in words])
        vectors -= vectors.mean(axis=0)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
        count = min(_NEIGHBOR_COUNT, len(words) - 1)
        nearest = np.argpartition(-vectors @ vectors.T, count, axis=1)[:, :count]
        return {
            word: [
                other
                for other in map(words.__getitem__, indices)
                if self._stems[other][:4] != self._stems[word][:4] and other[0].isupper() == word[0].isupper()
            ]
            for word, indices in zip(words, nearest.tolist(), strict=True)
        }

    @cached_property
    def base_verbs(self) -> set[str]:
        """English words that follow a modal or a negated auxiliary."""
        auxiliaries = {"don't", "didn't", "doesn't", "can't", "won't", "can", "will", "should", "must"}
        counts = Counter(
            sentence[index + 1].text
            for sentence in self.sentences
            for index, word in enumerate(sentence[:-1])
            if index and word.text in auxiliaries
        )
        excluded = {
            "be",
            "not",
            "you",
            "we",
            "they",
            "he",
            "she",
            "it",
            "the",
            "a",
            "that",
            "this",
            "also",
            "never",
            "always",
            "still",
            "just",
            "only",
        }
        excluded |= {"even", "now", "then", "soon", "all", "ever", "often", "no", "to", "in", "quite", "your"}
        return {
            text
            for text, count in counts.items()
            if count > max(1, self.counts[text] / 60) and text.isalpha() and text.islower()
            if text not in excluded and not text.endswith("ly")
        }

    def _embed_word(self, word: str) -> np.ndarray:
        return self._embeddings.get_vectors(self._tokenizer.encode(word).ids or [0]).mean(axis=0)

    def _compute_stem(self, text: str) -> str:
        if self.language == "en":
            return _ENGLISH_SUFFIX.sub("", text.lower())
        return text.lower()[: 2 if self.language == "ko" else 5]

    def _get_contexts(self, sentence: list[Word], index: int) -> list[tuple[str, ...]]:
        """Contexts from the most specific to the least. The word's ending stands for its inflection."""
        text = sentence[index].text
        previous = sentence[index - 1].text if index else ""
        following = sentence[index + 1].text if index + 1 < len(sentence) else ""
        ending = "" if self.language in UNSPACED_LANGUAGES else text[-1 if self.language == "ko" else -2 :]
        case = "upper" if text[0].isupper() else "lower"
        return [("both", case, previous, following), ("left", case, previous, ending), ("none", case, ending)]


@dataclass
class Side:
    """One side of a sentence pair. Edits change `words` in place."""

    words: list[Word]
    statistics: WordStatistics
    translations: Translations  # into the language of the opposite side

    @property
    def language(self) -> str:
        return self.statistics.language

    def get_translations(self, text: str) -> dict[str, float]:
        return self.translations.get(self.statistics.get_stem(text), {})

    def find_content_indices(self) -> list[int]:
        content_words = self.statistics.content_words
        return [
            index for index, word in enumerate(self.words) if word.text in content_words and not word.label
        ]


def find_counterpart(side: Side, index: int, opposite: Side) -> int | None:
    """Return the index of the word in `opposite` that translates `side.words[index]`, if one is likely."""
    translations = side.get_translations(side.words[index].text)
    scores = [translations.get(opposite.statistics.get_stem(word.text), 0.0) for word in opposite.words]
    best_score = max(scores, default=0.0)
    return scores.index(best_score) if best_score >= _MIN_LINK_DICE else None


def compute_translations(first: WordStatistics, second: WordStatistics) -> tuple[Translations, Translations]:
    """Return the stem translations in both directions, from the co-occurrence of stems in sentence pairs."""
    (first_stems, first_matrix), (second_stems, second_matrix) = map(_count_stems, (first, second))
    joint = (first_matrix.T @ second_matrix).tocoo()
    dice = 2 * joint.data / (first_matrix.sum(axis=0)[joint.row] + second_matrix.sum(axis=0)[joint.col])
    kept = np.flatnonzero((dice >= _MIN_DICE) & (joint.data > 1))
    kept = kept[np.argsort(-dice[kept], kind="stable")]
    forward: Translations = defaultdict(dict)
    backward: Translations = defaultdict(dict)
    for row, column, score in zip(
        *(array[kept].tolist() for array in (joint.row, joint.col, dice)), strict=True
    ):
        forward[first_stems[row]][second_stems[column]] = score
        backward[second_stems[column]][first_stems[row]] = score
    return dict(forward), dict(backward)


def _count_stems(statistics: WordStatistics) -> tuple[list[str], sparse.csr_array]:
    """Return the stems, and a binary matrix of shape (sentences, stems)."""
    columns = {stem: index for index, stem in enumerate(statistics.forms)}
    rows = [
        sorted({columns[statistics.get_stem(word.text)] for word in sentence if word.text[0].isalnum()})
        for sentence in statistics.sentences
    ]
    indices = [column for row in rows for column in row]
    pointers = np.cumsum([0, *map(len, rows)])
    matrix = sparse.csr_array((np.ones(len(indices), np.int32), indices, pointers), (len(rows), len(columns)))
    return list(columns), matrix
