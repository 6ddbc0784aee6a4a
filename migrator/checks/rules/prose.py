"""Strips a reply of its markup, and splits it into sentences and words, in any script."""

import re
import string
import unicodedata
from functools import cache, lru_cache

LONGEST_TEXT = 100_000
"""The rules do not read a reply of more characters than this."""
# Scripts that put no space between words: Thai, Lao, Myanmar, Khmer, kana and Han.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"

compiled = cache(re.compile)
"""Compiles a pattern on first use. Most runs need few of them, and those for other scripts are slow to compile."""

_TYPOGRAPHY = dict(zip("‘’ʼ“”„‐‑–−", "'''\"\"\"----", strict=True))
_TYPOGRAPHY |= dict.fromkeys("\u200b\u2060\ufeff\u00ad", "")  # invisible characters
# Each is a character that the markup needs, a pattern, and what takes its place.
_MARKUP = (
    ("<", r"(?i)</?(?:b|i|u|em|strong|code|span)>", ""),
    ("<", r"(?i)</?(?:p|br|ul|ol|li|div|h[1-6]) ?/?>", "\n"),
    # Rules, fences, and then bullets, headings and quotes
    (
        "",
        r"\n[ \t]*+(?:(?:[-*_=|:][ \t]*+){3,}+(?!.)|```\w*+[ \t]*+(?!.)"
        r"|(?:(?:[-*+•]|#{1,6}|\d{1,2}[.)]|>(?! ?\d))[ \t]++)++)",
        "\n",
    ),
    ("[", r"\[([^\[\]\n]{1,200})\]\(([^()\s]{1,500})\)", r"\1 (\2)"),
    ("*", r"\*\*", ""),
    # Marks come in pairs around text. A lone one, as in 2*3 or user_id, is content.
    ("*", r"\*(?<![0-9A-Za-z]\*)([^\s*][^*\n]{0,300}?)(?<!\s)\*(?![0-9A-Za-z])", r"\1"),
    ("_", r"_(?<![0-9A-Za-z_]_)(_?)([^\s_][^\n]{0,300}?)(?<!\s)_\1(?![0-9A-Za-z])", r"\2"),
)
_THINKING = r"(?is)\A(?:\s*<(think|thinking|thought|reasoning)>.*?(?:</\1>|\Z))+|\A(?:(?!<think>).)*?</think>"
_SENTENCE_END = re.compile(
    r"[.!?。؟।](?:(?<![^\w'][A-Za-z]\.)(?<![DMS][rst]\.)(?<!Mrs\.) |(?<=m\.) (?=[A-Z])|(?<!\.)(?![!-@a-z]))"
)
_WORD = rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0981-\u0dff]|(?<=\w)'(?=\w))+"
_NO_PUNCTUATION = bytes.maketrans(string.punctuation.replace("'", "").encode(), b" " * 31)
_NOT_LETTERS = bytes(byte for byte in range(256) if chr(byte) not in string.ascii_letters)


class TooMuchToReadError(Exception):
    """A turn is beyond a limit of the rules. The message says which, and never quotes the turn."""


def without_thinking(text: str) -> str:
    """Remove the reasoning that some models put before their reply, even if they never close it."""
    return compiled(_THINKING).sub("", text) if "<" in text else text


def plain(text: str) -> str:
    """Remove Markdown and HTML, and leave one form of each quote, dash and digit."""
    if not text.isascii():
        for fancy, simple in _TYPOGRAPHY.items():
            text = text.replace(fancy, simple)
    if not unicodedata.is_normalized("NFKC", text):
        # Without the caret, 10² would become 102.
        text = unicodedata.normalize("NFKC", re.sub(r"(?<=\d)(?=[²³¹⁰⁴-⁹])", "^", text))
    text = "\n" + without_thinking(text)
    for mark, pattern, replacement in _MARKUP:
        if mark in text:
            text = compiled(pattern).sub(replacement, text)
    return text.replace("`", "").replace("|", " ").strip()


def same_words(a: str, b: str) -> bool:
    """Return whether two texts differ only in case, spacing or markup."""
    both = a + b
    if both.isascii() and "<" not in both and "`" not in both:
        letters = {text.lower().encode().translate(None, _NOT_LETTERS) for text in (a, b)}
        if len(letters) > 1:
            return False
    return _comparable_form(a) == _comparable_form(b)


def _comparable_form(text: str) -> tuple[str, list[str]]:
    """Return the text without case, markup or spaces (but "1 2" is not "12"), and the symbols inside its code."""
    code = "".join(re.findall(r"(?s)```.*?```|`[^`\n]+`", text))
    operators = [mark for mark in code if mark in "*|_#>"]
    return re.sub(r" (?:(?<!\d )|(?!\d))", "", " ".join(plain(text).casefold().split())), operators


def sentences(text: str) -> list[str]:
    """Split plain text into sentences. Each line of a list is one."""
    lines = _SENTENCE_END.sub(lambda end: end[0] + "\n", text).split("\n")
    return [sentence for line in lines if (sentence := line.strip())]


def words(text: str) -> list[str]:
    """Split plain text into lower-case words. Where a script has no spaces, each character is one."""
    if not text.isascii():
        return compiled(_WORD).findall(text.casefold())
    spaced = f" {text.lower()} ".encode().translate(_NO_PUNCTUATION).decode()
    return spaced.replace(" '", " ").replace("' ", " ").split()


def vocabulary(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


FUNCTION_WORDS = vocabulary(
    """a about all also am an and any are as at be been being but by can could currently did do does for from
    had has have he her here his i i'd i'll i'm i've in into is it it's its just may me might my now of ok
    okay on or our please shall she should so still sure that that's the their them then there there's these
    they this those to us was we we'll we're we've were will with would yes yet you you'd you'll you're
    you've your"""
)


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """Cut a word so that "books", "booked" and "booking" are the same. The result need not be a word."""
    word = word.removesuffix("'s")
    for ending in ("ing", "ed", "es", "s", "e"):
        if word.endswith(ending) and len(word) - len(ending) >= 3 and not word.endswith("ss"):
            word = word.removesuffix(ending)
            break
    if len(word) > 3 and word[-1] == word[-2] and word[-1].isalpha():
        return word[:-1]
    return word


def content_words(text: str) -> frozenset[str]:
    """Return the stems of the words that carry the meaning of plain text."""
    return frozenset(map(stem, set(words(text)) - FUNCTION_WORDS))


def overlap(a: frozenset[str], b: frozenset[str]) -> float:
    """Score two sets of words from 0, for none in common, to 1 for the same words."""
    shared = len(a & b)
    return shared / (len(a) + len(b) - shared) if shared else 0.0
