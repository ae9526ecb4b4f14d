import pytest

from qe_core.base.errors import QEError
from qe_core.base.languages import LanguagePair
from qe_pipelines.readers import read_parallel, read_text

EN_FR = LanguagePair("en", "fr")
PAIRS = {"source": ['"Stop," she said', "Click here"], "target": ["« Stop », dit-elle", "Cliquez ici"]}
TMX = """<?xml version="1.0" encoding="UTF-16"?><tmx version="1.4"><body>
<tu><tuv xml:lang="FR-fr"><seg>« Stop », dit-elle</seg></tuv>
<tuv xml:lang="en-US"><seg>"Stop," she said</seg></tuv></tu>
<tu><tuv xml:lang="en"><seg>Only German</seg></tuv><tuv xml:lang="de"><seg>Nur Deutsch</seg></tuv></tu>
<tu><tuv lang="en"><seg>Click <bpt i="1">&lt;b></bpt><hi>here</hi></seg></tuv>
<tuv lang="fr"><seg>Cliquez<ph>{1}</ph> ici</seg></tuv></tu></body></tmx>"""


@pytest.mark.parametrize(
    "files",
    [
        {"a.tmx": TMX.encode("utf-16")},
        {"a.tsv": '"Stop," she said\t« Stop », dit-elle\n\nNone\t\nClick here\tCliquez ici\t\n'.encode()},
        {f"a.{code}": "\n".join(PAIRS[side]).encode() for code, side in (("fr", "target"), ("en", "source"))},
        {
            "a.csv": 'source;target;target_lang\n"""Stop,"" she said";« Stop », dit-elle;fr_CA\n'
            "Hello;Hallo;de\nClick here;Cliquez ici;\n".encode()
        },
        {"a.tsv": '"""Stop,"" she said"\t« Stop », dit-elle\nClick here\t"Cliquez ici"\n'.encode()},
        {"a.tsv": 'FR\tEN\n« Stop », dit-elle\t"Stop," she said\nCliquez ici\tClick here\n'.encode()},
    ],
    ids=["tmx", "no header", "aligned, target first", "several pairs", "quoted", "named by language"],
)
def test_read_parallel_accepts_each_format(tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert read_parallel([str(tmp_path / name) for name in files], EN_FR).to_pydict() == PAIRS


@pytest.mark.parametrize(
    ("name", "content", "pair", "cause"),
    [
        (
            "a.tmx",
            TMX.encode("utf-16"),
            LanguagePair("en", "es"),
            "no en-es segments. Its languages are: de, en",
        ),
        ("a.tmx", b"<tmx><body>", EN_FR, "not valid TMX"),
        ("a.tsv", b"a\tb\nc\td\te\n", EN_FR, "Line 2 .* has 3 columns"),
        ("a.tsv", b"tea\tth\xc3\xa9\ncoffee\tcaf\xe9\n", EN_FR, "not UTF-8"),
        ("a.csv", b"source,target\ntea,th\xc3\xa9\ncoffee,caf\xe9\n", EN_FR, "not UTF-8"),
        ("a.csv", b"English,French\na,b\n", EN_FR, "no columns called source and target, or en and fr"),
    ],
    ids=["pair", "xml", "columns", "tsv encoding", "csv encoding", "names"],
)
def test_invalid_corpus_raises_error(tmp_path, name, content, pair, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(QEError, match=cause):
        read_parallel([str(tmp_path / name)], pair)


def test_two_files_of_one_language_are_not_paired(tmp_path):
    files = [tmp_path / name for name in ("a.en", "b.en", "a.fr", "b.fr")]
    for file in files:
        file.write_text("one line\n")
    with pytest.raises(QEError, match="named for the same language"):
        read_parallel(list(map(str, files)), EN_FR)


def test_read_text_splits_at_line_feeds_only(tmp_path):
    (tmp_path / "a.txt").write_bytes("\ufeffone\r\ntwo\u2028too\n".encode())
    assert read_text([str(tmp_path / "a.txt")]).to_pylist() == ["one", "two\u2028too"]
