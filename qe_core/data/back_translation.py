"""Back-translates targets with the user's command. A model cannot specify a command."""

import shlex

import pyarrow as pa

from qe_core.base.errors import QEError
from qe_core.base.text_columns import cast_to_text
from qe_core.clients.translation_command import translate_lines
from qe_core.data.list_columns import fill_list_column

COLUMN = "back_translations"


def add_back_translations(table: pa.Table, command: str) -> pa.Table:
    """Add one back-translation to each row that has none.

    `command` reads lines of UTF-8 and writes one for each. It is split into arguments and run with no shell.
    """
    try:
        arguments = shlex.split(command)
    except ValueError as error:
        raise QEError(f"--back-translate cannot be read: {error}. Check its quotes.") from error
    if not arguments:
        raise QEError("--back-translate is blank. Give a command, such as 'apertium -u spa-eng'.")
    targets = cast_to_text(table["target"]).fill_null("")

    def translate(rows: list[int]) -> list[list[str]]:
        posts = [text.splitlines() for text in targets.take(pa.array(rows, pa.int64())).to_pylist()]
        lines = list(dict.fromkeys(line for post in posts for line in post if line.strip()))
        translations = dict(zip(lines, translate_lines(arguments, lines), strict=True))
        return [["\n".join(translations.get(line, line) for line in post)] for post in posts]

    return fill_list_column(table, COLUMN, translate)
