"""Wrong languages, scripts and script variants, and wrongly stated source languages."""

import pyarrow as pa
import pytest

from qe_core.base.languages import SUPPORTED_LANGUAGES
from tests.support.checks import get_findings

# One post in every supported language.
POSTS = {
    "en": "My keyboard stopped responding after the last restart.",
    "fr": "Mon clavier a cessé de répondre après le dernier redémarrage.",
    "de": "Meine Tastatur hat nach dem letzten Neustart aufgehört zu reagieren.",
    "es": "Mi teclado dejó de responder después del último reinicio.",
    "pt": "Meu teclado parou de responder depois da última reinicialização.",
    "it": "La mia tastiera ha smesso di rispondere dopo l'ultimo riavvio.",
    "nl": "Mijn toetsenbord is na de laatste herstart gestopt met reageren.",
    "pl": "Moja klawiatura przestała reagować po ostatnim restarcie.",
    "ru": "Моя клавиатура перестала отвечать после последней перезагрузки.",
    "uk": "Моя клавіатура перестала відповідати після останнього перезавантаження.",
    "cs": "Moje klávesnice přestala po posledním restartu reagovat.",
    "tr": "Klavyem son yeniden başlatmadan sonra yanıt vermeyi bıraktı.",
    "sv": "Mitt tangentbord slutade svara efter den senaste omstarten.",
    "ar": "توقفت لوحة المفاتيح عن الاستجابة بعد آخر إعادة تشغيل.",
    "hi": "पिछले रीस्टार्ट के बाद मेरे कीबोर्ड ने काम करना बंद कर दिया।",
    "id": "Papan ketik saya berhenti merespons setelah mulai ulang terakhir.",
    "vi": "Bàn phím của tôi ngừng phản hồi sau lần khởi động lại gần nhất.",
    "ja": "前回の再起動のあと、キーボードの反応が止まりました。",
    "zh": "上次重启后，我的键盘就停止响应了。",
    "ko": "마지막으로 재시작한 후 키보드가 응답을 멈췄습니다.",
}


def get_codes(source, target, pair):
    return [finding.code for finding in get_findings(source, target, pair)]


@pytest.mark.parametrize("language", SUPPORTED_LANGUAGES[1:])
def test_only_the_stated_target_language_passes(language):
    assert get_codes(POSTS["en"], POSTS[language], f"en-{language}") == []
    assert get_codes(POSTS[language], POSTS["en"], f"{language}-en") == []
    for other in set(POSTS) - {"en", language}:
        assert "wrong_language" in get_codes(POSTS["en"], POSTS[other], f"en-{language}"), other


@pytest.mark.parametrize(
    ("source", "target", "pair", "expected_message"),
    [
        ("Agreed", "Согласен", "en-fr", "not"),
        ("Thanks, Olga Petrova", "Спасибо, Olga Petrova", "en-de", "not"),
        ("Good", "好", "en-es", "not"),
        ("Thanks", "Merci", "en-ru", "Russian"),
        ("It runs fine.", "Läuft einwandfrei.", "en-ko", "not Korean"),
        ("Thank you", "谢谢你", "en-ja", "looks like Chinese, not Japanese"),
        ("Is it broken?", "壊れていますか？", "en-zh", "looks like Japanese, not Chinese"),
        ("The update is slow.", "这个更新很慢。", "en-zh_HK", "Simplified Chinese, not Traditional"),
        ("The update is slow.", "這個更新很慢。", "en-zh_HANS", "Traditional Chinese, not Simplified"),
        ("Everything works now.", "Сада све ради.", "en-sr_LATN", "sr_LATN"),
        ("Everything works now.", "Sada sve radi.", "en-sr_CYRL", "sr_CYRL"),
    ],
)
def test_short_text_in_wrong_script_is_wrong_language(source, target, pair, expected_message):
    (finding,) = get_findings(source, target, pair)
    assert finding.code == "wrong_language" and expected_message in finding.message


@pytest.mark.parametrize(
    ("source", "target", "pair"),
    [
        ("The seat costs 25 euros a day.", "Место стоит 25 евро в день.", "en-ru"),
        ("WLAN", "Wi-Fi", "de-ru"),
        ("ユーチューブ", "YouTube", "ja-zh"),
        ("Ten ohms", "10 Ω", "en-fr"),
        ("Settings", "設定", "en-ja"),
        ("The update is slow.", "這個更新很慢。", "en-zh"),
        ("The update is slow.", "這個更新很慢。", "en-zh_TW"),
        ("Everything works now.", "Сада све ради.", "en-sr"),
        ("Everything works now.", "Sada sve radi.", "en-sr"),
        ("I hope that it works for you this time.", "Jeg håper at det fungerer for deg nå.", "en-nb_NO"),
        ("Thank you very much for your help.", "Maraming salamat sa iyong tulong.", "en-fil"),
        ("Hahaha, yes yes", "Jajaja, sí sí", "en-es"),
    ],
)
def test_correct_language_is_not_flagged(source, target, pair):
    assert get_codes(source, target, pair) == []


def test_foreign_word_in_correct_text_is_garbled_text():
    assert get_codes("Open the settings and restart it.", "Откройте 设置 и перезапустите его.", "en-ru") == [
        "garbled_text"
    ]


@pytest.mark.parametrize("language", ["de", "ru", "ja"])
def test_wrong_source_language_is_noted_and_not_scored_by_heads_of_the_stated_pair(starter, language):
    row = {"source": POSTS[language], "target": POSTS["fr"], "source_lang": "en", "target_lang": "fr"}
    (scored,) = starter.score(pa.Table.from_pylist([row])).to_pylist()
    assert (scored["qe_verdict"], scored["qe_score"]) == ("unscored", None)
    assert scored["qe_flags"] == ["wrong_source_language"]


@pytest.mark.parametrize("stated", [None, "", "auto", "und", "nan"])
def test_missing_languages_are_identified_among_all_languages(starter, stated):
    rows = [
        {"source": POSTS[code], "target": POSTS["en"], "source_lang": stated}
        for code in SUPPORTED_LANGUAGES[1:]
    ]
    rows += [{"source": "Thanks", "target": "Merci", "source_lang": stated}]
    scored = starter.score(pa.Table.from_pylist(rows))
    assert scored["qe_pair"].to_pylist() == [*(f"{code}-en" for code in SUPPORTED_LANGUAGES[1:]), "en-fr"]
    assert {flag for flags in scored["qe_flags"].to_pylist() for flag in flags} == {"unsupported_pair"}


@pytest.mark.parametrize("language", ["en", "ja"])
def test_copy_without_languages_is_untranslated(starter, language):
    scored = starter.score(pa.table({"source": [POSTS[language]], "target": [POSTS[language]]}))
    assert "untranslated" in scored["qe_flags"][0].as_py()
