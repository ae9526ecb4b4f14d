"""Triggers: the words that a word makes likelier, in its own sentence or in that sentence's translation.

A pair's strength is its mutual information, P(x, y) log2(P(x, y) / (P(x) P(y))), where P is the share of
sentences that hold the words. Built for one language the triggers are intra-lingual; for a pair they lead
from source to target. They load as a lexicon's table, whose links then add up mutual information.
"""

from pathlib import Path

from qe_core.arrays import ragged
from qe_core.base.serialization import load_arrays
from qe_core.resources.lexical.lexicon import LexiconVocabulary, TranslationTable


def load(directory: Path) -> TranslationTable:
    arrays = load_arrays(directory / "triggers.npz")
    source, target = (
        LexiconVocabulary(arrays[side], arrays[f"{side}_counts"], character_count=0, stemmed=False)
        for side in ("given", "produced")
    )
    offsets = ragged.lengths_to_offsets(arrays["lengths"])
    return TranslationTable(source, target, offsets, arrays["triggered"], arrays["strengths"])
