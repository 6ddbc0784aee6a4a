"""Replaces secrets, and people's contact and payment details, with placeholders.

It uses patterns, so it finds only what has a recognisable form.
"""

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
# What may separate the groups of digits in a number, written as itself or as a JSON escape.
_GAP = r"(?:[ .\u00a0\u2010-\u2013-]|\\u(?:00a0|201[0-3]))"
_SECRET_NAME = (
    r"(?:api[ _-]?key|(?:access|secret|private)[ _-]?key|secret|token|pass(?:word|code|phrase)|pwd"
    r"|(?<![a-z])(?:pin|cv[vc]))"
)
_ACCOUNT_NAME = r"(?<![a-z])(?:account|acct|routing|sort[ _]code|iban)[a-z_ ]{0,12}"
_DIGITS = r"\d[\d -]{4,24}\d"
_EQUALS_OR_IS = r"""\\?["']?(?:\s{0,3}[:=]|\s{1,3}is:?)\s{0,3}\\?["']?"""
_ESCAPED_LETTER = r"\\u(?!0040)[0-9a-fA-F]{4}"
_DOMAIN = (
    rf"(?:@|\\u0040|%40)(?:[\w-]|{_ESCAPED_LETTER}){{1,63}}(?:\.(?:[\w-]|{_ESCAPED_LETTER}){{1,63}}){{1,8}}"
)
_IBAN = r"[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?"

# Each entry is a placeholder's label and a pattern. Where a pattern has a group, only the group is replaced.
_PATTERNS = (
    ("KEY", r"(?s:-----BEGIN [A-Z ]*PRIVATE KEY-----(?:.*?-----END [A-Z ]*PRIVATE KEY-----|.*))"),
    ("MEDIA", r"data:[\w.+-]{1,40}/[\w.+-]{1,60};base64,[A-Za-z0-9+/=]+"),
    ("KEY", r"://[^\s/:@]{0,100}:([^\s/@]{1,200})@"),  # a password in a URL
    ("KEY", r"hooks\.slack\.com/services/([\w/]+)"),
    ("EMAIL", rf"(?:(?<![\w.%+\\-])|{_ESCAPE})(?:[\w.%+-]|{_ESCAPED_LETTER}){{1,64}}{_DOMAIN}"),
    # an address at the end of a long run of letters in another script
    ("EMAIL", rf"(?<![{_WORD}.%+\\-])[{_WORD}.%+-]{{1,64}}{_DOMAIN}"),
    (  # vendors' prefixes
        "KEY",
        rf"{_START}(?:(?:sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|hf|whsec|npm)[-_]|AKIA|ASIA|AIza)[{_WORD}-]{{8,}}",
    ),
    ("KEY", rf"{_START}eyJ[\w-]{{6,}}\.[\w-]{{6,}}(?:\.[{_WORD}-]*)?"),  # a JSON web token
    ("KEY", r"(?i:\b(?:bearer|basic) )((?=[\w.~+/=-]{0,200}[\d=_])[\w.~+/=-]{8,})"),
    # "token is x7f2", but not "token is expired"
    (
        "KEY",
        rf"""(?i:{_SECRET_NAME}{_EQUALS_OR_IS})((?=[^\s"',;]{{0,100}}[\d_!@#$%^&*-])[^\s"',;\\]{{3,}}(?<![.)}}]))""",
    ),
    ("KEY", r"""(?i:pass(?:word|code|phrase)\\?["']?\s{0,3}[:=]\s{0,3}\\?["']?)([^\s"',;\\]{3,})"""),
    ("BANK", rf"{_START}{_IBAN}(?![{_WORD}])"),
    # an IBAN in lower case
    ("BANK", rf"{_START}{_NOT_A_HASH}[a-z]{{2}}\d\d(?: ?[a-z]{{4}})?(?: ?\d){{10,26}}{_END}"),
    ("BANK", rf"(?i:{_ACCOUNT_NAME}\W{{0,6}})({_DIGITS})"),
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
    (
        "PHONE",
        rf"{_START}(?<![.:])0\d(?:(?:{_GAP}|/)?\d){{7,10}}(?![{_WORD}:-])",
    ),  # with a trunk prefix
)
_NUMERIC_KINDS = ("BANK", "CARD", "PHONE", "ID")
_SECRET_FIELD = re.compile(rf"{_SECRET_NAME}$|authorization", re.IGNORECASE)
_ACCOUNT_FIELD = re.compile(_ACCOUNT_NAME, re.IGNORECASE)
_FIELD_NAME = re.compile("[a-z_]+")
_GENERIC_KEYS = ("value", "new", "old", "current")
"""These keys take their meaning from the key above them, as in {"password": {"new": ...}}."""
_PLACEHOLDER = re.compile(r"\[[A-Z]+-\d+\]")
_FRAGMENT = re.compile(r"(?<=“)[^“”]{3,80}(?=”)|\b\d{2,6}(?:[ -]\d{1,6}){1,5}\b|\w[\w@.+-]{4,}\w")


