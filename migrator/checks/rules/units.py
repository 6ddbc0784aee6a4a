"""Lists what may follow a number: a currency, a percent sign, a measure or a length of time."""

from decimal import Decimal

_CURRENCY_NAMES = (
    "$ usd dollar dollars bucks dólares 美元",
    "€ eur euro euros евро 欧元",
    "£ gbp",
    "¥ jpy cny yen yuan 円 元 块",
    "₹ inr rupee rupees",
    "₽ руб рубль рубля рублей",
    "₩ 원",
    "฿ baht บาท",
)
CURRENCIES = {name: names[0] for names in _CURRENCY_NAMES for name in names.split()}

# Each unit's size, in the smallest unit of its system. A plural in -s is understood.
_MEASURES = {
    "µg": {"mcg μg microgram": 1, "mg milligram": 10**3, "g gram": 10**6, "kg kilo kilogram": 10**9},
    "ml": {"ml millilitre milliliter": 1, "l litre liter": 10**3},
    "mm": {"mm": 1, "cm centimetre centimeter": 10, "m metre meter": 10**3, "km kilometre kilometer": 10**6},
    "mi": {"mi mile": 1},
    "lb": {"lb": 1},
    "kb": {"kb kilobyte": 1, "mb megabyte": 10**3, "gb gigabyte": 10**6, "tb terabyte": 10**9},
    "°c": {"°c celsius": 1},
    "°f": {"°f fahrenheit": 1},
    "%": {"% percent": 1},
    "s": {
        "sec second 秒": 1,
        "min minute minuto minuten минут минуты 分钟 分鐘 นาที": 60,
        "hr hour hora heure stunde stunden час часа часов 小时 个小时 時間 ชั่วโมง": 3_600,
        "day night día dia jour tag tage tagen giorni дня дней 天 日間 วัน": 86_400,
        "week semana semaine woche wochen недели недель 周 週間 สัปดาห์": 604_800,
        "fortnight": 1_209_600,
        # People say "a month" for 30 days.
        "month mes meses mois monat monate monaten месяц месяца месяцев 个月 個月 ヶ月 か月 เดือน": 2_592_000,
        "year año ans jahr jahre jahren год года лет 年 ปี": 12 * 2_592_000,
    },
}
UNITS = {
    name: (Decimal(size), base)
    for base, sizes in _MEASURES.items()
    for names, size in sizes.items()
    for name in names.split()
}
UNSPACED_UNITS = "|".join(name for name in (*UNITS, *CURRENCIES) if name[0] >= "\u0e00")
