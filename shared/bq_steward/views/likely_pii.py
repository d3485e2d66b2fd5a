"""Names that look like personal data. They order a list and prompt a warning, and no more."""

import re
import unicodedata
from functools import lru_cache

_PERSON = (
    "user|customer|cust|contact|member|employee|patient|student|person|buyer|guest|passenger"
    "|subscriber|visitor|applicant|recipient|sender|holder|cardholder|traveller|traveler|driver"
)
_WORDS = re.compile(
    # How to reach somebody, and where they are.
    r"_(?:e?mails?|tel|fax|mobile|msisdn|addr|street|house|apartment|city|zip|postal|lat|lon|lng"
    r"|geolocation|gps|jusho|denwa"
    # Who they are.
    r"|[flm]_?name|forename|initials|kana|shimei|dob|age|gender|sex|ssn|sin|tin|nino|my_number"
    r"|social_security|(?:tax|national|voter)_(?:id|number|no)|avatar|bio|about_me"
    r"|profile_(?:image|photo|picture|pic)"
    r"|(?:first|last|middle|full|given|family|maiden|real|display|nick|legal|preferred|screen"
    rf"|verified|billing|shipping|{_PERSON})_?name"
    # What follows them around.
    r"|ip|ipv[46]|mac|imei|imsi|idfa|idfv|gaid|adid|gclid|fbclid|cookie|user_agent|token|secret"
    rf"|(?:device|advertising|pseudo|anonymous|{_PERSON})_?(?:ids?|uuid|guid)"
    # Their money.
    r"|iban|ccn|cvv|cvc|last_?4|last_four|(?:card|cc|account|routing)_(?:number|num|no)"
    r"|bank_account|sort_code|salary|income|credit_score"
    # What the law guards most.
    r"|religion|ethnicity|race|nationality|citizenship|marital|disability|diagnosis|blood_type"
    r"|job_title|occupation|employer|workplace)_"
)
_FRAGMENTS = re.compile(
    "email|phone|address|birth|surname|passport|password|postcode|zipcode|latitude|longitude"
    "|licen[cs]e|credit_?card|氏名|名前|姓|住所|電話|携帯|メール|生年月日|誕生日|性別|年齢|郵便"
    "|フリガナ|ふりがな|口座|マイナンバー|個人番号"
)
#: It tells something about the personal thing, and does not hold it: `email_verified_at`.
_ABOUT = re.compile(
    r"^(?:is|has|uses|num)_|(?<!birth)(?<!blood)_(?:at|check|type|count|enabled|verified|status"
    r"|seconds|format|template|client)$|address_id$|token_url$"
)
_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|\W")


def words_of(name: str) -> str:
    """`billing.PhoneNumber` as `billing_phone_number`."""
    return _BOUNDARY.sub("_", unicodedata.normalize("NFKC", name)).lower()


@lru_cache(maxsize=4096)
def looks_like_pii(path: str) -> bool:
    words = words_of(path)
    if _ABOUT.search(words_of(path.rpartition(".")[2])):
        return False
    unnumbered = re.sub(r"[0-9]+(?=_|$)", "", words)
    return words == "name" or bool(
        _FRAGMENTS.search(words) or _WORDS.search(f"_{words}_{unnumbered}_")
    )
