"""Finds a value that both replies state, but of different things, such as a fee that is now what the refund was."""

import re
from collections.abc import Iterator

from migrator.checks.rules.facts import Fact, FactKind
from migrator.checks.rules.prose import FUNCTION_WORDS, stem, words
from migrator.checks.rules.text import Text

_BREAK = re.compile(r"\n|[.!?] |[。;]")
_CLAUSE_BREAK = re.compile(r"\n|[.!?] |[。;,、(]| (?:and|but|or|while|plus) ")
_LONGEST_LABEL = 200

_ValuesByLabel = dict[str, dict[str, Fact]]
"""Maps each word beside a value, and each whole phrase, to the values that it stands beside."""


def swapped_values(was: Text, now: Text, kind: FactKind) -> Iterator[tuple[Fact, Fact]]:
    """Yield the old and the new value of each thing whose new value belonged to something else."""
    olds = [fact for fact in was.facts if fact.kind is kind]
    news = [fact for fact in now.facts if fact.kind is kind]
    values = {fact.readings[0] for fact in olds}
    if len(values) < 2 or values.isdisjoint(fact.readings[0] for fact in news):
        return
    before = _values_by_label(was, olds)
    after = _values_by_label(now, news)
    shared = [label for label in after if label in before]
    # A value is not swapped if some word labels it, and no other value, on both sides.
    unchanged = [after[label] for label in shared if after[label].keys() == before[label].keys()]
    swapped = values - {value for labelled in unchanged if len(labelled) == 1 for value in labelled}
    for label in shared:
        if after[label].keys().isdisjoint(before[label]) and swapped.issuperset(after[label]):
            yield next(iter(before[label].values())), next(iter(after[label].values()))


def _values_by_label(text: Text, facts: list[Fact]) -> _ValuesByLabel:
    by_label: _ValuesByLabel = {}
    edges = [0, *(edge for fact in facts for edge in (fact.start, fact.end)), len(text.lowered)]
    gaps = [text.lowered[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    for index, fact in enumerate(facts):
        leading = _split_gap(gaps[index][-_LONGEST_LABEL:], between_values=index > 0)[-1]
        trailing = _split_gap(gaps[index + 1][:_LONGEST_LABEL], between_values=index + 1 < len(facts))[0]
        said = words(f"{leading} {trailing}")
        labels = [stem(word) for word in said if word not in FUNCTION_WORDS]
        # In "Plan A" and "small red box", no one word need tell the rows apart.
        if labels:
            labels.insert(0, " ".join(said))
        for label in labels:
            by_label.setdefault(label, {}).setdefault(fact.readings[0], fact)
    return by_label


def _split_gap(gap: str, *, between_values: bool) -> list[str]:
    """Split the text beside a value. Two values in one sentence each keep to their own clause."""
    pieces = _BREAK.split(gap)
    return _CLAUSE_BREAK.split(gap) if between_values and len(pieces) == 1 else pieces
