"""`migrator show` prints one session."""

from migrator.cli import json_output
from migrator.cli.command import Invocation, command
from migrator.cli.options import session_argument
from migrator.cli.render.sessions import render_session
from migrator.cli.render.timelines import encode_timeline


@command("show", examples=["migrator show chat-42"])
@session_argument
async def show(invocation: Invocation, session_id: str) -> None:
    """Print a session's instructions, attributes, timeline and messages."""
    view = await invocation.sessions.show(session_id)
    timeline = await invocation.sessions.timeline(view.transcript)
    document = json_output.encode_session(view.transcript, view.instructions, view.state.pin)
    document["attributes"] = view.attributes
    digests = [entry.digest for entry in timeline.entries]
    if pin := view.state.pin:
        digests += [pin.digest, view.state.served]
    names = await invocation.sessions.instruction_names(digests)
    invocation.emit(document | encode_timeline(timeline), render_session(view, timeline, names))
