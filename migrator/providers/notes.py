"""Says how a request as it was sent differs from the history and settings that it was made from."""

from collections.abc import Iterator

from migrator.core.messages import Message
from migrator.core.models import Request
from migrator.core.request_settings import SentSettings
from migrator.formats.codecs.neutral import content_to_parts
from migrator.formats.codecs.outgoing import Dialect

_BUILT_IN_TOOL_PARTS = ("_call", "_tool_use", "_tool_result", "executable_code", "code_execution_result")


def notes_on_changes(
    request: Request, dialect: Dialect, initial: Dialect, sent: SentSettings
) -> tuple[str, ...]:
    """Return the notes for a report. `initial` is the dialect from before the server rejected anything."""
    return (
        *_notes_on_history(request.messages, dialect),
        *_notes_on_rejections(request, dialect, initial),
        *_notes_on_omissions(request, sent),
    )


def _notes_on_omissions(request: Request, sent: SentSettings) -> Iterator[str]:
    instructions = request.instructions
    if left_out := request.recorded.without(instructions.model).without(sent.settings).settings:
        names = " and ".join(f"`{name}`" for name in left_out)
        yield f"The recording's {names} could not be sent in a replay on this API."
    if sent.provider == "anthropic" and any(tool["function"].get("strict") for tool in instructions.tools):
        yield "The tools were sent to this API without `strict`."


def _notes_on_history(messages: tuple[Message, ...], dialect: Dialect) -> Iterator[str]:
    if dialect.merges_system_messages and any(message.role == "system" for message in messages):
        yield "This server takes no system message after the prompt, so each was merged into a user message."
    user_positions = (position for position, message in enumerate(messages) if message.role == "user")
    earlier_turns = messages[: max(user_positions, default=0)]
    if any(message.signed for message in earlier_turns):
        yield "Signed thinking of earlier turns was left out, since it is bound to the instructions above it."
    if any(map(_used_built_in_tool, messages)):
        yield "Earlier uses of a vendor's built-in tools, such as a web search, were left out. The replies were sent."


def _used_built_in_tool(message: Message) -> bool:
    if message.role != "assistant":
        return False
    parts = content_to_parts(message.raw.get("content"))
    return any(part["type"].endswith(_BUILT_IN_TOOL_PARTS) for part in parts)


def _notes_on_rejections(request: Request, dialect: Dialect, initial: Dialect) -> Iterator[str]:
    """Yield the changes that the app's own requests need too."""
    if request.schema:
        return
    if dialect.token_limit != initial.token_limit:
        yield (
            f"This server takes the token limit only as `{dialect.token_limit}`, so it was renamed. "
            "A run does not rename it: write that name in the instructions."
        )
    if dialect.needs_short_call_ids:
        yield "This server takes only call ids of nine letters and digits. The app must send such ids too."
    if dialect.reasoning == "always":
        yield "This server needs `reasoning_content` with every earlier reply. The app must send it too."
