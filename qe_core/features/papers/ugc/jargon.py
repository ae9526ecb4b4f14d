"""Acronyms of chat and of computing, in English, French, German and Spanish, and emoticons."""

from functools import cache

import numpy as np

from qe_core.arrays.hashing import HashIndex
from qe_core.text import scanner
from qe_core.text.character_counts import count_uppercase
from qe_core.text.tokens import Tokens, hash_words

FEATURES = ("web_acronyms", "it_acronyms", "emoticons")

# One written in capitals here is also an ordinary word somewhere, and counts only in capitals.
_WEB_ACRONYMS = (
    "afaict afaik afk aka asap atm bbl brb btw dm eta faq ffs ftw fwiw fyi gg hth idc idk iirc ikr imho "
    "imo irl jk lmao lmk lol ngl np nvm omg OP pls plz rofl rtfm smh tbh thx TIA tldr ttyl ty wtf wth "
    "ymmv amha bcp bjr bsr cad càd dsl jsp mdr mp pk ptdr qqch qqn slt stp svp tkt hdl ka kp lg mfg omfg "
    "vg vlt vllt dnd ntp pq tb tmb tqm xd xfa xq"
)
_IT_ACRONYMS = (
    "api av bios bsod cd cli cpu css csv db dhcp dll dns DOS dsn dvd exe ftp gb ghz GO gpu GUI hdd hdmi "
    "html http https id IDE imap ip iso isp IT json kb LAN mb mbps MO NAS NAT ntfs OS pc pdf php pop3 "
    "RAID RAM ROM sata sdk smtp sql ssd ssh ssid ssl tcp tls udp uefi ui url usb vm vpn WAN wifi wlan wpa "
    "wpa2 xml fai sgbd edv"
)


def compute_features(tokens: Tokens) -> dict[str, np.ndarray]:
    in_capitals = count_uppercase(tokens) == tokens.char_lengths
    counts = {"emoticons": tokens.count(tokens.kinds == scanner.EMOJI)}
    for name, acronyms in (("web_acronyms", _WEB_ACRONYMS), ("it_acronyms", _IT_ACRONYMS)):
        index, in_any_case = _index_acronyms(acronyms)
        ids = index.find(tokens.hashes)
        counts[name] = tokens.count((ids >= 0) & (in_any_case[ids] | in_capitals))
    return counts


@cache
def _index_acronyms(acronyms: str) -> tuple[HashIndex, np.ndarray]:
    words = acronyms.split()
    return HashIndex(hash_words(words)), np.array([word.islower() for word in words])