@cache
def _built_in_patterns() -> list[tuple[str, re.Pattern[str]]]:
    return [(kind, re.compile(pattern)) for kind, pattern in _PATTERNS]


class Redactor:
    """Redacts text and JSON values. The same secret always gets the same placeholder, such as [EMAIL-1]."""

    def __init__(self, custom_patterns: Iterable[str] = ()) -> None:
        custom = [("PRIVATE", re.compile(pattern)) for pattern in custom_patterns]
        self._patterns = custom + _built_in_patterns()
        self._placeholders: dict[tuple[str, str], str] = {}
        self._counts: Counter[str] = Counter()
        self._exempt: set[str] = set()

    def exempt(self, public: Any) -> None:
        """Leave alone, from now on, whatever a pattern finds in `public`, such as the support address in a prompt."""
        found: dict[str, str] = {}
        self._redact_value(public, found)
        self._exempt.update(found)

    def __call__(self, value: Any) -> Any:
        """Return a redacted copy of a string or of any JSON value.

        A summary may cut a secret short, and a finding may quote part of one, which no pattern would recognise. So
        all of `value` is searched first, and then fragments of the secrets that were found are replaced too.
        """
        found: dict[str, str] = {}
        redacted = self._redact_value(value, found)
        return _map_strings(redacted, lambda text: _redact_fragments(text, found))

    def _redact_value(self, value: Any, found: dict[str, str], name: str = "") -> Any:
        """Redact the value of the field `name`, and add each secret and its placeholder to `found`."""
        if isinstance(value, dict):
            return self._redact_object(value, found, name)
        if isinstance(value, list | tuple):
            return [self._redact_value(inner, found, name) for inner in value]
        if type(value) is int:
            digits = str(value)
            redacted = self._redact_value(digits, found, name)
            return value if redacted == digits else redacted
        if not isinstance(value, str) or not value:
            return value
        if _SECRET_FIELD.search(name):
            return found.setdefault(value, self._placeholder("KEY", value))
        if _ACCOUNT_FIELD.search(name) and re.fullmatch(_DIGITS, value):
            return found.setdefault(value, self._placeholder("BANK", value))
        for kind, pattern in self._patterns:
            value = pattern.sub(partial(self._redact_match, kind, found), value)
        return value

    def _redact_object(self, value: dict[str, Any], found: dict[str, str], name: str) -> dict[str, Any]:
        """Redact an object's values, and those of its keys that are not plain field names."""
        redacted = {}
        for key, inner in value.items():
            inner_name = name if key in _GENERIC_KEYS else key
            if not _FIELD_NAME.fullmatch(key):
                key = self._redact_value(key, found)
            redacted[key] = self._redact_value(inner, found, inner_name)
        return redacted

    def _redact_match(self, kind: str, found: dict[str, str], match: re.Match[str]) -> str:
        """Return the matched text with a placeholder in place of its secret."""
        group = 1 if match.lastindex and kind != "PRIVATE" else 0
        secret = match[group]
        if not secret or secret in self._exempt or _PLACEHOLDER.fullmatch(secret):
            return match[0]
        whole = secret
        if match.string.startswith(
            "…", match.end()
        ):  # it was cut short, so it may be the start of a known secret
            whole = next((known for known in found if known.startswith(secret)), secret)
        if whole not in found:
            found[whole] = self._placeholder(kind, secret)
        start = match.start(group) - match.start()
        end = match.end(group) - match.start()
        return match[0][:start] + found[whole] + match[0][end:]

    def _placeholder(self, kind: str, secret: str) -> str:
        """Return the secret's placeholder. The spacing of a number and the case of an email address do not count."""
        if kind in _NUMERIC_KINDS:
            secret = re.sub(rf"{_GAP}|\W", "", secret)
        elif kind == "EMAIL":
            secret = secret.lower()
        if (kind, secret) not in self._placeholders:
            self._counts[kind] += 1
            self._placeholders[kind, secret] = f"[{kind}-{self._counts[kind]}]"
        return self._placeholders[kind, secret]


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_strings(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [_map_strings(inner, change) for inner in value]
    if isinstance(value, str):
        return change(value)
    return value


def _redact_fragments(text: str, found: dict[str, str]) -> str:
    """Replace each fragment of a secret in `found` with that secret's placeholder.

    A fragment with no digit or @ counts only where it was cut off. Otherwise every word of an address would go.
    """
    if not found:
        return text

    def redact(match: re.Match[str]) -> str:
        fragment = match[0].lower()
        is_cut_off = text.startswith("…", match.end())
        is_distinctive = is_cut_off or "@" in fragment or any(map(str.isdigit, fragment))
        for secret, placeholder in found.items():
            if fragment == secret.lower() or (is_distinctive and fragment in secret[:300].lower()):
                return placeholder
        return match[0]

    return _FRAGMENT.sub(redact, text)
