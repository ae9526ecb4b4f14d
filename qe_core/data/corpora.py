"""The text that resources are built from."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from qe_core.base.languages import LanguagePair
from qe_core.base.schema import SIDES


@dataclass(frozen=True)
class Corpus:
    parallel: Mapping[LanguagePair, pa.Table] = field(default_factory=dict)  # with `source` and `target`
    monolingual: Mapping[str, pa.Array] = field(default_factory=dict)

    def get_bitext(self, pair: LanguagePair) -> pa.Table:
        """Return the rows of `pair` and of its reverse, oriented as `pair`, if both sides have text."""
        parts = [pa.table([pa.array([], pa.large_string())] * 2, SIDES)]
        for stored_pair, names in ((pair, SIDES), (pair.reverse(), SIDES[::-1])):
            if stored_pair in self.parallel:
                parts.append(
                    pa.table(
                        [self.parallel[stored_pair][name].cast(pa.large_string()) for name in names], SIDES
                    )
                )
        table = pa.concat_tables(parts)
        return table.filter(pc.and_(_has_text(table["source"]), _has_text(table["target"])))

    def get_lines(self, language: str) -> pa.Array:
        """Return every distinct line in `language`."""
        columns = [
            table[SIDES[pair.index(language)]] for pair, table in self.parallel.items() if language in pair
        ]
        if language in self.monolingual:
            columns.append(pa.chunked_array(self.monolingual[language]))
        chunks = [chunk for column in columns for chunk in column.cast(pa.large_string()).chunks]
        lines = pc.unique(pa.chunked_array(chunks, pa.large_string()))
        return lines.filter(_has_text(lines))

    def has_text_for(self, languages: tuple[str, ...]) -> bool:
        if len(languages) == 2:
            return any(set(pair) == set(languages) and len(table) for pair, table in self.parallel.items())
        (language,) = languages
        tables = (table for pair, table in self.parallel.items() if language in pair)
        return any(map(len, (*tables, self.monolingual.get(language, ()))))

    def exclude_lines(self, lines: pa.Array) -> Corpus:
        """Return the corpus without the rows that have one of `lines` on either side."""

        def is_excluded(column: pa.ChunkedArray) -> pa.ChunkedArray:
            return pc.is_in(column.cast(pa.large_string()), lines)

        return Corpus(
            {
                pair: table.filter(
                    pc.invert(pc.or_(is_excluded(table["source"]), is_excluded(table["target"])))
                )
                for pair, table in self.parallel.items()
            },
            {
                language: text.filter(pc.invert(is_excluded(text)))
                for language, text in self.monolingual.items()
            },
        )


def compute_table_fingerprint(table: pa.Table) -> str:
    """Return a hash of the table's values that does not depend on their chunking."""
    digest = hashlib.sha256()
    for column in table.columns:
        if pa.types.is_large_string(column.type) and not column.null_count and len(column):
            digest.update(pc.binary_length(column).to_numpy())
            single_list = pa.LargeListArray.from_arrays([0, len(column)], column.combine_chunks())
            digest.update(pc.binary_join(single_list, pa.scalar("", pa.large_string()))[0].as_buffer())
        else:
            digest.update(repr(column.to_pylist()).encode())
    return digest.hexdigest()[:16]


def _has_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.match_substring_regex(column, r"\S").fill_null(False)
