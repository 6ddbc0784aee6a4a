"""Replaces what looks like a secret or a person's contact or payment details. Patterns find forms, not meaning."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

# Not \w, since Chinese and Japanese put no space between a word and a number.
_WORD = "A-Za-z0-9_"
# A line break or tab inside JSON that is itself in a string is two characters, the second a letter.
_ESCAPE = r"(?<=\\[nrt])"
_START = rf"(?:(?<![{_WORD}-])|{_ESCAPE})"
_END = rf"(?![{_WORD}-])"
_NOT_A_HASH = r"(?<!sha256:)(?<!\d\.)"
_GAP = r"(?:[ .\u00a0\u2010-\u2013-]|\\u(?:00a0|201[0-3]))"
_NAMED = (
    r"(?:api[ _-]?key|(?:access|secret|private)[ _-]?key|secret|token|pass(?:word|code|phrase)|pwd"
    r"|(?<![a-z])(?:pin|cv[vc]))"
)
_ACCOUNT = r"(?<![a-z])(?:account|acct|routing|sort[ _]code|iban)[a-z_ ]{0,12}"
_DIGITS = r"\d[\d -]{4,24}\d"
_IS = r"""\\?["']?(?:\s{0,3}[:=]|\s{1,3}is:?)\s{0,3}\\?["']?"""
_ESCAPED_LETTER = r"\\u(?!0040)[0-9a-fA-F]{4}"
_DOMAIN = (
    rf"(?:@|\\u0040|%40)(?:[\w-]|{_ESCAPED_LETTER}){{1,63}}(?:\.(?:[\w-]|{_ESCAPED_LETTER}){{1,63}}){{1,8}}"
)
_IBAN = r"[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?"

# Where a pattern has a group, only that is replaced.
_PATTERNS = (
    ("KEY", r"(?s:-----BEGIN [A-Z ]*PRIVATE KEY-----(?:.*?-----END [A-Z ]*PRIVATE KEY-----|.*))"),
    ("MEDIA", r"data:[\w.+-]{1,40}/[\w.+-]{1,60};base64,[A-Za-z0-9+/=]+"),
    ("KEY", r"://[^\s/:@]{0,100}:([^\s/@]{1,200})@"),  # a password in a URL
    ("KEY", r"hooks\.slack\.com/services/([\w/]+)"),
    ("EMAIL", rf"(?:(?<![\w.%+\\-])|{_ESCAPE})(?:[\w.%+-]|{_ESCAPED_LETTER}){{1,64}}{_DOMAIN}"),
    (
        "EMAIL",
        rf"(?<![{_WORD}.%+\\-])[{_WORD}.%+-]{{1,64}}{_DOMAIN}",
    ),  # at the end of a long run of other letters
    (  # vendors' prefixes
        "KEY",
        rf"{_START}(?:(?:sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|hf|whsec|npm)[-_]|AKIA|ASIA|AIza)[{_WORD}-]{{8,}}",
    ),
    ("KEY", rf"{_START}eyJ[\w-]{{6,}}\.[\w-]{{6,}}(?:\.[{_WORD}-]*)?"),  # a JSON web token
    ("KEY", r"(?i:\b(?:bearer|basic) )((?=[\w.~+/=-]{0,200}[\d=_])[\w.~+/=-]{8,})"),
    # "token is x7f2", but not "token is expired"
    ("KEY", rf"""(?i:{_NAMED}{_IS})((?=[^\s"',;]{{0,100}}[\d_!@#$%^&*-])[^\s"',;\\]{{3,}}(?<![.)}}]))"""),
    ("KEY", r"""(?i:pass(?:word|code|phrase)\\?["']?\s{0,3}[:=]\s{0,3}\\?["']?)([^\s"',;\\]{3,})"""),
    ("BANK", rf"{_START}{_IBAN}(?![{_WORD}])"),
    (
        "BANK",
        rf"{_START}{_NOT_A_HASH}[a-z]{{2}}\d\d(?: ?[a-z]{{4}})?(?: ?\d){{10,26}}{_END}",
    ),  # an IBAN in lower case
    ("BANK", rf"(?i:{_ACCOUNT}\W{{0,6}})({_DIGITS})"),
    (  # any long run of capitals, small letters and digits
        "KEY",
        rf"(?:(?<![{_WORD}+/=\\-])|{_ESCAPE})"
        r"(?=[\w+/-]{0,80}\d)(?=[\w+/-]{0,80}[a-z])(?=[\w+/-]{0,80}[A-Z])[A-Za-z0-9+/_-]{32,}={0,2}",
    ),
    (  # also after "Visa-", but not inside a UUID
        "CARD",
        rf"(?:(?<![A-Za-z0-9])(?<![0-9a-f]{{4}}-)|{_ESCAPE}){_NOT_A_HASH}"
        rf"(?:\d{{13,19}}|\d{{4}}(?:{_GAP}\d{{4,6}}){{2}}(?:{_GAP}\d{{1,4}}){{0,2}})(?![A-Za-z0-9-])",
    ),
    ("ID", rf"{_START}\d{{3}}-\d\d-\d{{4}}{_END}"),
    ("PHONE", rf"{_START}\+\d(?:(?:{_GAP}|[()]){{0,2}}\d){{6,14}}(?!\d)"),
    (
        "PHONE",
        rf"{_START}{_NOT_A_HASH}(?:1{_GAP})?(?:\(\d{{2,4}}\) ?|\d{{3}}{_GAP}?)\d{{3,4}}{_GAP}?\d{{4}}{_END}",
    ),
    ("PHONE", rf"{_START}(?<![.:])0\d(?:(?:{_GAP}|/)?\d){{7,10}}(?![{_WORD}:-])"),  # with a trunk prefix
)
_NUMBERS = ("BANK", "CARD", "PHONE", "ID")
_SECRET_FIELD = re.compile(rf"{_NAMED}$|authorization", re.IGNORECASE)
_ACCOUNT_FIELD = re.compile(_ACCOUNT, re.IGNORECASE)
_FIELD_NAME = re.compile("[a-z_]+")
_SAME_FIELD = ("value", "new", "old", "current")
"""Keys that say no more than the one above them, as in {"password": {"new": ...}}."""
_PLACEHOLDER = re.compile(r"\[[A-Z]+-\d+\]")
_FRAGMENT = re.compile(r"(?<=“)[^“”]{3,80}(?=”)|\b\d{2,6}(?:[ -]\d{1,6}){1,5}\b|\w[\w@.+-]{4,}\w")


@cache
def _built_in() -> list[tuple[str, re.Pattern[str]]]:
    return [(kind, re.compile(pattern)) for kind, pattern in _PATTERNS]


class Redactor:
    """The same value always gets the same placeholder, such as [EMAIL-1]."""

    def __init__(self, own: Iterable[str] = ()) -> None:
        self._patterns = [*(("PRIVATE", re.compile(pattern)) for pattern in own), *_built_in()]
        self._placeholders: dict[tuple[str, str], str] = {}
        self._counts: Counter[str] = Counter()

    def __call__(self, value: Any) -> Any:
        """Text, or any JSON value.

        A summary cuts a secret short, and a finding quotes part of one, where no pattern can see what it was. So all of
        `value` is searched first, and pieces of what was found are replaced too.
        """
        found: dict[str, str] = {}
        return _mapped(self._searched(value, found), lambda text: _without_pieces(text, found))

    def _searched(self, value: Any, found: dict[str, str], name: str = "") -> Any:
        if isinstance(value, dict):
            return {
                key if _FIELD_NAME.fullmatch(key) else self._searched(key, found): self._searched(
                    inner, found, name if key in _SAME_FIELD else key
                )
                for key, inner in value.items()
            }
        if isinstance(value, list | tuple):
            return [self._searched(inner, found, name) for inner in value]
        if type(value) is int and (text := self._searched(str(value), found, name)) != str(value):
            return text
        if not isinstance(value, str) or not value:
            return value
        if _SECRET_FIELD.search(name):
            return found.setdefault(value, self._placeholder("KEY", value))
        if _ACCOUNT_FIELD.search(name) and re.fullmatch(_DIGITS, value):
            return found.setdefault(value, self._placeholder("BANK", value))
        for kind, pattern in self._patterns:
            value = pattern.sub(partial(self._replaced, kind, found), value)
        return value

    def _replaced(self, kind: str, found: dict[str, str], match: re.Match[str]) -> str:
        group = 1 if match.lastindex and kind != "PRIVATE" else 0
        if not (secret := match[group]) or _PLACEHOLDER.fullmatch(secret):
            return match[0]
        cut = match.string.startswith("…", match.end())
        whole = next((whole for whole in found if whole.startswith(secret)), secret) if cut else secret
        placeholder = found[whole] = found.get(whole) or self._placeholder(kind, secret)
        start, end = (at - match.start() for at in match.span(group))
        return match[0][:start] + placeholder + match[0][end:]

    def _placeholder(self, kind: str, secret: str) -> str:
        plain = (
            re.sub(rf"{_GAP}|\W", "", secret)
            if kind in _NUMBERS
            else secret.lower()
            if kind == "EMAIL"
            else secret
        )
        if (kind, plain) not in self._placeholders:
            self._counts[kind] += 1
            self._placeholders[kind, plain] = f"[{kind}-{self._counts[kind]}]"
        return self._placeholders[kind, plain]


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [_mapped(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


def _without_pieces(text: str, found: dict[str, str]) -> str:
    """A piece with no digit or @ counts only where it was cut off, or any word of an address would go."""

    def replaced(match: re.Match[str]) -> str:
        piece, cut = match[0].lower(), text.startswith("…", match.end())
        telling = cut or "@" in piece or any(map(str.isdigit, piece))
        wholes = (
            whole for whole in found if piece == whole.lower() or (telling and piece in whole[:300].lower())
        )
        return found[whole] if (whole := next(wholes, None)) else match[0]

    return _FRAGMENT.sub(replaced, text) if found else text
