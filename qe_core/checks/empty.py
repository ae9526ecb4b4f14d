"""Detection of translations that are empty or contain only punctuation."""

from collections.abc import Iterator

import numpy as np

from qe_core.base.schema import Finding
from qe_core.checks.shared.batch_utils import count_words, get_original_text
from qe_core.config.policy import PairPolicy
from qe_core.data.posts import Posts
from qe_core.text import scanner

CODES = ("empty_target",)


def find_issues(posts: Posts, policy: PairPolicy) -> Iterator[Finding]:
    source, target = posts.source.tokens, posts.target.tokens
    is_blank = (target.lengths == 0) & (source.lengths > 0)
    is_only_punctuation = (target.count(target.kinds != scanner.PUNCTUATION) == 0) & (count_words(source) > 0)
    for row in np.flatnonzero(is_blank | is_only_punctuation).tolist():
        text = get_original_text(posts.target, row)
        message = "The translation has no words." if text.strip() else "The translation is empty."
        yield Finding(row, "empty_target", "target", 0, len(text), message)
