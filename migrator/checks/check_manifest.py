"""Builds the manifest of one check, so that a reader can see what differs besides the instructions."""

from collections.abc import Sequence
from dataclasses import replace

from migrator.checks.inputs import CheckInput
from migrator.core.checks import CheckKind
from migrator.core.manifests import Manifest
from migrator.core.request_settings import AnsweredCall, RecordedSettings
from migrator.core.sessions import Transcript
from migrator.core.values import JsonObject
from migrator.formats.manifest_facts import collect_provenance, facts_from_transcript
from migrator.formats.manifest_sides import ManifestSide, edited_facts, with_pinned_facts
from migrator.formats.recorded_settings import read_recorded_settings


def check_manifest(
    check: CheckInput, candidate: Transcript | None, calls: Sequence[AnsweredCall]
) -> Manifest:
    """Set the recording beside the requests that were sent, or beside the `candidate` recording of a comparison."""
    reported = _reported(check.transcript)
    old = ManifestSide(check.old, check.old_handover, check.old_facts | reported)
    # A replay is given what the recording was given, so the app's facts differ only where it is told so.
    new = ManifestSide(check.new, check.new_handover, old.given | check.new_facts)
    edited = edited_facts(old, new, check.default_model)

    def as_served(side: ManifestSide, recorded: RecordedSettings) -> JsonObject:
        facts = side.as_recorded(recorded)
        if check.is_pinned:
            return with_pinned_facts(facts, side, edited, check.default_model)
        return facts

    before = as_served(old, read_recorded_settings(check.transcript.record))
    if candidate:
        second = replace(new, given=_reported(candidate))
        after = second.as_recorded(read_recorded_settings(candidate.record)) | check.new_facts
    elif check.level == "protocol":  # playback sends nothing
        after = new.as_sent(())
    elif check.kind is CheckKind.WATCH:  # the new side is the real turns, and the old side is a replay
        before = replace(old, given=old.given | {"model": check.default_model}).as_sent(
            _of(calls, control=True)
        )
        after = as_served(
            replace(new, given=new.given | {"model": old.given.get("model")}), RecordedSettings()
        )
    else:
        after = new.as_sent(_of(calls, control=False))
    before |= facts_from_transcript(check.transcript)
    after |= facts_from_transcript(candidate or check.transcript)
    return Manifest.of(before, after, check.goal, edited).assuming(check.assumed_facts.difference(reported))


def _reported(transcript: Transcript) -> JsonObject:
    return {name: fact for name, fact in collect_provenance(transcript).items() if fact is not None}


def _of(calls: Sequence[AnsweredCall], *, control: bool) -> list[AnsweredCall]:
    return [call for call in calls if call.is_control == control]
