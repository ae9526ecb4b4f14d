"""The review key: the manifest of a sample, with its unmodified posts and its stratum sizes.

Only annotations are read from the sheet, so it is harmless if a spreadsheet turns 007 into 7.
"""

import json

from qe_core.base.errors import QEError
from qe_pipelines.review.sampling import ReviewSample
from qe_pipelines.review.score_histogram import ScoreHistogram
from qe_pipelines.storage.locations import Location
from qe_pipelines.storage.versions import validate_format_version

FORMAT_VERSION = 1
MANIFEST_SUFFIX = ".review-key.json"


def get_manifest_location(sheet: Location) -> Location:
    return sheet.parent.child(sheet.name.rsplit(".", 1)[0] + MANIFEST_SUFFIX)


def serialize_sample(sample: ReviewSample) -> bytes:
    population = {"flagged": sample.score_histogram.flagged, "passed": sample.score_histogram.passed}
    stored = {"posts": sample.posts, "sizes": sample.stratum_sizes, "population": population}
    return json.dumps({"format": FORMAT_VERSION, **stored}, ensure_ascii=False).encode()


def read_sibling_samples(sheet: Location) -> list[ReviewSample]:
    """Read every manifest in the directory of `sheet`, since a sheet is often returned under another name."""
    names = (name for name in sheet.parent.list_entries() if not name.startswith("."))
    return [_read_sample(sheet.parent.child(name)) for name in names if name.endswith(MANIFEST_SUFFIX)]


def _read_sample(file: Location) -> ReviewSample:
    try:
        stored = json.loads(file.read_bytes())
        validate_format_version(stored, FORMAT_VERSION, file)
        histogram = ScoreHistogram(stored["population"]["flagged"], stored["population"]["passed"])
        return ReviewSample(stored["posts"], stored["sizes"], histogram)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise QEError(f"{file} is not a valid review key. Restore it or move it away.") from error
