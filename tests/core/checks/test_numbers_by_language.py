"""Numbers, units and calendar names in the fully supported languages."""
# ruff: noqa: E501  (one case on each line)

import pytest

from tests.support.checks import get_flagged_text

SOURCE = "We paid 70 dollars for twelve days on Friday in October."
# The translation, and its words for dollars, twelve, Friday and October, each with a wrong replacement.
TRANSLATIONS = {
    "fr": ("Nous avons payé 70 {} pour {} jours {} en {}.", "dollars euros douze treize vendredi lundi octobre mars"),
    "de": ("Wir zahlten 70 {} für {} Tage am {} im {}.", "Dollar Euro zwölf elf Freitag Montag Oktober März"),
    "es": ("Pagamos 70 {} por {} días el {} en {}.", "dólares euros doce trece viernes lunes octubre marzo"),
    "pt": ("Pagamos 70 {} por {} dias no {} em {}.", "dólares reais doze treze sexta-feira sábado outubro março"),
    "it": ("Abbiamo pagato 70 {} per {} giorni {} a {}.", "dollari euro dodici tredici venerdì lunedì ottobre marzo"),
    "nl": ("We betaalden 70 {} voor {} dagen op {} in {}.", "dollar euro twaalf elf vrijdag maandag oktober maart"),
    "pl": ("Zapłaciliśmy 70 {} za {} dni w {} w {}.", "dolarów złotych dwanaście trzynaście piątek środę październiku marcu"),
    "ru": ("Мы заплатили 70 {} за {} дней в {} в {}.", "долларов рублей двенадцать тринадцать пятницу среду октябре марте"),
    "uk": ("Ми заплатили 70 {} за {} днів у {} в {}.", "доларів гривень дванадцять тринадцять п'ятницю середу жовтні березні"),
    "cs": ("Zaplatili jsme 70 {} za {} dní v {} v {}.", "dolarů korun dvanáct třináct pátek pondělí říjnu březnu"),
    "tr": ("70 {} karşılığı {} gün için {} günü {} ayında ödedik.", "dolar lira on_iki on_üç cuma salı Ekim Mart"),
    "sv": ("Vi betalade 70 {} för {} dagar på {} i {}.", "dollar kronor tolv elva fredagen måndagen oktober mars"),
    "ar": ("دفعنا 70 {} مقابل {} يومًا يوم {} في {}.", "دولارًا يورو اثني_عشر خمسة_عشر الجمعة الثلاثاء أكتوبر مارس"),
    "hi": ("हमने 70 {} {} दिनों के लिए {} को {} में दिए।", "डॉलर रुपये बारह तेरह शुक्रवार सोमवार अक्टूबर मार्च"),
    "id": ("Kami membayar 70 {} untuk {} hari pada {} bulan {}.", "dolar rupiah dua_belas tiga_belas Jumat Senin Oktober Maret"),
    "vi": ("Chúng tôi trả 70 {} cho {} ngày vào {} trong {}.", "đô_la đồng mười_hai mười_ba thứ_Sáu thứ_Tư tháng_10 tháng_3"),
    "ja": ("70{}を{}日分、{}に{}中に払いました。", "ドル 円 十二 十三 金曜日 月曜日 10月 3月"),
    "zh": ("我们付了70{}，共{}天，在{}，是{}。", "美元 欧元 十二 十三 周五 周三 十月 三月"),
    "ko": ("70{}를 {} 날에 대해 {}에 {}에 냈습니다.", "달러 유로 열두 열세 금요일 월요일 10월 3월"),
}  # fmt: skip


