"""Says in which order a list is shown."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class SortOrder:
    """The column that a list is sorted by, named by its title in lower case. Rows with no value there come last."""

    by: str
    descending: bool = False

    def to_sql(self, expression: str) -> str:
        """Returns a term of ORDER BY, given the expression for the column."""
        direction = "DESC" if self.descending else "ASC"
        return f"{expression} {direction} NULLS LAST"
