"""A runbook's `sessions` key, which narrows a run to some of the sessions that are on `from`."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from migrator.core.attributes import attribute_text, check_name, first_met, first_unmet
from migrator.core.quantities import Duration
from migrator.core.values import Frozen

_Value = str | bool | float


def _value_texts(given: object) -> list[str]:
    values = given if isinstance(given, list) else [given]
    if not values:
        raise ValueError("give at least one value")
    return list(dict.fromkeys(map(attribute_text, values)))


def _distinct_ids(given: object) -> list[str]:
    # An empty list must not come to mean every session.
    if not isinstance(given, list) or not given:
        raise ValueError("give a list of at least one id, or the name of a file with an id on each line")
    if not all(isinstance(session_id, str) and session_id for session_id in given):
        raise ValueError("an id is text, and is not empty")
    return list(dict.fromkeys(given))


_Conditions = dict[
    Annotated[str, AfterValidator(check_name)],
    Annotated[list[str], BeforeValidator(_value_texts, json_schema_input_type=_Value | list[_Value])],
]
_Ids = Annotated[list[str], BeforeValidator(_distinct_ids, json_schema_input_type=str | list[str | int])]


def _is_empty(value: object) -> bool:
    return not value


class LeftOut(NamedTuple):
    """Why a session is outside a cohort: the key under `sessions` that keeps it out, and any attribute that decided."""

    key: Literal["ids", "where", "exclude"]
    attribute: str = ""


class SessionFilter(Frozen):
    """Limits a run to sessions by their attributes, their ids and their last activity. All that is given must hold."""

    active_within: Duration | None = None
    where: _Conditions = Field(
        default={}, exclude_if=_is_empty, description="A session needs one of the values of each attribute."
    )
    exclude: _Conditions = Field(
        default={}, exclude_if=_is_empty, description="A session with any one of these values is left out."
    )
    ids: _Ids = Field(
        default=[], exclude_if=_is_empty, description="Session ids, or a file with an id on each line."
    )

    @property
    def is_partial(self) -> bool:
        """Whether ids or attributes can keep a session out. `active_within` does not count, since a new one is active."""
        return bool(self.where or self.exclude or self.ids)

    @property
    def attribute_names(self) -> list[str]:
        """Returns the attributes that `why_out` looks at."""
        return list(self.where | self.exclude)

    def why_out(self, session_id: str, attributes: Mapping[str, str]) -> LeftOut | None:
        """Returns why a session's id or attributes keep it out of the cohort, or None if they do not."""
        if self.ids and session_id not in self._listed:
            return LeftOut("ids")
        if name := first_unmet(self.where, attributes):
            return LeftOut("where", name)
        if name := first_met(self.exclude, attributes):
            return LeftOut("exclude", name)
        return None

    def describe(self, reason: LeftOut) -> str:
        """Words a reason with the runbook's values. The session's own stay out of logs, since `erase` must remove them."""
        if reason.key == "ids":
            return "not listed in `ids`"
        if reason.key == "where":
            return f"{reason.attribute} is not {' or '.join(self.where[reason.attribute])}"
        return f"excluded, as {reason.attribute} is {' or '.join(self.exclude[reason.attribute])}"

    @cached_property
    def _listed(self) -> frozenset[str]:
        return frozenset(self.ids)