@pytest.mark.parametrize("language", TRANSLATIONS)
@pytest.mark.parametrize("changed", [None, "currency", "number word", "weekday", "month"])
def test_each_language_reads_currencies_number_words_and_calendar_names(language, changed):
    template, words = TRANSLATIONS[language]
    words = [word.replace("_", " ") for word in words.split()]
    kinds = ("currency", "number word", "weekday", "month")
    chosen = {kind: words[2 * index + (kind == changed)] for index, kind in enumerate(kinds)}
    flagged = get_flagged_text("number_mismatch", SOURCE, template.format(*chosen.values()), f"en-{language}")
    if changed is None:
        assert flagged == []
    else:
        assert flagged and all(text in chosen[changed] or chosen[changed] in text for text in flagged)


@pytest.mark.parametrize(
    ("pair", "source", "right", "wrong"),
    [
        ("en-ja", "It has 47,000 posts", "投稿は4万7000件です", "投稿は47万件です"),
        ("en-ja", "About 238 million views", "約2億3800万回の再生", "約2億3800回の再生"),
        ("en-zh", "It sold 60 million copies", "卖出了6千万份", "卖出了6百万份"),
        ("en-zh_TW", "It has 90,000 users", "有9萬名使用者", "有90萬名使用者"),
        ("en-ko", "It has 26,000 members", "회원이 2만 6천 명입니다", "회원이 26만 명입니다"),
        ("zh-en", "下载了380万次", "Downloaded 3.8 million times", "Downloaded 380 million times"),
        ("en-hi", "It has 30 million users", "इसके 3 करोड़ उपयोगकर्ता हैं", "इसके 3 लाख उपयोगकर्ता हैं"),
        ("en-pl", "It has 7 million files", "Ma 7 mln plików", "Ma 7 tysięcy plików"),
        ("en-vi", "It costs 6 billion", "Nó có giá 6 tỷ", "Nó có giá 6 triệu"),
        ("en-ja", "Between 3 and 4 million", "300万から400万の間", "30万から400万の間"),
        ("en-ar", "It weighs 3.25 grams", "يزن ٣٫٢٥ غرام", "يزن ٣٢٫٥ غرام"),
        ("en-ar", "It has 9,140 replies", "فيه ٩٬١٤٠ ردًا", "فيه ٩٫١٤٠ ردًا"),
        ("en-ja", "It was made in 2021", "令和3年に作られました", "令和5年に作られました"),
        ("en-th", "It was made in 2021", "ผลิตในปี 2564", "ผลิตในปี 2565"),
        ("en-ja", "About 70% agree", "約7割が賛成です", "約6割が賛成です"),
        ("en-zh", "Everything is 15% off", "全场85折", "全场75折"),
        ("en-de", "It costs £.75 each", "Es kostet je 0,75 £", "Es kostet je 7,50 £"),
        ("en-de", "We meet at 4:30", "Wir treffen uns um halb fünf", "Wir treffen uns um halb vier"),
        ("en-nl", "We meet at 6:30 pm", "We zien elkaar om half zeven", "We zien elkaar om half negen"),
        ("en-zh", "We meet at 4:30 pm", "我们下午四点半见", "我们下午六点半见"),
        ("en-ja", "It starts at 8:45 pm", "午後8時45分に始まります", "午前8時45分に始まります"),
        ("en-ko", "It starts at 9 am", "오전 9시에 시작합니다", "오후 9시에 시작합니다"),
        ("en-ru", "It starts at 7 pm", "Начало в 7 часов вечера", "Начало в 7 часов утра"),
        ("en-it", "It starts at 6 am", "Inizia alle 6 di mattina", "Inizia alle 6 di sera"),
        ("de-en", "Es läuft um 04:20", "It runs at 4:20 am", "It runs at 04:20 pm"),
        ("en-fr", "It closes at midnight", "Cela ferme à 0 h", "Cela ferme à 22 h"),
        ("en-es", "It closes at 12 am", "Cierra a medianoche", "Cierra a las 2 de la tarde"),
        ("en-fr", "Allow 2 weeks for it", "Comptez quinze jours", "Comptez vingt jours"),
        ("en-es", "It lasts 36 months", "Dura tres años", "Dura cuatro años"),
        ("en-de", "It takes 30 minutes", "Es dauert eine halbe Stunde", "Es dauert 30 Stunden"),
        ("en-es", "It ships in Q3", "Sale en el T3", "Sale en el T4"),
        ("en-uk", "The limit is 8 GB", "Обмеження становить 8 ГБ", "Обмеження становить 8 МБ"),
        ("en-ko", "You get 6 GB", "6GB를 받습니다", "6TB를 받습니다"),
        ("en-es", "Open 9-5 daily", "Abierto de 9 a 17", "Abierto de 9 a 19"),
        ("en-ru", "It broke on 3/15/24", "Сломалось 15.03.2024", "Сломалось 15.03.2021"),
        ("en-de", "Made on 4/4/09", "Gebaut am 4. April 2009", "Gebaut am 4. April 2007"),
        ("en-zh", "It is 40% off", "现在打六折", "现在打三折"),
        ("en-de", "Wait 3.5 hours", "Warte dreieinhalb Stunden", "Warte fünfeinhalb Stunden"),
        ("en-it", "It has 365 pages", "Ha trecentosessantacinque pagine", "Ha trecentoventi pagine"),
        ("en-fr", "It runs at noon", "Il tourne à midi", "Il tourne à minuit"),
        ("en-pt", "It ships on Monday", "Sai na segunda", "Sai na terça"),
        ("en-vi", "It is 30 km away", "Cách 30 km", "Cách 30 m"),
        ("en-id", "It costs 25,000 rupiah", "Harganya Rp25.000", "Harganya USD25.000"),
        ("en-de", "It is 40 miles away", "Es ist 64 km entfernt", "Es ist 40 km entfernt"),
        ("zh-en", "售价85元", "It costs 85 yuan", "It costs $85"),
        ("en-fr", "It has 24,000 files", "Il a 24 000 fichiers", "Il a 24 300 fichiers"),
        ("en-de", "We won 3-0", "Wir gewannen 3-0", "Wir gewannen 3-3"),
        ("en-de", "Press F5, then F5", "Drücke F5, dann F5", "Drücke F5, dann F6"),
        ("en-ko", "It takes four hours", "4시간 걸립니다", "1시간 걸립니다"),
        ("en-fr", "|a|b|\n|-|-|\n|Tea|$3|\n|Jam|$8|", "|a|b|\n|-|-|\n|Thé|3 $|\n|Miel|8 $|", "|a|b|\n|-|-|\n|Thé|8 $|\n|Miel|3 $|"),
    ],
)  # fmt: skip
def test_only_the_wrong_quantity_is_flagged(pair, source, right, wrong):
    assert get_flagged_text("number_mismatch", source, right, pair) == []
    assert get_flagged_text("number_mismatch", source, wrong, pair)


@pytest.mark.parametrize(
    ("language", "midnight"),
    [("pt", "meia-noite"), ("nl", "middernacht"), ("tr", "gece yarısı"), ("id", "tengah malam"), ("ja", "真夜中"), ("ko", "자정"), ("hi", "आधी रात")],
)  # fmt: skip
def test_midnight_is_12_am(language, midnight):
    assert get_flagged_text("number_mismatch", "12 am", midnight, f"en-{language}") == []


@pytest.mark.parametrize(
    ("pair", "source", "target"),
    [
        ("en-de", "You may march on in June", "Du darfst im Juni weitermarschieren"),
        ("en-de", "Come at 3 pm on Monday", "Komm um 3 am Montag"),
        ("en-th", "haha that is great", "5555 เยี่ยมมาก"),
        ("en-fi", "I have 3 phones", "Minulla on kolmisen puhelinta"),
        ("en-zh", "See https://a.org/x for 30,000 more", "见https://a.org/x还有3万个"),
        ("en-fr", "I sold 4 cups and 9 jars", "J'ai vendu 9 pots et 4 tasses"),
    ],
)
def test_uncertain_differences_are_not_flagged(pair, source, target):
    assert get_flagged_text("number_mismatch", source, target, pair) == []
