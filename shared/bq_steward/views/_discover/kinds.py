"""The kinds of personal data, and the signs by which each is told from its look-alikes. Pure.

Every expression that BigQuery gets is RE2, which cannot look around: a shape consumes its borders.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from bq_steward.views.likely_pii import words_of

NOUNS = {
    "email": "email addresses",
    "phone": "phone numbers",
    "card": "card numbers",
    "iban": "IBANs",
    "ip": "IP addresses",
    "ssn": "Social Security numbers",
    "my_number": "My Numbers",
}

#: Applied in order to the normalized text. They undo the escapes of URLs and of JSON.
DECODINGS = (
    (r"(?i)%(?:25)+([0-9a-f]{2})", r"%\1"),
    (r"(?i)(?:%ef%bc%9|\\uff1)([0-9])", r"\1"),
    (r"(?i)%40|\\u0040|%ef%bc%a0|\\uff20|&#0*64;", "@"),
    (r"(?i)%2b|\\u002b|%ef%bc%8b|\\uff0b", "+"),
    (r"(?i)%2d|%ef%bc%8d|\\uff0d|\\u30fc|\\u2212|[‐‑‒–—―−ー]", "-"),
    (r"(?i)%2e", "."),
    (r"(?i)%3a", ":"),
    (r"%28", "("),
    (r"%29", ")"),
    (r"(?i)%[0-9a-f]{2}|\\u[0-9a-f]{4}|\\[nrt]", " "),
)

_QUAD = r"\d{1,5}(?:\.\d{1,5}){3}"
#: Taken out of the lower-case text first: UUIDs, versions, and what only has an address's form.
NOISE = "|".join(
    (
        r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        rf"(?:(?:^|[ (\x22])[a-z][\w-]*/|(?:version|\bver|\bbuild|\brelease|\brv)\W{{1,4}}){_QUAD}",
        r"://[\w.~+-]+(?::[^\s/@]*)?@",
        r"[0-9a-f]{20,}@",  # the id of a message
        r"\b(?:git|no-?reply|do-?not-?reply|mailer-daemon)@",
    )
)

_IBAN_LENGTHS = {
    15: "no",
    16: "be",
    18: "dk fi fk fo gl nl sd",
    19: "mk si",
    20: "at ba ee kz lt lu mn xk",
    21: "ch hr li lv",
    22: "bg bh cr de gb ge ie me rs va",
    23: "ae gi il iq om so tl",
    24: "ad cz es md pk ro sa se sk tn vg",
    25: "ly pt st",
    26: "is tr",
    27: "bi dj fr gr it mc mr sm",
    28: "al az by cy do gt hn hu lb ni pl sv",
    29: "br eg ps qa ua",
    30: "jo kw mu ye",
    31: "mt sc",
    32: "lc",
    33: "ru",
}
_IBAN = "|".join(
    rf"(?:{countries.replace(' ', '|')})\d\d(?:[ -]?[a-z0-9]){{{length - 4}}}"
    for length, countries in _IBAN_LENGTHS.items()
)
_CARD = r"(?:4\d|5[0-8]|2[2-7]|35|6[0-5])\d{14}|3[47]\d{13}|3[0689]\d{12}"
_GROUPS = r"\d{4}(?:[ -]\d{4,6}){2,}"
_US_PHONE = r"1?(?:[2-9][0-8]\d[2-9]\d\d|555\d{3})\d{4}"
_JAPANESE_PHONE = r"0[1-9]\d{8}|0[5-9]0\d{8}"
_PHONE = rf"{_US_PHONE}|{_JAPANESE_PHONE}"
_SSN = (
    r"(?:00[1-9]|0[1-9]\d|[1-578]\d\d|6[0-57-9]\d|66[0-57-9])(?:0[1-9]|[1-9]\d)"
    r"(?:[1-9]\d{3}|\d[1-9]\d\d|\d\d[1-9]\d|\d{3}[1-9])"
)
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_HIGH_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[4-9]\d|3[2-9])"
_HEXTET = "[0-9a-f]{1,4}"
_IPV6 = (
    rf"(?:[23][0-9a-f]{{3}}|f[cde][0-9a-f]{{2}})"
    rf"(?:(?::{_HEXTET}){{7}}|(?::{_HEXTET}){{0,6}}::(?:{_HEXTET}(?::{_HEXTET}){{0,5}})?)"
)
_PHONE_WORDS = r"(?:tele|cell|mobile|home|work)?phone|tel|mobile|cell|fax|msisdn|電話|携帯"
_SSN_WORDS = r"ssn|social[ _]?security"
_MY_NUMBER_WORDS = r"my[ _]?number|individual[ _]?number|マイナンバ.?|個人番号"
_NUMBER = r"(?:[ _-]?(?:number|num|no|番号))?"
_VERSIONS = r"_(?:version|ver|build|release|firmware|oid|section)s?_"
#: Results that chance gives less often than this are no accident.
_SIGNIFICANCE = 1e-7


@dataclass(frozen=True)
class Sign:
    """One way in which a kind is written."""

    kind: str
    #: Its one group takes a candidate out of a text.
    shape: str
    #: What the whole of a valid candidate is, without spaces, hyphens, brackets and plus signs.
    valid: str = ".*"
    check: Literal["", "luhn", "mod97", "mod11"] = ""
    #: The part of a column's distinct candidates that must be valid. At 0, one is enough.
    least: float = 0
    #: How many of them that must be.
    fewest: int = 1
    #: How often a look-alike is valid. Far more than that is enough too, as in mixed text.
    chance: float = 1
    #: What the name of the column or key must say, and what it must not.
    named: str = ""
    unless: str = ""
    #: A user's pattern, which sees the text in its own letter case and may have any groups.
    custom: bool = False

    def convinces(self, name: str, candidates: int, valid: int) -> bool:
        words = f"_{words_of(name)}_"
        if not re.search(self.named, words) or (self.unless and re.search(self.unless, words)):
            return False
        if valid < self.fewest:
            return False
        return valid >= self.least * candidates or _beats(self.chance, valid, candidates)


def _beats(chance: float, valid: int, candidates: int) -> bool:
    """By Chernoff's bound on a binomial's tail."""
    rate = valid / candidates
    if not chance < rate < 1:
        return False
    divergence = rate * math.log(rate / chance) + (1 - rate) * math.log((1 - rate) / (1 - chance))
    return candidates * divergence > -math.log(_SIGNIFICANCE)


def _alone(body: str) -> str:
    """Not a piece of a longer code, such as ORD-415-555-0123, or of a decimal."""
    return rf"(?:^|[^\w.+-]|(?:^|\D)\.|[^\w]-|[a-z]_)({body})(?:$|[^\w.-]|[.-](?:$|\D)|x\d|_[a-z])"


def _after(words: str, body: str) -> str:
    """Behind a label in the text, as in `tel: ...`, `?ssn=...` or `"phone": ...`."""
    return rf"(?:^|[^a-z])(?:{words}){_NUMBER}(?: is)?[^0-9a-z]{{0,5}}({body})(?:$|[^\w-])"


def _ends_with(words: str) -> str:
    return rf"(?<![a-z])(?:{words}){_NUMBER}_?\d?_$"


BUILT_IN = (
    Sign(
        "email",
        r"([\w.+'-]*[\pL\d_]@(?:[a-z0-9-]+\.)+[a-z]{2,24})\b",
        # Not logo@2x.png, nor lodash@4.17.21.tgz.
        r".*@(?:[a-z]|\d+[a-wyz]|\d+x[a-z0-9]|\d{3,}\.[a-z]).*",
    ),
    Sign(
        "phone",
        _alone(r"\+[1-9]\d{0,14}(?:(?:[ +-]?\(\d{1,4}\)[ +-]?|[ +-])\d{1,12}){0,5}"),
        r"1[2-9]\d{9}|[2-9]\d{9,13}",
    ),
    Sign("phone", _alone(r"\+[1-9]\d{0,2}(?:\.\d{1,4}){3,5}"), r"[\d.]{13,18}"),
    Sign("phone", _alone(r"(?:1[ -]?)?\(\d{3}\)[ +-]?\d{3}[ -]?\d{4}"), r"1?[2-9]\d{9}"),
    Sign("phone", _alone(r"(?:1-)?\d{3}[ -]\d{3}[ -]\d{4}"), _PHONE, least=0.8),
    Sign("phone", _alone(r"\d{3}\.\d{3}\.\d{4}"), r"[2-9][0-8]\d\.[2-9].*|555.*", least=0.8),
    Sign(
        "phone",
        _alone(r"(?:\d{2,5}[ -]\d{1,4}[ -]|\d{2,5}\(\d{1,4}\)|\(\d{2,5}\) ?\d{1,4}[ -])\d{4}"),
        _JAPANESE_PHONE,
        least=0.8,
        chance=0.15,
    ),
    Sign("phone", _alone(r"[0-9a-f]{11}"), r"0[789]0\d{8}", least=0.8, chance=0.05),
    Sign("phone", _after(_PHONE_WORDS, r"\d[\d-]{8,12}\d"), _PHONE),
    Sign(
        "phone",
        r"^\W*(\d[\d ()-]{7,18}\d)$",
        r"\d{9,15}",
        least=0.5,
        named=_ends_with(_PHONE_WORDS),
    ),
    Sign("card", _alone(_GROUPS), _CARD, "luhn", least=0.7, chance=0.12),
    # With the letters, a hash that happens to be all digits is one among its many fellows.
    Sign("card", _alone(r"[2-6][0-9a-f]{13,15}"), _CARD, "luhn", least=0.7, chance=0.12),
    Sign("iban", _alone(_IBAN), check="mod97", least=0.5, chance=0.02),
    # A version has small numbers, or ends in .0.0.0. So do some addresses, which need a name.
    Sign(
        "ip",
        _alone(_QUAD),
        rf"(?:{_HIGH_OCTET}\.{_OCTET}|{_OCTET}\.{_HIGH_OCTET})\.(?:{_OCTET}\.{_HIGH_OCTET}"
        rf"|(?:[1-9]\d?|1\d\d|2[0-4]\d|25[0-5])\.{_OCTET})",
        least=0.6,
        unless=_VERSIONS,
    ),
    Sign(
        "ip",
        _alone(_QUAD),
        rf"10(?:\.{_OCTET}){{2}}\.{_HIGH_OCTET}",
        least=0.6,
        fewest=5,
        unless=_VERSIONS,
    ),
    Sign(
        "ip",
        _alone(_QUAD),
        rf"{_OCTET}(?:\.{_OCTET}){{3}}",
        least=0.5,
        named=r"_(?:ip|ips|ipv4|addr|address)_",
    ),
    Sign("ip", rf"(?:^|[^\w:]|[g-z]:)({_IPV6})(?:$|[^\w:])"),
    # Nine in ten numbers of this shape are valid, so nearly all must be.
    Sign("ssn", _alone(r"\d{3}[ -]\d\d[ -]\d{4}"), _SSN, least=0.97),
    Sign("ssn", _after(_SSN_WORDS, r"\d{3}[ -]?\d\d[ -]?\d{4}"), _SSN),
    Sign("ssn", r"^(\d{3}[ -]?\d\d[ -]?\d{4})$", _SSN, least=0.5, named=_ends_with(_SSN_WORDS)),
    # A number that ends in 0 passes twice in eleven times.
    Sign(
        "my_number",
        _alone(rf"{_GROUPS}|[0-9a-f]{{12}}"),
        r"\d{12}",
        "mod11",
        least=0.8,
        fewest=2,
        chance=0.2,
    ),
    Sign("my_number", _after(_MY_NUMBER_WORDS, r"\d{4}(?:[ -]?\d{4}){2}"), check="mod11"),
    Sign(
        "my_number",
        r"^(\d{4}(?:[ -]?\d{4}){2})$",
        check="mod11",
        least=0.5,
        named=_ends_with(_MY_NUMBER_WORDS),
    ),
)


def signs_with(patterns: Mapping[str, str]) -> tuple[Sign, ...]:
    return (*BUILT_IN, *(Sign(kind, pattern, custom=True) for kind, pattern in patterns.items()))


def in_words(kind: str, share: float) -> str:
    """`97% of values are email addresses`"""
    percent = f"{share:.0%}" if share >= 0.01 else "under 1%"
    return f"{percent} of values " + (f"are {NOUNS[kind]}" if kind in NOUNS else f"match {kind}")
