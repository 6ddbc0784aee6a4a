"""Numbers, however they are written: 1,200.00, 1.200,00, twelve hundred, 一千二百."""

import re
from decimal import Decimal

_SPELLED = {
    0: "zero",
    1: "one หนึ่ง เอ็ด",
    2: "two dos deux zwei dois duas два две двух สอง ยี่",
    3: "three tres trois drei três tre три трёх трех สาม",
    4: "four cuatro quatre vier quatro quattro четыре สี่",
    5: "five cinco cinq fünf cinque пять пяти ห้า",
    6: "six seis sechs шесть шести หก",
    7: "seven siete sieben sete sette семь семи เจ็ด",
    8: "eight ocho huit acht oito восемь восьми แปด",
    9: "nine nueve neuf neun nove девять девяти เก้า",
    10: "ten diez dix zehn dez dieci десять десяти สิบ",
    11: "eleven",
    12: "twelve doce douze zwölf doze dodici двенадцать",
    13: "thirteen",
    14: "fourteen catorce quatorze vierzehn quattordici четырнадцать",
    15: "fifteen quinze fünfzehn quindici пятнадцать",
    16: "sixteen",
    17: "seventeen",
    18: "eighteen",
    19: "nineteen",
    20: "twenty veinte vingt zwanzig vinte venti двадцать",
    30: "thirty treinta trente dreißig trinta trenta тридцать",
    40: "forty",
    50: "fifty",
    60: "sixty",
    70: "seventy",
    80: "eighty",
    90: "ninety",
    100: "hundred ร้อย",
    1_000: "thousand พัน",
    1_000_000: "million",
    1_000_000_000: "billion",
}
_HAN = {numeral: value for value, numeral in enumerate("零一二三四五六七八九十")}
_HAN |= {
    "〇": 0,
    "两": 2,
    "兩": 2,
    "百": 100,
    "千": 10**3,
    "万": 10**4,
    "萬": 10**4,
    "亿": 10**8,
    "億": 10**8,
}
_WORDS = {word: value for value, spellings in _SPELLED.items() for word in spellings.split()}
NUMBER_WORDS = frozenset(_WORDS)
_VALUES = _WORDS | _HAN | {"k": 1_000}
_TENS = ("十", "สิบ")  # multipliers, where "ten" is only a number

_THAI = "|".join(word for word in _WORDS if "\u0e00" <= word[0] <= "\u0e7f")
_SPACED = "|".join(word for word in _WORDS if word[0] < "\u0e00")
_SCALE = "hundred|thousand|million|billion"
_ONES = "one|two|three|four|five|six|seven|eight|nine"
_DIGITS = r"\d{1,3}(?: \d{3}){1,4}(?:,\d\d?)?(?![\d,]| \d)|\d{1,18}+(?:[.,٫٬]\d{1,18}+){0,6}+"

# Without spaces, a numeral is often part of an ordinary word (一起, สามารถ), so what follows must count something.
_COUNTERS = "天日号號月年周週个個小分秒点點時元块塊円人位名张張件次间間晚泊岁歲份台本枚回つヶか倍"
_THAI_COUNTERS = "วัน|เดือน|ปี|สัปดาห์|ชั่วโมง|นาที|บาท|คน|ครั้ง|ชิ้น|คืน"

NUMBER = (
    rf"(?:(?:{_DIGITS})(?:k\b| (?:{_SCALE})\b|[千万萬亿億])?"
    rf"|\b(?:{_SPACED})\b(?:(?<=ty)[ -](?:{_ONES})\b| (?:{_SCALE})\b"
    rf"|(?:(?<=hundred)|(?<=thousand)|(?<=illion)) (?:and )?(?:{_SPACED})\b){{0,12}}"
    rf"|(?!十分(?![钟鐘]))[{''.join(_HAN)}]{{1,16}}+(?=[{_COUNTERS}])"
    rf"|(?:{_THAI}){{1,8}}+(?={_THAI_COUNTERS}))"
)
"""A pattern without groups, for lower-case text."""
MINUS = r"(?P<minus>(?<![^\s(])-)?"

_PART = re.compile(rf"(?P<digits>{_DIGITS})|{_THAI}|[{''.join(_HAN)}]|[^\W\d]+")


def value_of(number: str) -> Decimal:
    """What a match of `NUMBER` stands for."""
    total = group = pending = Decimal(0)
    for part in _PART.finditer(number):
        value = _from_digits(part[0]) if part["digits"] else _VALUES.get(part[0], 0)
        if part["digits"] or (value < 100 and part[0] not in _TENS):
            # Han numerals side by side are places, as in 二〇二五. Words add up, as in "forty-two".
            pending = pending * (10 if part[0] in _HAN else 1) + value
        elif value < 1_000 or part[0] == "千":
            group, pending = group + (pending or 1) * value, Decimal(0)
        else:
            total, group, pending = total + (group + pending or 1) * value, Decimal(0), Decimal(0)
    return total + group + pending


def _from_digits(digits: str) -> Decimal:
    """The last separator is the decimal point, unless it sets off thousands."""
    digits = digits.replace(" ", "").replace("٬", "").replace("٫", ".")
    *groups, last = re.split("[.,]", digits)
    separators = re.findall("[.,]", digits)
    thousands = len(last) == 3 and len(set(separators)) == 1 and separators != ["."] and int(groups[0]) > 0
    whole = "".join(groups)
    return Decimal(whole + last if thousands or not groups else f"{whole}.{last}")


def canonical(value: Decimal) -> str:
    return format(value.normalize(), "f")
