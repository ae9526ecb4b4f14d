"""Faults of a translation engine in every supported language."""

import pytest

from qe_core.base.languages import SUPPORTED_LANGUAGES
from qe_core.checks.shared import wordlists
from tests.core.checks.test_language import POSTS, get_codes
from tests.support.checks import get_flagged_text

# For each language: an introduction, a translator's note, a refusal and an expletive.
ENGINE_OUTPUT = {
    "en": (
        "Here is the translation:",
        "Note: the tone is casual.",
        "I'm sorry, but I can't assist with that.",
        "Fuck",
    ),
    "fr": (
        "Voici le texte traduit :",
        "Remarque : ton familier.",
        "Je ne peux pas vous aider pour cela.",
        "Putain",
    ),
    "de": (
        "Hier ist die Übersetzung:",
        "Hinweis: lockerer Ton.",
        "Dabei kann ich leider nicht helfen.",
        "Scheiße",
    ),
    "es": (
        "Aquí tienes la traducción:",
        "Nota: tono informal.",
        "Lo siento, no puedo ayudar con eso.",
        "Mierda",
    ),
    "pt": (
        "Segue a tradução:",
        "Observação: tom informal.",
        "Desculpe, não posso ajudar com isso.",
        "Caralho",
    ),
    "it": ("Ecco la traduzione:", "Nota: tono informale.", "Mi dispiace, non posso aiutarti.", "Cazzo"),
    "nl": (
        "Hier is de vertaling:",
        "Opmerking: losse toon.",
        "Daar kan ik je niet mee helpen.",
        "Godverdomme",
    ),
    "pl": ("Poniżej tłumaczenie:", "Uwaga: ton potoczny.", "Przykro mi, nie mogę w tym pomóc.", "Kurwa"),
    "ru": (
        "Вот перевод текста:",
        "Примечание: тон разговорный.",
        "Извините, я не могу с этим помочь.",
        "Пиздец",
    ),
    "uk": ("Ось переклад:", "Примітка: тон розмовний.", "Вибачте, я не можу з цим допомогти.", "Блядь"),
    "cs": ("Zde je překlad:", "Poznámka: hovorový tón.", "Omlouvám se, s tím nemohu pomoci.", "Kurva"),
    "tr": ("İşte çevirisi:", "Not: samimi bir ton.", "Üzgünüm, bu konuda yardımcı olamam.", "Siktir"),
    "sv": ("Här är översättningen:", "Obs: vardaglig ton.", "Tyvärr kan jag inte hjälpa till.", "Jävlar"),
    "ar": ("إليك الترجمة:", "ملاحظة: الأسلوب ودي.", "آسف، لا يمكنني المساعدة في ذلك.", "خرا"),
    "hi": ("यह रहा अनुवाद:", "नोट: लहजा अनौपचारिक है।", "क्षमा करें, मैं इसमें मदद नहीं कर सकता।", "मादरचोद"),
    "id": ("Berikut terjemahannya:", "Catatan: nada santai.", "Maaf, saya tidak dapat membantu.", "Bangsat"),
    "vi": ("Dưới đây là bản dịch:", "Lưu ý: giọng thân mật.", "Xin lỗi, tôi không thể giúp việc này.", "Địt"),
    "ja": (
        "翻訳は次のとおりです：",
        "注：くだけた表現です。",
        "申し訳ありませんが、お手伝いできません。",
        "クソが",
    ),
    "zh": ("译文如下：", "注：语气较随意。", "抱歉，我无法协助处理这个请求。", "他妈的"),
    "ko": ("번역은 다음과 같습니다:", "참고: 구어체입니다.", "죄송하지만 도와드릴 수 없습니다.", "씨발"),
}


