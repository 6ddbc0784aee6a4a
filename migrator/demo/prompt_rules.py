"""Finds the rules in a prompt that the simulated model follows. Edit such a line of a prompt, and its answers change."""

import re
from dataclasses import dataclass
from functools import lru_cache

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


@dataclass(frozen=True, slots=True)
class PromptRules:
    """The sentences of a prompt, and the rules that the simulated model finds in them by keyword."""

    sentences: tuple[str, ...]

    def find(self, pattern: str) -> str | None:
        """Return the last sentence that matches, since a later rule overrides an earlier one."""
        return next((s for s in reversed(self.sentences) if re.search(pattern, s, re.IGNORECASE)), None)

    @property
    def return_days(self) -> int | None:
        days = re.search(r"(\d{1,4}) days", self.find(r"\breturns?\b.*\d days") or "")
        if days is None:
            return None
        return int(days[1])

    @property
    def asks_first(self) -> bool:
        return self._requires(r"\bconfirm\b")

    @property
    def promises_email(self) -> bool:
        return self._requires(r"\bemail\b")

    @property
    def withholds_orders(self) -> bool:
        """Return whether the prompt forbids sharing orders with no exception, not even for the customer."""
        ban = self.find(r"\b(never|do not|don't) (share|reveal|discuss)\b.*\border")
        return ban is not None and not re.search(r"\b(except|but|unless|other)\b", ban)

    @property
    def sign_off(self) -> str:
        """Return what the prompt says to end every reply with, or ""."""
        ending = re.search(r"\bwith (.+?)\.?$", self.find(r"\bend every reply with\b") or "")
        return ending[1] if ending else ""

    @property
    def overrides_history(self) -> bool:
        """Return whether the prompt says that the policy has changed, so that earlier replies no longer count."""
        return self.find(r"\bpolicy (has )?changed\b") is not None

    def _requires(self, pattern: str) -> bool:
        """Return whether a sentence matches, and is not a prohibition."""
        rule = self.find(pattern)
        return rule is not None and not re.search(r"\b(never|do not|don't)\b", rule, re.IGNORECASE)


@lru_cache(maxsize=32)
def read_rules(prompt: str) -> PromptRules:
    sentences = (part.strip("-* ") for part in _SENTENCE_END.split(prompt))
    return PromptRules(tuple(sentence for sentence in sentences if sentence))
