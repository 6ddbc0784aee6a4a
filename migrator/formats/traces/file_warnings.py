"""Collects warnings about files and rows, in a space that does not grow with their number."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

_MOST_PLACES = 20
_MOST_CAUSES = 30


class FileWarnings:
    """Gives one warning for each cause, which names the first places that had it and counts the rest."""

    def __init__(self) -> None:
        self._places: defaultdict[str, list[str]] = defaultdict(list)
        self._counts: Counter[str] = Counter()

    def add(self, place: object, cause: str) -> None:
        self._counts[cause] += 1
        if len(self._places[cause]) < _MOST_PLACES:
            self._places[cause].append(str(place))

    def pass_over(self, path: object, reason: str) -> None:
        """Note that a file or a folder was not read."""
        self.add(path, f"passed over: {reason}")

    def __iter__(self) -> Iterator[str]:
        for cause, places in islice(self._places.items(), _MOST_CAUSES):
            named = ", ".join(places)
            if more := self._counts[cause] - len(places):
                named += f" and {more:,} more"
            yield f"{named}: {cause}"
        if len(self._places) > _MOST_CAUSES:
            yield f"{len(self._places) - _MOST_CAUSES:,} more kinds of warning about the files"
