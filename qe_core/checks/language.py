"""Detection of a wrong language or script variant, of swapped columns, and of a wrong source language."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from qe_core.base.languages import UNKNOWN_LANGUAGE
from qe_core.base.schema import Finding
from qe_core.checks.shared import scripts
from qe_core.checks.shared.batch_utils import find_marked_rows, get_token_indices, mark_shared_tokens
from qe_core.checks.shared.foreign_text import find_foreign_passages
from qe_core.checks.shared.language_id import are_confusable, get_language_name
from qe_core.config.policy import PairPolicy
from qe_core.data.posts import Posts

CODES = ("wrong_language", "wrong_source_language")

_HAN_VARIANT_NAMES = {"Hans": "Simplified Chinese", "Hant": "Traditional Chinese"}
_MIN_VARIANT_CHARS = 2


def find_issues(posts: Posts, policy: PairPolicy) -> Iterator[Finding]:
    passages, is_swapped = find_foreign_passages(posts, "target"), detect_swapped_rows(posts)
    for row, (language, first, last, is_whole) in sorted(passages.items()):
        message = _format_message(
            "The translation" if is_whole else "This part", language, posts.target.language
        )
        if is_swapped[row]:
            target_name, source_name = map(get_language_name, posts.pair.reverse())
            message = f"The source is in {target_name} and the translation in {source_name}: "
            message += "the columns look swapped."
        yield Finding(
            row, "wrong_language", "target", *posts.target.tokens.get_span(row, first, last), message
        )
    yield from (finding for finding in _find_wrong_han_variants(posts) if finding.row not in passages)
    for row, (language, first, last, _) in sorted(find_foreign_passages(posts, "source").items()):
        if not is_swapped[row]:
            message = f"{_format_message('The source', language, posts.source.language)} Check source_lang."
            span = posts.source.tokens.get_span(row, first, last)
            yield Finding(row, "wrong_source_language", "source", *span, message)


def detect_swapped_rows(posts: Posts) -> np.ndarray:
    """Mark the rows whose source is in the target language and whose target is in the source language."""
    is_swapped, sources = np.zeros(len(posts), bool), find_foreign_passages(posts, "source")
    for row, target in find_foreign_passages(posts, "target").items():
        if target.is_whole and row in sources:
            is_swapped[row] = all(
                map(are_confusable, (target.language, sources[row].language), posts.pair, strict=True)
            )
    return is_swapped


def _format_message(subject: str, language: str, expected: str) -> str:
    if language == UNKNOWN_LANGUAGE:
        return f"{subject} is not in the script of {get_language_name(expected)} ({expected})."
    return f"{subject} looks like {get_language_name(language)}, not {get_language_name(expected)}."


def _find_wrong_han_variants(posts: Posts) -> Iterator[Finding]:
    """Report Simplified Chinese for a Traditional locale, or the reverse. Plain `zh` accepts both."""
    tokens, expected = posts.target.tokens, scripts.get_script_code(posts.target.language)
    if expected not in _HAN_VARIANT_NAMES or "_" not in posts.target.language:
        return
    (other,) = _HAN_VARIANT_NAMES.keys() - {expected}
    is_han = scripts.mark_script(tokens, scripts.HAN)
    if posts.source.language.startswith("ja"):  # names keep their Japanese characters
        is_han = is_han & ~mark_shared_tokens(tokens, posts.source.tokens)
    for row in find_marked_rows(tokens, is_han):
        indices = get_token_indices(tokens, row)
        counts = Counter(
            map(_get_han_variant, tokens.chars[tokens.starts[indices[is_han[indices]]]].tolist())
        )
        if counts[other] >= max(_MIN_VARIANT_CHARS, 2 * counts[expected]):
            span = tokens.get_span(row, indices[0], indices[-1])
            message = (
                f"The translation is in {_HAN_VARIANT_NAMES[other]}, not {_HAN_VARIANT_NAMES[expected]}."
            )
            yield Finding(row, "wrong_language", "target", *span, message)


@lru_cache(maxsize=16384)
def _get_han_variant(code_point: int) -> str | None:
    """Return the variant that alone has this character, or None if both or neither do."""
    is_simplified, is_traditional = (
        scripts.is_encodable(chr(code_point), name) for name in ("gb2312", "cp950")
    )
    return None if is_simplified == is_traditional else "Hans" if is_simplified else "Hant"
