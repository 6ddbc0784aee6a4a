"""Replies as text: what is only presentation, and where sentences and words end, in any script."""

import re
import unicodedata

LONGEST_TEXT = 100_000
"""In characters. Rules leave a longer reply unread."""

# Scripts that put no space between words: Thai, Lao, Myanmar, Khmer, kana and Han.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"

_TYPOGRAPHY = str.maketrans("‘’ʼ“”„‐‑–−", "'''\"\"\"----", "\u200b\u2060\ufeff\u00ad")
_RAISED = re.compile(r"(?<=\d)(?=[²³¹⁰⁴-⁹])")  # or 10² would be normalised to 102
_LINE_MARKUP = re.compile(
    r"""^[ \t]*+(?:
        (?:[-*_=|:][ \t]*+){3,}+$                      # a rule, or the line under a table's head
      | ```\w*+[ \t]*+$
      | (?:(?:[-*+•]|\#{1,6}|\d{1,2}[.)]|>(?![ ]?\d))[ \t]++)++  # bullets, headings and quotes
    )""",
    re.MULTILINE | re.VERBOSE,
)
_TAG = re.compile(r"</?(?:b|i|u|em|strong|code|span)>", re.IGNORECASE)
_BREAK = re.compile(r"</?(?:p|br|ul|ol|li|div|h[1-6]) ?/?>", re.IGNORECASE)
_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\(([^()\s]{1,500})\)")
# Marks come in pairs around text. A lone one, as in 2*3 or user_id, is content.
_EMPHASIS = re.compile(r"(?<![0-9A-Za-z*_])(\*{1,3}|_{1,3})([^\s*_][^*\n]{0,300}?)(?<!\s)\1(?![0-9A-Za-z])")
_CODE = re.compile(r"```.*?```|`[^`\n]+`", re.DOTALL)
_THINKING = re.compile(r"\A\s*<(think|thinking)>.*?(?:</\1>|\Z)", re.DOTALL)
_SPACING = re.compile(r"(?<!\d) | (?!\d)")
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Za-z]\.)(?<!\b[DMS][rst]\.)(?<!\bMrs\.)\s+|(?<=[ap]\.m\.) (?=[A-Z])|(?<=[。؟।])|\n"
    rf"|(?<=[!?])(?=[A-Z{UNSPACED}])"
)
_WORD = re.compile(
    rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0981-\u0dff]|(?<=\w)'(?=\w))+"
)


def spoken(text: str) -> str:
    """Without the reasoning that some models put before their reply."""
    return _THINKING.sub("", text)


def plain(text: str) -> str:
    """`text` without Markdown or HTML, and with one form of each quote, dash and digit."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _RAISED.sub("^", text)).translate(_TYPOGRAPHY)
    text = _LINE_MARKUP.sub("", _BREAK.sub("\n", _TAG.sub("", spoken(text))))
    text = _EMPHASIS.sub(r"\2", _LINK.sub(r"\1 (\2)", text))
    return text.replace("**", "").replace("`", "").replace("|", " ")


def same_words(a: str, b: str) -> bool:
    """Whether two texts differ only in case, spacing or markup."""
    return a == b or (_bare(a) == _bare(b) and _operators(a) == _operators(b))


def _operators(text: str) -> list[str]:
    """Inside code, what would elsewhere be markup is meant."""
    return [mark for code in _CODE.findall(text) for mark in code if mark in "*|_#>"]


def _bare(text: str) -> str:
    """A space between digits is kept, since "1 2" is not "12"."""
    return _SPACING.sub("", " ".join(plain(text).casefold().split()))


def sentences(text: str) -> list[str]:
    """The sentences of plain text. Each line of a list is one."""
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]


def words(text: str) -> list[str]:
    """The words of plain text, in lower case. Where a script has no spaces, each character is one."""
    return _WORD.findall(text.casefold())


def vocabulary(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


FUNCTION_WORDS = vocabulary(
    """a about all also am an and any are as at be been being but by can could currently did do does for from
    had has have he her here his i i'd i'll i'm i've in into is it it's its just may me might my now of ok
    okay on or our please shall she should so still sure that that's the their them then there there's these
    they this those to us was we we'll we're we've were will with would yes yet you you'd you'll you're
    you've your"""
)


def stem(word: str) -> str:
    """Enough for "books", "booked" and "booking" to meet. The result need not be a word."""
    word = word.removesuffix("'s")
    for ending in ("ing", "ed", "es", "s", "e"):
        if word.endswith(ending) and len(word) - len(ending) >= 3 and not word.endswith("ss"):
            word = word.removesuffix(ending)
            break
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] and word[-1].isalpha() else word


def content_words(text: str) -> frozenset[str]:
    """The stems of the words that carry the meaning of plain text."""
    return frozenset(stem(word) for word in set(words(text)) - FUNCTION_WORDS)


def overlap(a: frozenset[str], b: frozenset[str]) -> float:
    """From 0, for no word in common, to 1 for the same words."""
    return len(a & b) / len(a | b) if a or b else 0.0
