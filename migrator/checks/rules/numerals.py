"""Reads numbers, however they are written: 1,200.00, 1.200,00, twelve hundred, 一千二百."""

import re
from decimal import Decimal

from migrator.checks.rules.prose import compiled

# Each language counts from one. A dash skips a word that has another common meaning.
_COUNTING = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
    " seventeen eighteen nineteen twenty",
    "- dos tres cuatro cinco seis siete ocho nueve diez - doce - catorce",
    "- deux trois quatre cinq six - huit neuf dix - douze - quatorze quinze",
    "- zwei drei vier fünf sechs sieben acht neun zehn - zwölf - vierzehn fünfzehn",
    "- dois três quatro cinco seis sete oito nove dez - doze",
    "- - tre quattro cinque - sette - nove dieci - dodici - quattordici quindici",
    "- два три четыре пять шесть семь восемь девять десять - двенадцать - четырнадцать пятнадцать",
    "- двух трёх - пяти шести семи восьми девяти десяти",
    "หนึ่ง สอง สาม สี่ ห้า หก เจ็ด แปด เก้า สิบ",
)
_BY_TENS = "- twenty thirty forty fifty sixty seventy eighty ninety hundred"
_WORDS = {word: value for row in _COUNTING for value, word in enumerate(row.split(), 1) if word != "-"}
_WORDS |= {word: 10 * value for value, word in enumerate(_BY_TENS.split(), 1) if word != "-"}
_WORDS |= dict.fromkeys(["veinte", "vingt", "zwanzig", "vinte", "venti", "двадцать"], 20)
_WORDS |= dict.fromkeys(["treinta", "trente", "dreißig", "trinta", "trenta", "тридцать"], 30)
_WORDS |= {"zero": 0, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_WORDS |= {"duas": 2, "две": 2, "трех": 3, "เอ็ด": 1, "ยี่": 2, "ร้อย": 100, "พัน": 1_000}
_HAN = {numeral: value for value, numeral in enumerate("零一二三四五六七八九十")}
_HAN |= {"〇": 0, "两": 2, "兩": 2, "百": 100, "千": 10**3, "万": 10**4, "萬": 10**4, "亿": 10**8}
NUMBER_WORDS = frozenset(_WORDS | _HAN)
_VALUES = _WORDS | _HAN | {"k": 1_000}
_TENS = ("十", "สิบ")  # multipliers, where "ten" is only a number

_THAI = "|".join(word for word in _WORDS if "\u0e00" <= word[0] <= "\u0e7f")
_SPACED = "|".join(word for word in _WORDS if word[0] < "\u0e00")
_SCALE = "hundred|thousand|million|billion"
_ONES = "one|two|three|four|five|six|seven|eight|nine"
# A group is atomic and not possessive, since Python 3.11.2 keeps a part of a failed repeat, such as a full stop.
_DIGITS = r"\d{1,3}(?: \d{3}){1,4}(?:,\d\d?)?(?![\d,]| \d)|\d{1,18}+(?>(?:[.,٫٬]\d{1,18}+){0,6})"

# Without spaces, a numeral is often part of an ordinary word (一起, สามารถ), so what follows must count something.
_COUNTERS = "天日号號月年周週个個小分秒点點時元块塊円人位名张張件次间間晚泊岁歲份台本枚回つヶか倍"
_THAI_COUNTERS = "วัน|เดือน|ปี|สัปดาห์|ชั่วโมง|นาที|บาท|คน|ครั้ง|ชิ้น|คืน"

NUMBER = (
    rf"(?:(?:{_DIGITS})(?:k\b| (?:{_SCALE})\b|[千万萬亿])?"
    rf"|\b(?:{_SPACED})\b(?:(?<=ty)[ -](?:{_ONES})\b| (?:{_SCALE})\b"
    rf"|(?:(?<=hundred)|(?<=thousand)|(?<=illion)) (?:and )?(?:{_SPACED})\b){{0,12}}"
    rf"|(?!十分(?![钟鐘]))[{''.join(_HAN)}]{{1,16}}+(?=[{_COUNTERS}])"
    rf"|(?:{_THAI}){{1,8}}+(?={_THAI_COUNTERS}))"
)
"""Matches any number in lower-case text. It has no groups, so that it can go inside other patterns."""

_PART = rf"(?P<digits>{_DIGITS})|{_THAI}|[{''.join(_HAN)}]|[^\W\d]+"


def value_of(number: str) -> Decimal:
    """Return what a match of `NUMBER` stands for."""
    if number.isdecimal():
        return Decimal(number)
    total = group = pending = Decimal(0)
    for part in compiled(_PART).finditer(number):
        value = _from_digits(part[0]) if part["digits"] else _VALUES.get(part[0], 0)
        if part["digits"] or (value < 100 and part[0] not in _TENS):
            # Han numerals side by side are places, as in 二〇二五. Words add up, as in "forty-two".
            pending = pending * (10 if part[0] in _HAN else 1) + value
        elif value < 1_000 or part[0] == "千":
            group += (pending or 1) * value
            pending = Decimal(0)
        else:
            total += (group + pending or 1) * value
            group = pending = Decimal(0)
    return total + group + pending


def _from_digits(digits: str) -> Decimal:
    """Parse digits with separators. The last separator is the decimal point, unless it sets off thousands."""
    digits = digits.replace(" ", "").replace("٬", "").replace("٫", ".")
    *groups, last = re.split("[.,]", digits)
    separators = re.findall("[.,]", digits)
    thousands = len(last) == 3 and len(set(separators)) == 1 and separators != ["."] and int(groups[0]) > 0
    whole = "".join(groups)
    return Decimal(whole + last if thousands or not groups else f"{whole}.{last}")


def canonical(value: Decimal) -> str:
    return format(value.normalize(), "f")
