"""Finds the post that a row of a returned sheet is about."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from unicodedata import normalize

from qe_core.base.errors import QEError
from qe_core.base.schema import SIDES
from qe_pipelines.outputs.formatting import escape_cell
from qe_pipelines.review.sample_manifest import MANIFEST_SUFFIX
from qe_pipelines.storage.locations import Location


class PostIndex:
    def __init__(self, posts: Sequence[dict]) -> None:
        self._posts = {post["item"]: post for post in posts}
        self._items_by_text: dict[tuple[str, str], set[str]] = defaultdict(set)
        for post in posts:
            for side in SIDES:
                text = normalize("NFC", escape_cell(post[side]))
                for saved_text in (text, text.encode("cp1252", "replace").decode("cp1252")):
                    self._items_by_text[side, _normalize_text(saved_text)].add(post["item"])

    def find_post(self, row: Mapping[str, str], sheet: Location) -> dict:
        """Return the post of the row's `item` or, if that is blank, the only one with the row's texts.

        A text that matches no post is ignored, because spreadsheets alter cells: 007 becomes 7.
        """
        texts = {side: _normalize_text(row[side]) for side in SIDES}
        matches = [self._items_by_text[key] for key in texts.items() if key[1] and key in self._items_by_text]
        item = row["item"].lower()
        if not item and matches and len(candidates := set.intersection(*matches)) == 1:
            (item,) = candidates
        if item not in self._posts:
            raise QEError(
                f"Item {item[:20]!r} of {sheet} is in no {MANIFEST_SUFFIX} file of its directory. "
                "Restore the item column, and put the sheet next to the key that was exported with it."
            )
        if any(item not in items for items in matches):
            raise QEError(
                f"Item {item} of {sheet} is beside the text of another item, as after sorting without the "
                "item column. If each verdict is beside its text, clear the cells under item and import it."
            )
        return self._posts[item]


def _normalize_text(text: str) -> str:
    return "".join(re.findall(r"\w+", text))
