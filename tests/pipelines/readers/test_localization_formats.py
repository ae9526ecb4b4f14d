import pytest

from qe_core.base.languages import LanguagePair
from qe_pipelines.readers import ReadOptions, read_rows

XLIFF_1 = """<?xml version="1.0"?><xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="en" target-language="fr"><body><group>
<trans-unit id="a1"><source>Click <bpt id="1">&lt;b></bpt><mrk mtype="term">here</mrk></source>
<target>Cliquez <x id="1" equiv-text="&lt;b>"/>ici</target>
<alt-trans><target>Non</target></alt-trans></trans-unit>
<trans-unit id="Not yet translated"><source>Not yet translated</source></trans-unit></group>
<group translate="no"><trans-unit id="a3"><source>ACME</source></trans-unit></group></body></file></xliff>"""
XLIFF_2 = """<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="fr">
<file id="f"><unit id="a1"><originalData><data id="d">&lt;b></data></originalData>
<segment><source>Click</source><target order="3"><ph id="1" dataRef="d"/>ici</target></segment>
<ignorable><source><cp hex="20"/></source></ignorable>
<segment><source><pc id="1" dataRefStart="d">here</pc></source>
<target order="1">Cliquez</target></segment></unit>
<unit id="2"><segment><source>Not yet translated</source></segment></unit>
<unit id="a3" translate="no"><segment><source>ACME</source></segment></unit></file></xliff>"""
TMX = """<tmx version="1.4"><header srclang="en"/><body>
<tu tuid="a1"><tuv xml:lang="fr"><seg>Cliquez <ph>&lt;b></ph>ici</seg></tuv>
<tuv xml:lang="en"><seg>Click <ph>&lt;b></ph>here</seg></tuv></tu>
<tu><tuv xml:lang="en"><seg>Not yet translated</seg></tuv><tuv xml:lang="fr"><seg/></tuv></tu></body></tmx>"""
PO = r"""# A comment
msgid ""
msgstr "Language: fr\nX-Source-Language: en\n"

#, fuzzy
msgctxt "a1"
msgid "Click "
"<b>here"
msgstr "Cliquez <b>ici"

msgid "Not yet translated"
msgstr ""

#~ msgid "Obsolete"
#~ msgstr "Obsolète"
"""
EXPECTED = [
    ("a1", "Click <b>here", "Cliquez <b>ici", "en", "fr"),
    ("2", "Not yet translated", "", "en", "fr"),
]
FILES = {"a.xlf": XLIFF_1, "a.xliff": XLIFF_2, "a.tmx": TMX, "a.po": PO}


def get_cells(rows):
    return [
        tuple(row[name] for name in ("id", "source", "target", "source_lang", "target_lang")) for row in rows
    ]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_unit_is_a_row(read_file, name, encoding):
    assert get_cells(read_file(name, FILES[name].replace("\n", "\r\n").encode(encoding))) == EXPECTED


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("has_suffix", [True, False])
def test_two_files_are_not_read_as_line_aligned_text(tmp_path, name, has_suffix):
    files = [tmp_path / f"{number}{name if has_suffix else '.txt'}" for number in range(2)]
    for file in files:
        file.write_text(FILES[name])
    assert get_cells(read_rows(list(map(str, files))).to_pylist()) == EXPECTED * 2


def test_pair_selects_the_source_side_of_tmx(read_file):
    rows = read_file("a.tmx", TMX, ReadOptions(pair=LanguagePair("fr", "en")))
    assert get_cells(rows)[0] == ("a1", "Cliquez <b>ici", "Click <b>here", "fr", "en")


def test_each_plural_form_is_a_row(read_file):
    header = (
        'msgid ""\nmsgstr "Language: pl\\nPlural-Forms: nplurals=3; plural=n==1 ? 0 : n<5 ? 1 : 2;\\n"\n\n'
    )
    entry = 'msgid "post"\nmsgid_plural "posts"\nmsgstr[0] "wpis"\nmsgstr[1] "wpisy"\nmsgstr[2] "wpisów"\n'
    pairs = [(row["source"], row["target"]) for row in read_file("a.po", header + entry)]
    assert pairs == [("post", "wpis"), ("posts", "wpisy"), ("posts", "wpisów")]
