"""An n-gram language model, queried through KenLM: an estimated ARPA file, or a user's own file."""

import json
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Final, NamedTuple

import kenlm
import numpy as np
import pyarrow as pa

from qe_core.arrays import ragged
from qe_core.base.errors import QEError, require_extra
from qe_core.base.languages import get_base_language
from qe_core.base.memoization import cached_on
from qe_core.text.characters import FILLER
from qe_core.text.tokens import Tokens

BUILTIN_TOKENIZATION: Final = "forum-qe"


ARPA_FILE, EXTERNAL_FILE, TOKENIZATION_FILE = "model.arpa.zst", "model.kenlm", "reading.json"


def load(directory: Path) -> LanguageModel:
    stored = json.loads((directory / TOKENIZATION_FILE).read_text())
    preprocessor = Preprocessor(
        stored["tokenised"], stored["language"], stored["lowercase"], stored["backward"]
    )
    if (directory / EXTERNAL_FILE).exists():
        return LanguageModel(open_kenlm_model(directory / EXTERNAL_FILE, str(directory)), preprocessor)
    # KenLM requires an uncompressed file. An anonymous one is deleted however the process exits.
    with pa.input_stream(directory / ARPA_FILE) as compressed, tempfile.TemporaryFile() as file:
        shutil.copyfileobj(compressed, file, 1 << 20)
        file.seek(0)
        return LanguageModel(open_kenlm_model(f"/dev/fd/{file.fileno()}", str(directory)), preprocessor)


class Preprocessor(NamedTuple):
    """Prepares text in the same way as a language model's training text."""

    tokenization: str
    language: str
    lowercase: bool
    backward: bool

    @cached_on("tokens")
    def format_lines(self, tokens: Tokens) -> list[str]:
        if self.tokenization == BUILTIN_TOKENIZATION:
            return tokens.join_tokens(self.backward, not self.lowercase)
        split = _load_moses_tokenizer(self.language) if self.tokenization == "moses" else str.split
        lines = []
        for text in tokens.get_group_texts():
            # KenLM stops at a NUL, and takes a literal <s> or </s> for a sentence boundary.
            text = text.replace(FILLER, "").replace("\0", " ")
            words = split(text.lower() if self.lowercase else text)
            words = ["<unk>" if word in ("<s>", "</s>") else word for word in words]
            lines.append(" ".join(reversed(words) if self.backward else words))
        return lines


class TokenScores(NamedTuple):
    # One entry for each token, left to right even for a backward model.
    log_probabilities: np.ndarray  # log10
    orders: np.ndarray  # length of the longest n-gram that the model has for the token
    is_unknown: np.ndarray
    # One entry for each group: log10 probability of </s>.
    end_log_probabilities: np.ndarray


class LanguageModel:
    def __init__(self, model: kenlm.Model, preprocessor: Preprocessor) -> None:
        self._model, self._preprocessor = model, preprocessor

    def compute_log_probabilities(self, tokens: Tokens) -> np.ndarray:
        """Log10 probability of each group as a sentence, unknown words included."""
        return np.fromiter(
            map(self._model.score, self._preprocessor.format_lines(tokens)), np.float64, len(tokens)
        )

    @cached_on("tokens")
    def score_tokens(self, tokens: Tokens) -> TokenScores:
        lines = self._preprocessor.format_lines(tokens)
        is_builtin = self._preprocessor.tokenization == BUILTIN_TOKENIZATION
        lengths = (
            tokens.lengths if is_builtin else np.array([line.count(" ") + bool(line) for line in lines], int)
        )
        offsets = ragged.lengths_to_offsets(lengths + 1)
        triples = chain.from_iterable(chain.from_iterable(map(self._model.full_scores, lines)))
        scores = np.fromiter(triples, np.float64, 3 * offsets[-1]).reshape(-1, 3)
        groups = tokens.group_indices
        positions = np.arange(len(groups)) - tokens.offsets[groups]
        if self._preprocessor.backward:
            positions = tokens.lengths[groups] - 1 - positions
        if not is_builtin:
            # The tokenizations differ: each token takes the word at its relative position.
            positions = positions * lengths[groups] // tokens.lengths[groups]
        entries = offsets[groups] + positions
        probabilities, orders, unknown = (column[entries] for column in scores.T)
        return TokenScores(probabilities, orders, unknown > 0, scores[offsets[1:] - 1, 0])


def open_kenlm_model(path: Path | str, name: str) -> kenlm.Model:
    config = kenlm.Config()
    config.show_progress = False
    config.arpa_complain = kenlm.ARPALoadComplain.NONE
    try:
        return kenlm.Model(str(path), config)
    except OSError as error:
        raise QEError(
            f"KenLM cannot load {name}. Give an ARPA or binary file of order 2 to 6. KenLM reports: {error}"
        ) from error


@cache
def _load_moses_tokenizer(language: str) -> Callable[[str], list[str]]:
    require_extra("moses", "sacremoses")
    from sacremoses import MosesTokenizer

    return MosesTokenizer(get_base_language(language)).tokenize