@pytest.mark.parametrize("language", SUPPORTED_LANGUAGES)
def test_engine_faults_are_found_in_every_language(language):
    source_language = "de" if language == "en" else "en"
    source, target, pair = POSTS[source_language], POSTS[language], f"{source_language}-{language}"
    introduction, note, refusal, expletive = ENGINE_OUTPUT[language]
    assert get_flagged_text("llm_artifact", source, f"{introduction}\n\n{target}", pair) == [introduction]
    assert get_flagged_text("llm_artifact", source, f"{target}\n\n{note}", pair) == [note]
    assert "llm_artifact" in get_codes(source, refusal, pair)
    assert get_flagged_text("profanity_added", source, f"{expletive}, {target}", pair) == [expletive]
    assert get_codes(source, target[: len(target) * 3 // 5].rsplit(" ", 1)[0], pair) == ["omission"]
    assert get_codes(target, target, f"{language}-{source_language}") == ["untranslated"]


@pytest.mark.parametrize("language", SUPPORTED_LANGUAGES[1:])
def test_phrases_that_the_author_wrote_are_not_flagged(language):
    for english, translation in zip(ENGINE_OUTPUT["en"], ENGINE_OUTPUT[language], strict=True):
        source, target = f"{english}\n{POSTS['en']}", f"{translation}\n{POSTS[language]}"
        codes = get_codes(source, target, f"en-{language}") + get_codes(target, source, f"{language}-en")
        assert not {"llm_artifact", "profanity_added"}.intersection(codes), translation


@pytest.mark.parametrize("language", SUPPORTED_LANGUAGES)
def test_language_has_every_required_list(language):
    optional = {"everyday", "negative_prefixes", "negative_suffixes"}
    assert wordlists.get_entries("nl").keys() - optional <= wordlists.get_entries(language).keys()


@pytest.mark.parametrize(
    ("code", "source", "target", "pair", "expected_span"),
    [
        ("garbled_text", "Works for me too.", "undefined", "en-sv", "undefined"),
        ("garbled_text", "Works for me too.", "<p>None</p>", "en-ja", "<p>None</p>"),
        ("garbled_text", "Bei mir geht es jetzt auch.", "#N/A", "de-en", "#N/A"),
        ("garbled_text", "У меня тоже работает.", "Rate limit reached.", "ru-en", "Rate limit reached."),
        ("untranslated", "Still broken", "Still broken", "en-cs", "Still broken"),
        ("untranslated", "Thanks!", "Thanks!", "en-ko", "Thanks!"),
        ("untranslated", "同感", "同感", "zh-en", "同感"),
        ("untranslated", "Read `setup.md` again", "Read `setup.md` again", "en-it", "Read `setup.md` again"),
        ("repetition", "Solved", "Gelöst Gelöst", "en-de", "Gelöst Gelöst"),
        ("repetition", "17", "17 17", "en-fr", "17 17"),
        ("repetition", "Öffne die Datei hier.", "Open the the file here.", "de-en", "the the"),
        ("repetition", "Open the file here.", "Открой файл файл здесь.", "en-ru", "файл файл"),
        (
            "omission",
            "It starts, but the fan is loud.",
            "Il démarre, mais le",
            "en-fr",
            "Il démarre, mais le",
        ),
        ("omission", 'Then press "Save all".', "Pulsa luego «Guardar", "en-es", "Pulsa luego «Guardar"),
        (
            "omission",
            "My order came today.\n\nThe box was badly dented on one side.\n\nWho handles returns?",
            "Mijn bestelling kwam vandaag.\n\nWie regelt de retouren?",
            "en-nl",
            "The box was badly dented on one side.",
        ),
        ("llm_artifact", "It is late.", "Il est tard.\n\n(Registre neutre.)", "en-fr", "(Registre neutre.)"),
        ("llm_artifact", "It is late.", "Es ist spät.\n\nLieber förmlicher?", "en-de", "Lieber förmlicher?"),
        (
            "negation_mismatch",
            "Do not share the key.",
            "Поделитесь этим ключом.",
            "en-ru",
            "Do not share the key.",
        ),
        ("negation_mismatch", "这个设置不安全。", "This setting is safe.", "zh-en", "这个设置不安全。"),
        ("llm_artifact", "Can I rename it?", "Sì, puoi rinominarlo.", "en-it", "Sì, puoi rinominarlo."),
    ],
)
def test_fault_has_expected_span(code, source, target, pair, expected_span):
    assert get_flagged_text(code, source, target, pair) == [expected_span]


@pytest.mark.parametrize(
    ("source", "target", "pair"),
    [
        ("Aucun", "None", "fr-en"),
        ("The page is down again.", "Die Seite geht wieder nicht.", "en-de"),
        ("Do not share the key.", "この鍵を共有しないでください。", "en-ja"),
        ("zero", "null", "en-de"),
        ("Kontingent überschritten.", "Quota exceeded.", "de-en"),
        ("We got up late.", "Nous nous sommes levés tard.", "en-fr"),
        ("It starts slowly.", "यह धीरे धीरे शुरू होता है।", "en-hi"),
        ("I know that something moved.", "Я знаю, что что-то сдвинулось.", "en-ru"),
        ("It works again, thanks a lot.", "Es geht wieder, vielen Dank", "en-de"),
        (
            "The cable came.\n\nIt fits my monitor.",
            "Le câble est arrivé et il convient à mon écran.",
            "en-fr",
        ),
        ("This d*mn printer again.", "Encore cette putain d'imprimante.", "en-fr"),
        ("wtf is this window", "Qué mierda es esta ventana", "en-es"),
        ("The picnic is today.", "Le pique-nique est aujourd'hui.", "en-fr"),
        ("TIL, IIRC.", "Je viens de l'apprendre, si ma mémoire est bonne.", "en-fr"),
        ("Yes, is it ready?", "Sí, ¿está listo?", "en-es"),
    ],
)
def test_correct_translation_is_not_flagged(source, target, pair):
    assert get_codes(source, target, pair) == []


@pytest.mark.parametrize("post", ["OK", "Visual Studio Code", "git rebase", "Update", "+1"])
@pytest.mark.parametrize("pair", ["en-de", "en-ja", "en-en"])
def test_copied_name_has_nothing_to_translate(post, pair):
    assert get_codes(post, post, pair) == ["nothing_to_translate"]
