"""Key names in <kbd>. A translation may use the name that local keyboards have, but no other word or key."""

import re

from qe_core.checks.protected_spans.extraction import ProtectedSpan

# Each entry lists the names of one key. Other text in <kbd>, such as a button's label, is not compared.
_KEY_NAMES = (
    "ctrl|control|ctl|strg|steuerung|contrôle|⌃|컨트롤|コントロール",
    "shift|umschalt|umschalttaste|maj|majuscule|mayús|mayúsculas|maiusc|skift|üst karakter|⇧|シフト|시프트",
    "alt|option|opt|wahl|wahltaste|opción|opção|opzione|⌥",
    "cmd|command|befehl|befehlstaste|commande|comando|kommando|⌘",
    "enter|return|eingabe|eingabetaste|entrée|retour|intro|entrar|retorno|invio|retur|ввод|⏎|↵|回车|回车键|エンター|엔터",
    "esc|escape|échap|echap",
    "tab|tabulator|tabulation|tabulador|tabb|sekme|⇥|タブ|탭",
    "del|delete|entf|entfernen|suppr|supr|canc",
    "backspace|rücktaste|retour arrière|retroceso|backsteg|⌫|退格|退格键|バックスペース|백스페이스",
    "home|pos1|pos 1|début|origine|inicio|início|inizio|↖|ホーム|홈",
    "end|ende|fin|fim|fine|↘|エンド",
    "space|spacebar|leertaste|espace|espacio|barra espaciadora|espaço|spazio|spatie|spatiebalk|mellanslag"
    "|spacja|mezerník|пробел|пробіл|boşluk|spasi|phím cách|مسافة|स्पेस|空格|空格键|スペース|스페이스",
    "ins|insert|einfg|inser",
    "pgup|page up|pageup|bild auf|bild↑|page préc|re pág|repág|pag su",
    "pgdn|page down|pagedown|bild ab|bild↓|page suiv|av pág|avpág|pag giù",
)
_KEYS = {name: names.partition("|")[0] for names in _KEY_NAMES for name in names.split("|")}
# English names that are also common button labels, and so may be translated freely.
_BUTTON_LABELS = {
    "delete",
    "insert",
    "return",
    "option",
    "command",
    "control",
    "entrar",
    "entfernen",
    "retour",
}
_CHARACTER_KEY = re.compile(r"[a-z0-9]|f\d\d?")
_MAX_REPORTED = 20


def compare_keys(
    expected: list[ProtectedSpan], actual: list[ProtectedSpan]
) -> tuple[list[ProtectedSpan], list[ProtectedSpan]]:
    """Return the source's keys that the target lost, and the keys that replaced them."""
    source_keys, target_keys = _split_keys(expected), _split_keys(actual)
    if not target_keys:
        return [], []  # the markup check reports the lost tags
    lost = [
        span
        for key, span in source_keys.items()
        if key not in target_keys
        and (key in _KEYS or _CHARACTER_KEY.fullmatch(key))
        and span.value.lower() not in _BUTTON_LABELS
    ][:_MAX_REPORTED]
    return lost, [span for key, span in target_keys.items() if key not in source_keys][: len(lost)]


def _split_keys(spans: list[ProtectedSpan]) -> dict[str, ProtectedSpan]:
    names = (
        (name.strip().lower().rstrip("."), span)
        for span in spans
        if span.kind == "key"
        for name in re.split("[-+]", span.value)
    )
    return {_KEYS.get(name, name): span for name, span in names}
