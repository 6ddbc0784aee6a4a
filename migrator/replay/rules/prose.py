"""Replies as text: what is only presentation, and where sentences and words end, in any script."""

import re
import unicodedata

# Scripts that put no space between words: Thai, Lao, Myanmar, Khmer, kana and Han.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"

_TYPOGRAPHY = str.maketrans("‘’ʼ“”„‐‑–−", "'''\"\"\"----", "\u200b\u2060\ufeff\u00ad")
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
_SPACING = re.compile(r"(?<!\d) | (?!\d)")
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Za-z]\.)(?<!\b[DMS][rst]\.)(?<!\bMrs\.)\s+|(?<=[ap]\.m\.) (?=[A-Z])|(?<=[。؟।])|\n"
    rf"|(?<=[!?])(?=[A-Z{UNSPACED}])"
)
_WORD = re.compile(
    rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0981-\u0dff]|(?<=\w)'(?=\w))+"
)


def plain(text: str) -> str:
    """`text` without Markdown or HTML, and with one form of each quote, dash and digit."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    text = _LINE_MARKUP.sub("", _BREAK.sub("\n", _TAG.sub("", text)))
    text = _EMPHASIS.sub(r"\2", _LINK.sub(r"\1 (\2)", text))
    return text.replace("**", "").replace("`", "").replace("|", " ")


def equivalent(a: str, b: str) -> bool:
    """Whether two texts differ only in case, spacing or markup."""
    return a == b or _bare(a) == _bare(b)


def _bare(text: str) -> str:
    """A space between digits is kept, since "1 2" is not "12"."""
    return _SPACING.sub("", " ".join(plain(text).casefold().split()))


def sentences(text: str) -> list[str]:
    """The sentences of plain text. Each line of a list is one."""
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]


def words(text: str) -> list[str]:
    """The words of plain text, in lower case. Where a script has no spaces, each character is one."""
    return _WORD.findall(text.casefold())
