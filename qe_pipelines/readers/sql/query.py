"""An SQL query and the values of its named parameters."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from importlib.resources import files
from pathlib import Path

from qe_core.base.decoding import decode_text
from qe_core.base.errors import QEError
from qe_pipelines.readers.source import ReadOptions

BUILT_IN_QUERY = "discourse"
PARAMETER_TYPES = {"night": "date", "night_start": "timestamp", "night_end": "timestamp", "forum_url": "text"}
_TOKEN = re.compile(
    r"""(?P<comment> --[^\n]* | /\*.*?\*/ )
      | \b[Ee]'(?:[^'\\]|\\.)*' | '[^']*' | "[^"]*" | (?P<tag>\$\w*\$).*?(?P=tag) | ::
      | (?<![\w\]]):(?P<parameter>[A-Za-z_]\w*)""",
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class Query:
    text: str  # one statement, without comments or a semicolon
    parameter_names: list[str]  # in order of occurrence, with repeats

    @classmethod
    def load(cls, name: str | None) -> Query:
        """Read the file `name`, or the built-in query."""
        if not name:
            raise QEError(f"A database input needs --query FILE, or --query {BUILT_IN_QUERY}.")
        file = files(__package__) / "discourse.sql" if name == BUILT_IN_QUERY else Path(name).expanduser()
        try:
            text = decode_text(file.read_bytes(), name)
        except OSError as error:
            raise QEError(f"Cannot read the query file {name!r}: {error.strerror}. Check --query.") from None
        text = (
            _TOKEN.sub(lambda match: " " if match["comment"] else match[0], text).strip().rstrip("; \t\r\n")
        )
        if not text or ";" in _TOKEN.sub("", text):
            raise QEError(f"The query file {name} must hold exactly one SELECT statement.")
        names = [match["parameter"] for match in _TOKEN.finditer(text) if match["parameter"]]
        if unknown := [parameter for parameter in names if parameter not in PARAMETER_TYPES]:
            choices = ", ".join(f":{parameter}" for parameter in PARAMETER_TYPES)
            raise QEError(
                f"The query file {name} has the unknown parameter :{unknown[0]}. Choose from: {choices}."
            )
        return cls(text, names)

    @property
    def selects_night(self) -> bool:
        return any(name.startswith("night") for name in self.parameter_names)

    def render(self, make_placeholder: Callable[[str], str]) -> str:
        """Replace each parameter with the driver's placeholder. No value ever becomes part of the SQL."""
        return _TOKEN.sub(
            lambda match: make_placeholder(match["parameter"]) if match["parameter"] else match[0], self.text
        )


def get_parameter_values(options: ReadOptions, default_forum_url: str = "") -> dict[str, str]:
    """Return each parameter as text. A night is a local day, like `yesterday`, with its bounds in UTC."""
    forum_url = (options.forum_url or default_forum_url).rstrip("/")
    if options.forum_url and not re.fullmatch(r"https?://[^\s@?#]+", forum_url):
        raise QEError("--forum-url must be the forum's address, like https://forum.example.com.")
    night = options.partition_date or date.today() - timedelta(1)
    start, end = (datetime.combine(day, time()).astimezone(UTC) for day in (night, night + timedelta(1)))
    return {
        "night": night.isoformat(),
        "night_start": f"{start:%Y-%m-%d %H:%M:%S}",
        "night_end": f"{end:%Y-%m-%d %H:%M:%S}",
        "forum_url": forum_url,
    }
