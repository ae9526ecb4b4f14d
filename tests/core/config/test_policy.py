import pickle

import numpy as np
import pytest

from qe_core.base.errors import QEError
from qe_core.base.languages import LanguagePair
from qe_core.base.schema import Finding
from qe_core.config.glossary import Term
from qe_core.config.policy import DEFAULT_SEVERITIES, PairPolicy, load_policy
from qe_core.scoring.verdicts import assign_verdicts


@pytest.fixture
def write_file(tmp_path):
    def write_file(text, name="policy.toml"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write_file


def test_regional_overrides_take_precedence(write_file):
    policy = load_policy(
        write_file(
            'review_below = 0.4\n[severity]\nomission = "fail"\n'
            "[pairs.en-pt_BR]\nfail_below = 0.2\n"
            '[pairs.en-pt]\nreview_below = 0.6\nfail_below = 0.1\nseverity.addition = "off"\n'
        )
    )
    brazil, french = policy.resolve(LanguagePair("en", "pt_BR")), policy.resolve(LanguagePair("en", "fr"))
    assert (brazil.review_below, brazil.fail_below, brazil.severities["omission"]) == (0.6, 0.2, "fail")
    assert (french.review_below, french.fail_below) == (0.4, 0.05)
    assert french.is_enabled("addition") and not brazil.is_enabled("addition")
    assert pickle.loads(pickle.dumps(policy)).resolve(LanguagePair("en", "pt_BR")) == brazil


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("reveiw_below = 0.4", "Did you mean 'review_below'"),
        ('[severity]\nomision = "fail"', "Did you mean 'omission'"),
        ('[severity]\nomission = "fial"', "Did you mean 'fail'"),
        ("[severity]\nreview_below = 0.4", "Move it above"),
        ("[pairs.en-fr]\nfail_bellow = 0.1", r"\[pairs.en-fr\].*Did you mean 'fail_below'"),
        ("[pairs.french]\nfail_below = 0.1", "not a language pair"),
        ("[pairs.en-fr]\n[pairs.EN-FR]", "two sections"),
        ("review_below = 50", "review_below = 50.*<= 1"),
        ("review_below = true", "review_below = True.*Expected `float`"),
        ("[pairs.en-fr]\nfail_below = 0.7", "above review_below .* for en-fr"),
        ("review_below = 0,4", "not valid TOML"),
        ('glossary = "none.csv"', "Cannot read the glossary"),
    ],
)
def test_invalid_policy_raises_error(write_file, text, message):
    with pytest.raises(QEError, match=message):
        load_policy(write_file(text))


def test_low_review_threshold_lowers_default_fail_threshold(write_file):
    assert load_policy(write_file("review_below = 0.02")).resolve(LanguagePair("en", "fr")).fail_below == 0.02


def test_signature_depends_on_settings_not_on_formatting(write_file):
    default = load_policy(None).signature
    assert default == "default:41129f4fa3ab"  # that of release 0.2.0, which drift baselines hold
    assert load_policy(write_file("\ufeff# as it was\r\nreview_below = 0.50\r\n")).signature == default
    assert load_policy(write_file("review_below = 0.51")).signature != default
    assert load_policy(None, write_file("keep\nApple", "terms.csv")).signature != default


@pytest.mark.parametrize(
    "text",
    [
        "en,fr,keep\nvault,coffre|coffre-fort,\n,,Night Owl\n",
        '\ufeff\r\nEN;fr;Keep;\r\n;;;\r\n vault ;"coffre | coffre-fort";Night  Owl;\r\n',
        "en,Remarks,fr,keep\nvault,ask Sam,coffre|coffre-fort,Night Owl\n",
        "sep=;\r\nen;fr;keep\r\nvault;coffre|coffre-fort;Night Owl\r\n",
        'FAQ;;\nTerms for 5" phones\n;;\nen;fr;keep\nvault;coffre|coffre-fort;Night Owl\n',
        "Glossary, spring\nExported,2025-03-01\nen,fr,keep\nvault,coffre|coffre-fort,Night Owl\n",
        "Glossary\nen,fr,fil,keep\nvault,coffre|coffre-fort,,Night Owl\n",
        "en\tfr\tkeep\nvault\tcoffre\nvault\tcoffre-fort\tNight Owl\n",
    ],
)
def test_glossary_is_independent_of_csv_dialect(write_file, text):
    write_file(text, "terms.csv")
    policy, name = load_policy(write_file('glossary = "terms.csv"')), Term("Night Owl", ("Night Owl",), True)
    assert policy.resolve(LanguagePair("en", "fr_CA")).terms == (
        name,
        Term("vault", ("coffre", "coffre-fort"), False),
    )
    assert policy.resolve(LanguagePair("en", "de")).terms == (name,)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("source,target\na,b", "column 'source'"),
        ("Glossary\nSource,Target\nyes,oui\nno,non\nAI,IA", "column 'Source'"),
        ("en\nvault", "one language only"),
        ("en,fr,FR\na,b,c", "two columns"),
        ("en,fr\na,b,c", "without a name"),
        ('en,fr\n"a,b', "quotation marks"),
    ],
)
def test_invalid_glossary_raises_error(write_file, text, message):
    with pytest.raises(QEError, match=message):
        load_policy(None, write_file(text, "terms.csv"))


@pytest.mark.parametrize(
    ("codes", "score", "verdict"),
    [
        ([], 0.9, "pass"),
        (["noisy_source"], 0.9, "pass"),
        (["number_mismatch"], 0.9, "review"),
        (["link_mismatch", "number_mismatch"], 0.9, "fail"),
        (["omission"], 0.3, "review"),
        (["omission"], 0.01, "fail"),
        (["addition"], 0.01, "pass"),
        (["unsupported_pair"], np.nan, "unscored"),
        (["number_mismatch", "unsupported_pair"], np.nan, "review"),
    ],
)
def test_verdicts(codes, score, verdict):
    policy = PairPolicy(severities=DEFAULT_SEVERITIES | {"addition": "off"})
    columns = assign_verdicts(
        [Finding(1, code, "target", 0, 1, "why") for code in codes], np.array([1.0, score]), policy
    )
    assert columns["qe_verdict"].to_pylist() == ["pass", verdict]


def test_findings_are_grouped_by_row_with_unique_flags():
    findings = [
        Finding(row, "omission", "source", index, index + 1, "why") for index, row in enumerate((2, 0, 2))
    ]
    columns = assign_verdicts(findings, np.full(3, 0.3), PairPolicy())
    assert columns["qe_flags"].to_pylist() == [["omission"], [], ["omission"]]
    assert [[entry["start"] for entry in row] for row in columns["qe_findings"].to_pylist()] == [
        [1],
        [],
        [0, 2],
    ]


def test_new_code_enters_signature_only_with_non_default_severity(write_file):
    assert load_policy(None).signature == "default:41129f4fa3ab"  # as in 0.2.0
    signatures = {
        load_policy(write_file(f'severity.profanity_added = "{severity}"')).signature
        for severity in ("fail", "off")
    }
    assert len({signature.partition(":")[2] for signature in signatures} - {"41129f4fa3ab"}) == 2
