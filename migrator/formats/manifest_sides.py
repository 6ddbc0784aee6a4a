"""Works out each side of a manifest from its evidence: the requests that were sent, or what a recording says.

What the evidence does not show is None, which a manifest lists as unknown.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from migrator.core.instructions import Instructions
from migrator.core.manifests import SETTING_FACTS, Manifest
from migrator.core.request_settings import AnsweredCall, RecordedSettings
from migrator.core.values import JsonObject, to_json
from migrator.formats.manifest_facts import facts_from_instructions

_REQUEST_FACTS = ("prompt", "tools", "model", "provider", "api_version", "returned_model", *SETTING_FACTS)


@dataclass(frozen=True, slots=True)
class ManifestSide:
    """The instructions on one side of a change, with the facts that the app or the operator gave of it."""

    instructions: Instructions
    handover: str
    given: JsonObject

    def as_written(self, default_model: str | None) -> JsonObject:
        """Returns the facts that the instructions set. `default_model` is what is asked if they name none."""
        return facts_from_instructions(self.instructions, self.handover, {"model": default_model})

    def as_recorded(self, recorded: RecordedSettings) -> JsonObject:
        """Returns the facts of turns that the app served. A part that the instructions leave empty was the app's own."""
        own = self.instructions
        settings = recorded.without(own.model).settings | own.model
        given = self.given | {"model": self.given.get("model") or recorded.model or None}
        facts = facts_from_instructions(replace(own, model=settings), self.handover, given)
        if "name" not in own.model and not given["model"]:
            facts["model"] = None
        unsaid = ["tools"] if recorded.is_whole else ["tools", *SETTING_FACTS]
        return facts | {name: None for name in unsaid if not facts[name]}

    def as_sent(self, calls: Sequence[AnsweredCall]) -> JsonObject:
        """Returns the facts of a replay. An agent that did not speak in it has those of its instructions."""
        if not calls:
            facts = facts_from_instructions(self.instructions, self.handover, self.given)
            return facts | dict.fromkeys(_REQUEST_FACTS)
        given = self.given | {"returned_model": _names(call.returned_model for call in calls)}
        if sent := [call.sent for call in calls if call.sent]:
            given["provider"] = _names(request.provider for request in sent)
            given["api_version"] = _names(request.api_version for request in sent)
        main = self.instructions
        agents = {name: _with_sent_model(agent, name, calls) for name, agent in main.agents.items()}
        return facts_from_instructions(
            replace(_with_sent_model(main, "", calls), agents=agents), self.handover, given
        )


def _with_sent_model(instructions: Instructions, agent: str, calls: Sequence[AnsweredCall]) -> Instructions:
    """Returns an agent's instructions with the model and settings that its requests had."""
    sent = [call.sent for call in calls if call.sent and call.agent == agent]
    if not sent:
        return instructions
    model: JsonObject = {}
    for name in dict.fromkeys(name for request in sent for name in request.settings):
        model[name] = _one_or_each([request.settings[name] for request in sent if name in request.settings])
    # Only the main agent's model is known before the change, unless the instructions name another's.
    if (not agent or "name" in instructions.model) and (names := _names(request.model for request in sent)):
        model["name"] = names
    return replace(instructions, model=model)


def _one_or_each(values: list[object]) -> object:
    distinct = list({to_json(value): value for value in values}.values())
    return distinct[0] if len(distinct) == 1 else {"varied": distinct}


def _names(names: Iterable[str | None]) -> str | None:
    return ", ".join(sorted({name for name in names if name})) or None


def edited_facts(old: ManifestSide, new: ManifestSide, default_model: str | None) -> list[str]:
    """Returns the facts in which the two sides' instructions differ, whatever was sent or recorded."""
    written = Manifest.of(old.as_written(default_model), new.as_written(default_model), {})
    on_one_side = [name for name in written.unknown if written.before[name] != written.after[name]]
    return written.changed + on_one_side


def with_pinned_facts(
    facts: JsonObject, side: ManifestSide, edited: Sequence[str], default_model: str | None
) -> JsonObject:
    """Fills in, from a session's pin, each unknown fact that a run edits. The run knows what it replaces."""
    pinned = side.as_written(default_model)
    return facts | {name: pinned[name] for name in edited if facts[name] is None}
