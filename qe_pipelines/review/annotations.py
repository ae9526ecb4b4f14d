"""The annotations in review sheets, joined with the samples that the sheets were exported from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import normalize

from qe_core.base.errors import QEError
from qe_pipelines.outputs.formatting import MAX_CELL_CHARS, escape_cell, unescape_cell
from qe_pipelines.readers import read_valid_rows
from qe_pipelines.readers.columns import MissingColumnError, find_column
from qe_pipelines.review.post_index import PostIndex
from qe_pipelines.review.sample_manifest import read_sibling_samples
from qe_pipelines.review.sampling import ReviewSample
from qe_pipelines.storage.locations import Location

_IS_GOOD = dict.fromkeys(("good", "ok", "pass"), True) | dict.fromkeys(("bad", "wrong", "fail"), False)
_SHEET_COLUMNS = ("item", "source", "target", "verdict", "post_edit")
_FORMULA_ERROR = re.compile(r"#¿?[A-Z]{3,8}[?!]|Err:\d+")  # #NAME? in any language


@dataclass(frozen=True)
class Annotation:
    post: dict
    is_good: bool
    post_edit: str | None


@dataclass(frozen=True)
class ReviewRound:
    sample: ReviewSample
    annotations: list[Annotation]
    disputed_posts: Sequence[dict] = ()  # those with conflicting verdicts, which are not in `annotations`

    def get_stratum(self, name: str) -> list[Annotation]:
        return [annotation for annotation in self.annotations if annotation.post["stratum"] == name]


def read_rounds(sheet_uris: Sequence[str]) -> list[ReviewRound]:
    """Return one round per sample, in the order of `sheet_uris`. Several sheets may annotate one sample."""
    samples: dict[str, ReviewSample] = {}
    annotations_by_item: dict[str, list[Annotation]] = {}
    for sheet in map(Location.from_uri, sheet_uris):
        rows = _read_sheet_rows(sheet)
        sibling_samples = {_get_sample_id(sample.posts[0]): sample for sample in read_sibling_samples(sheet)}
        index = PostIndex([post for sample in sibling_samples.values() for post in sample.posts])
        for row in (row for row in rows if row["verdict"] or row["post_edit"]):
            post = index.find_post(row, sheet)
            samples.setdefault(_get_sample_id(post), sibling_samples[_get_sample_id(post)])
            annotations_by_item.setdefault(post["item"], []).append(_parse_annotation(post, row, sheet))
    if not annotations_by_item:
        raise QEError("No post has an answer yet. Write good or bad under verdict, or fill in post_edit.")
    return [_merge_annotations(sample, annotations_by_item) for sample in samples.values()]


def _get_sample_id(post: dict) -> str:
    return post["item"].partition("-")[0]


def _read_sheet_rows(sheet: Location) -> list[dict[str, str]]:
    try:
        table = read_valid_rows([sheet.uri])
    except MissingColumnError:
        raise _make_header_error(sheet) from None
    columns = {name: find_column(name, table.column_names) for name in _SHEET_COLUMNS}
    if not columns["item"] or not (columns["verdict"] or columns["post_edit"]):
        raise _make_header_error(sheet)
    return [
        {name: normalize("NFC", str(row.get(column) or "")).strip() for name, column in columns.items()}
        for row in table.to_pylist()
    ]


def _make_header_error(sheet: Location) -> QEError:
    return QEError(
        f"{sheet} lacks one of the columns item, source, target and verdict. "
        "Give a sheet from qe review export, with its header as it was."
    )


def _parse_annotation(post: dict, row: dict[str, str], sheet: Location) -> Annotation:
    """Without a verdict, a post-edit that changes the translation implies "bad"."""
    verdict, post_edit = normalize("NFKC", row["verdict"]).lower(), row["post_edit"]
    verdict = verdict.rstrip(".!") or verdict
    if verdict and verdict not in _IS_GOOD:
        raise QEError(f"Item {post['item']} of {sheet} has the verdict {verdict[:20]!r}. Write good or bad.")
    if _FORMULA_ERROR.fullmatch(post_edit):
        raise QEError(
            f"The spreadsheet took the post-edit of item {post['item']} in {sheet} for a formula. "
            "Type it again with an apostrophe in front."
        )
    target = post["target"]
    if "?" in post_edit and row["target"].count("?") > target.count("?"):
        raise QEError(
            f"{sheet} was saved in an encoding that turned characters of item {post['item']} into ?, so its "
            "post-edit is unreliable. Save the sheet as .xlsx or CSV UTF-8, or clear that post-edit."
        )
    unedited_forms = [
        _split_words(text) for text in (target, escape_cell(target, ","), escape_cell(target, ";"))
    ]
    is_edited = bool(post_edit) and _split_words(post_edit) not in unedited_forms
    is_good = _IS_GOOD.get(verdict, not is_edited)
    # The sheet truncates a very long post, so its post-edit would look like a deletion.
    if is_edited and len(target) <= MAX_CELL_CHARS:
        return Annotation(post, is_good, unescape_cell(post_edit))
    return Annotation(post, is_good, target if is_good and not is_edited else None)


def _split_words(text: str) -> list[str]:
    return normalize("NFC", unescape_cell(text)).split()


def _merge_annotations(sample: ReviewSample, annotations_by_item: dict[str, list[Annotation]]) -> ReviewRound:
    groups = [
        annotations_by_item[post["item"]] for post in sample.posts if post["item"] in annotations_by_item
    ]
    agreed = [group for group in groups if len({annotation.is_good for annotation in group}) == 1]
    annotations = [max(group, key=lambda annotation: annotation.post_edit is not None) for group in agreed]
    disputed = [group[0].post for group in groups if len({annotation.is_good for annotation in group}) > 1]
    return ReviewRound(sample, annotations, disputed)
