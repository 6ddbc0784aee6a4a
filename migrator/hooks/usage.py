"""Reads how many tokens a model call used, from a reply in any vendor's or framework's shape."""

from collections.abc import Mapping

_USAGE_FIELDS = ("usage", "usage_metadata", "usageMetadata", "token_usage")
# LangChain keeps a vendor's usage in the first, and a serialised message's fields in the others.
_WRAPPER_FIELDS = ("response_metadata", "data", "kwargs")
_TOTALS = ("total_tokens", "totalTokens", "total_token_count", "totalTokenCount")
_PARTS = (
    # Anthropic leaves the tokens of its cache out of `input_tokens`.
    ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
    ("prompt_tokens", "completion_tokens"),
)
MOST_TOKENS = 10**12


def tokens_of(reply: object) -> int:
    """Returns the input and output tokens that a reply or a message reports, or 0 if it reports none."""
    for holder in (reply, *(_field(reply, name) for name in _WRAPPER_FIELDS)):
        if holder is None:
            continue
        for name in _USAGE_FIELDS:
            usage = _field(holder, name)
            if usage is not None and (tokens := _total(usage)):
                return tokens
    return 0


def _total(usage: object) -> int:
    totals = [_count(usage, name) for name in _TOTALS]
    sums = [sum(_count(usage, name) for name in names) for names in _PARTS]
    return max(totals) or max(sums)


def _count(usage: object, name: str) -> int:
    count = _field(usage, name)
    if isinstance(count, int) and 0 < count < MOST_TOKENS:
        return count
    return 0


def _field(holder: object, name: str) -> object:
    if isinstance(holder, Mapping):
        return holder.get(name)
    return getattr(holder, name, None)
