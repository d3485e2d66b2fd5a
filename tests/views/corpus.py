"""Seeded columns of personal data, and as many that only look like it. Every value is made up.

A column's name says nothing unless its family gives one, so that the values decide.
"""

import base64
import json
import random
import string
import uuid
from dataclasses import dataclass
from datetime import datetime, timedelta
from urllib.parse import quote

#: Each family gets a column with so many values.
SIZES = (15, 40, 80, 150)
WIDE = str.maketrans("0123456789-+()@", "０１２３４５６７８９－＋（）＠")
PROSE = (
    "The parcel came on 2026-03-14 at 10:42, two days late.",
    "Refund of $1,249.00 for order 88213047 approved.",
    "Crashes since 4.12.1 on Android 14, see ticket #20931.",
    "配送は3月14日の予定です。注文番号 20260314-0042。",
    "Asked for 3 x 250 ml, got 2.",
)


class Dice(random.Random):
    def digits(self, shape):
        """`#` is any digit, `N` one from 2 to 9, `X` a capital letter and `h` a hexadecimal one."""
        pools = {"#": string.digits, "N": "23456789", "X": string.ascii_uppercase}
        pools["h"] = "0123456789abcdef"
        return "".join(self.choice(pools[c]) if c in pools else c for c in shape)

    def one(self, words):
        return self.choice(words.split())

    def email(self):
        name = self.one("ana li.wei o'neil taro_y j.smith+shop M.Rossi 1987kim") + self.digits("##")
        return f"{name}@{self.one('example.com mail.example.co.jp Example.ORG 163.example')}"

    def us(self, shape="{}-{}-{}"):
        area = self.one("212 305 415 503 617 702 808 919")
        return shape.format(area, self.digits("N##"), self.digits("####"))

    def japanese(self):
        return self.digits(self.one("090-####-#### 080-####-#### 03-N###-#### 045-N##-####"))

    def abroad(self):
        shapes = ("+44 20 7### ####", "+81-90-####-####", "+49 (0)30 N######", "+33 6 ## ## ## ##")
        return self.digits(self.choice(shapes))

    def luhn(self, shape):
        body = self.digits(shape)
        doubled = (int(d) * (2 - i % 2) for i, d in enumerate(reversed(body)))
        return body + str(-sum(n // 10 + n % 10 for n in doubled) % 10)

    def card(self):
        start = self.one("4 51 55 2221 3530 6011")
        return self.luhn(start.ljust(15, "#"))

    def iban(self):
        shapes = {"DE": "#" * 18, "GB": "XXXX" + "#" * 14, "FR": "#" * 23, "NL": "XXXX" + "#" * 10}
        country = self.choice(list(shapes))
        body = self.digits(shapes[country])
        number = int("".join(str(int(c, 36)) for c in f"{body}{country}00"))
        return f"{country}{98 - number % 97:02}{body}"

    def ip(self):
        return ".".join(str(self.randint(1, top)) for top in (223, 255, 255, 254))

    def ssn(self):
        area = self.choice([n for n in range(1, 773) if n != 666])
        return f"{area:03}-{self.randint(1, 99):02}-{self.randint(1, 9999):04}"

    def my_number(self):
        body = self.digits("#" * 11)
        rest = sum(int(d) * (n + 1 if n <= 6 else n - 5) for n, d in enumerate(body[::-1], 1)) % 11
        return body + str(0 if rest <= 1 else 11 - rest)

    def barcode(self, shape):
        body = self.digits(shape)
        return body + str(-sum(int(d) * (3 - i % 2 * 2) for i, d in enumerate(body[::-1])) % 10)

    def moment(self):
        return datetime(2026, 1, 1) + timedelta(seconds=self.uniform(0, 3e7))  # noqa: DTZ001

    def dotted(self, *tops):
        return ".".join(str(self.randint(0, top)) for top in tops)

    def prose(self, sentence, chance=0.4):
        return f"{self.choice(PROSE)} {sentence if self.random() < chance else ''}"


def fours(text, gap=" "):
    return gap.join(text[start : start + 4] for start in range(0, len(text), 4))


def shaped(shape):
    return lambda d: d.digits(shape)


#: By kind and family. A family `name:words` has that name.
PERSONAL = {
    "email": {
        "plain": Dice.email,
        "with a display name": lambda d: f"Ana Li <{d.email()}>",
        "a list": lambda d: f"{d.email()};{d.email()}",
        "in prose": lambda d: d.prose(f"Write to {d.email()}."),
        "in Japanese prose": lambda d: d.prose(f"連絡先は{d.email().translate(WIDE)}です"),
        "in a URL": lambda d: f"https://shop.example/thanks?n=2&to={quote(d.email())}",
        "encoded twice": lambda d: f"/login?next={quote(quote(f'/me?u={d.email()}'))}",
        "in JSON": lambda d: json.dumps({"form": {"answers": [3, d.email()]}}),
        "among user names": lambda d: d.email() if d.random() < 0.35 else d.digits("user####"),
    },
    "phone": {
        "E.164": lambda d: d.us("+1{}{}{}"),
        "international": Dice.abroad,
        "US": Dice.us,
        "US in brackets": lambda d: d.us("({}) {}-{}"),
        "US with dots": lambda d: d.us("{}.{}.{}"),
        "US with an extension": lambda d: d.us("{}-{}-{}") + d.digits(" x###"),
        "Japanese": Dice.japanese,
        "Japanese, full width": lambda d: d.japanese().translate(WIDE),
        "Japanese mobile, bare": shaped("090########"),
        "in prose": lambda d: d.prose(f"Call me on {d.us()}, after six."),
        "in Japanese prose": lambda d: d.prose(f"折り返しは{d.japanese().translate(WIDE)}まで"),
        "in a URL": lambda d: f"https://shop.example/sms?to={quote(d.abroad())}",
        "in JSON, bare": lambda d: json.dumps({"phone": d.us("{}{}{}"), "n": 3}),
        "contact_tel:bare": lambda d: d.us("{}{}{}"),
    },
    "card": {
        "bare": Dice.card,
        "in fours": lambda d: fours(d.card()),
        "with hyphens": lambda d: fours(d.card(), "-"),
        "American Express": lambda d: d.luhn("37############"),
        "an integer": lambda d: int(d.card()),
        "in prose": lambda d: d.prose(f"Charge {fours(d.card())} instead."),
        "one in ten mistyped": lambda d: d.card() if d.random() < 0.9 else d.digits("4" + "#" * 15),
    },
    "iban": {
        "bare": Dice.iban,
        "in fours": lambda d: fours(d.iban()),
        "lower case": lambda d: d.iban().lower(),
        "in prose": lambda d: d.prose(f"Pay to {fours(d.iban())} by Friday."),
    },
    "ip": {
        "version 4": Dice.ip,
        "version 6": lambda d: d.digits(d.one("2001:db8:hhhh::hhh 2a02:hhh:h:hh:hhhh:h:hhh:hhhh")),
        "forwarded": lambda d: f"{d.ip()}, 10.0.0.{d.randint(1, 9)}",
        "in a log line": lambda d: f'{d.ip()} - - "GET /a HTTP/1.1" 200 "Chrome/120.0.0.0"',
        "with a port": lambda d: f"{d.ip()}:{d.randint(1024, 65535)}",
    },
    "ssn": {
        "with hyphens": Dice.ssn,
        "in prose": lambda d: d.prose(f"Verified with {d.ssn()}."),
        "labelled, bare": lambda d: d.prose(f"SSN: {d.ssn().replace('-', '')}"),
        "holder_ssn:bare": lambda d: d.ssn().replace("-", ""),
    },
    "my_number": {
        "bare": Dice.my_number,
        "in fours": lambda d: fours(d.my_number()),
        "full width": lambda d: fours(d.my_number(), "-").translate(WIDE),
        "in prose": lambda d: d.prose(f"個人番号は{d.my_number()}です"),
    },
}

_AGENT = "Mozilla/5.0 (Windows NT 10.0; rv:109.0) Chrome/{}.0.0.0 Safari/537.36 Edg/{}"
LOOK_ALIKES = {
    "order numbers like a Visa card's": shaped("4###############"),
    "order numbers in sequence": lambda d: 5100000000000000 + d.randrange(3000),
    "order numbers of 12 digits": shaped("############"),
    "order numbers of 10 digits": shaped("N#########"),
    "order numbers of 9 digits": shaped("#########"),
    "order numbers of 11 digits, padded": shaped("0##########"),
    "order numbers like a phone's, prefixed": lambda d: f"ORD-{d.us()}",
    "order numbers as 3-3-4": shaped("###-###-####"),
    "order numbers as 3-7-7": shaped("11#-#######-#######"),
    "order numbers in prose": lambda d: d.prose(d.digits("Where is order 4###############?")),
    "part numbers as 3-2-4": shaped("###-##-####"),
    "invoices like an SSN, prefixed": lambda d: f"INV-{d.ssn()}",
    "vouchers in fours": shaped("####-####-####-####"),
    "loyalty numbers that pass Luhn": lambda d: d.luhn("9##############"),
    "parcels in fours": shaped("####-####-####"),
    "parcels of 22 digits": lambda d: fours(d.digits("9400" + "#" * 18)),
    "UPC": lambda d: d.barcode("###########"),
    "EAN": lambda d: d.barcode("49##########"),
    "ISBN": lambda d: d.digits(d.one("978-4-###-#####-# 0-###-#####-#")),
    "stock codes like an IBAN": shaped("DE####################"),
    "snowflake ids": lambda d: d.randrange(2**60, 2**63),
    "epoch seconds": lambda d: 1767225600 + d.randrange(3 * 10**7),
    "epoch microseconds": lambda d: 1767225600 * 10**6 + d.randrange(3 * 10**13),
    "timestamps of 12 digits": lambda d: f"{d.moment():%Y%m%d%H%M}",
    "timestamps of 14 digits": lambda d: f"{d.moment():%Y%m%d%H%M%S}",
    "timestamps with an offset": lambda d: f"{d.moment().isoformat()}+09:00",
    "dates and times": lambda d: f"{d.moment():%d-%m-%Y %H:%M:%S +0900}",
    "UUIDs": lambda d: str(uuid.UUID(int=d.getrandbits(128), version=4)),
    "UUIDs of digits": shaped("########-####-4###-8###-############"),
    "MD5": shaped("h" * 32),
    "hashes of 12": shaped("h" * 12),
    "hashes of 16": shaped("h" * 16),
    "fingerprints": shaped(":".join(["hh"] * 16)),
    "base64": lambda d: base64.b64encode(d.randbytes(48)).decode(),
    "versions of four parts": lambda d: d.dotted(9, 20, 30, 9),
    "versions with a build": lambda d: d.dotted(12, 15, 9, 250),
    "browser versions": lambda d: f"{d.randint(90, 131)}.0.{d.dotted(6800, 200)}",
    "app_version:versions like any address": Dice.ip,
    "user agents": lambda d: _AGENT.format(d.randint(90, 131), d.dotted(131, 0, 250, 99)),
    "object identifiers": lambda d: f"1.3.6.1.4.1.{d.dotted(250, 250, 250, 250)}",
    "prices": lambda d: f"{d.uniform(1, 1e7):,.2f}",
    "prices with dots": lambda d: f"{d.randrange(10**9, 10**11):,} Rp".replace(",", "."),
    "prices with spaces": lambda d: f"{d.randrange(10**8, 10**12):,}".replace(",", " "),
    "signed amounts": lambda d: f"{d.uniform(-1e10, 1e10):+.2f}",
    "long decimals": lambda d: f"{d.random():.16f}",
    "image names": lambda d: d.digits("/img/hero####") + d.one("@2x.png @3x.webp @1.5x.jpg"),
    "packages": lambda d: f"@acme/ui@{d.dotted(9, 30, 9)}{d.one('.tgz -beta.rc /index.js')}",
    "git remotes": lambda d: d.digits("git@git.example.com:acme/r###.git"),
    "message ids": shaped("<" + "h" * 24 + "@mail.example.com>"),
    "URLs": lambda d: d.digits("https://shop.example/p/############?q=a%20b&t=17########&v=1.#.#"),
    "card:masked cards": shaped("4#####******####"),
    "phone_model:phone models": lambda d: d.digits("SM-X### ####"),
    "email_status:words": lambda d: d.one("sent bounced opened"),
    "JSON of orders": lambda d: json.dumps({"id": d.digits("#" * 12), "at": d.randrange(2**41)}),
}


@dataclass(frozen=True)
class Column:
    table: str
    name: str
    family: str
    #: None for a look-alike.
    kind: str | None
    values: list


def columns(seed, sizes=SIZES):
    families = [(k, name, make) for k, each in PERSONAL.items() for name, make in each.items()]
    families += [(None, name, make) for name, make in LOOK_ALIKES.items()]
    for size in sizes:
        for number, (kind, family, make) in enumerate(families):
            dice = Dice(f"{seed} {size} {kind} {family}")
            name = family.partition(":")[0] if ":" in family else f"c{number}"
            values = [make(dice) for _ in range(size)]
            blanks = [None] if isinstance(values[0], int) else [None, "", "n/a"]
            values += dice.choices(blanks, k=size // 5)
            yield Column(f"rows_{size}", name, family, kind, values)


def load(sandbox, dataset, corpus):
    for table in dict.fromkeys(column.table for column in corpus):
        own = [column for column in corpus if column.table == table]
        schema = {c.name: "INT64" if isinstance(c.values[0], int) else "STRING" for c in own}
        rows = zip(*(column.values for column in own), strict=True)
        sandbox.table(
            f"{dataset}.{table}", schema, [dict(zip(schema, r, strict=True)) for r in rows]
        )


def errors(corpus, reported):
    """The personal columns not reported as their kind, and the look-alikes reported as any."""
    found = {(str(table).rpartition(".")[2], column, kind) for table, column, kind in reported}
    flagged = {each[:2] for each in found}
    missed = [c for c in corpus if c.kind and (c.table, c.name, c.kind) not in found]
    return missed, [c for c in corpus if not c.kind and (c.table, c.name) in flagged]
