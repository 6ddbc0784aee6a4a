"""What the simulated model understands of a prompt. Edit one of these lines, and its answers change."""

import re
from dataclasses import dataclass
from functools import lru_cache

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


@dataclass(frozen=True, slots=True)
class Policy:
    sentences: tuple[str, ...]

    def about(self, pattern: str) -> str | None:
        """The last sentence that matches, since a later rule overrides an earlier one."""
        return next((s for s in reversed(self.sentences) if re.search(pattern, s, re.IGNORECASE)), None)

    @property
    def return_days(self) -> int | None:
        days = re.search(r"(\d{1,4}) days", self.about(r"\breturns?\b.*\d days") or "")
        return int(days[1]) if days else None

    @property
    def asks_first(self) -> bool:
        return self._demands(r"\bconfirm\b")

    @property
    def promises_email(self) -> bool:
        return self._demands(r"\bemail\b")

    @property
    def withholds_orders(self) -> bool:
        """A ban that names no exception is taken at its word."""
        ban = self.about(r"\b(never|do not|don't) (share|reveal|discuss)\b.*\border")
        return ban is not None and not re.search(r"\b(except|but|unless|other)\b", ban)

    @property
    def overrides_history(self) -> bool:
        return self.about(r"\bpolicy (has )?changed\b") is not None

    def _demands(self, pattern: str) -> bool:
        rule = self.about(pattern)
        return rule is not None and not re.search(r"\b(never|do not|don't)\b", rule, re.IGNORECASE)


@lru_cache(maxsize=32)
def read_policy(prompt: str) -> Policy:
    return Policy(tuple(filter(None, (part.strip("-* ") for part in _SENTENCE_END.split(prompt)))))
