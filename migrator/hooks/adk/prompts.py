"""Finds an ADK agent's own prompt in a request, and replaces it. The text that ADK puts around it is kept."""

from collections.abc import Callable
from dataclasses import dataclass

from google.adk.agents import LlmAgent
from google.adk.models.llm_request import LlmRequest
from google.genai import types

_GAP = "\n\n"
_IDENTITY = 'You are an agent. Your internal name is "'
"""How the first paragraph that ADK appends to a prompt begins."""


@dataclass(frozen=True, slots=True)
class PromptParts:
    """An agent's prompt, by where ADK sends each part."""

    system: str
    """The part in the system instruction."""
    late: str = ""
    """The part in a message after the history. An `instruction` goes there if there is a `static_instruction` too."""

    @property
    def text(self) -> str:
        return _GAP.join(filter(None, (self.system, self.late)))


def own_prompt(agent: LlmAgent, instruction: str, is_known: Callable[[str], bool]) -> PromptParts:
    """Returns the agent's `static_instruction` and its filled `instruction`, or the one of them that was adopted."""
    if not agent.instruction:
        instruction = ""
    if not agent.static_instruction:
        return PromptParts(instruction)
    static = _GAP.join(_texts(agent.static_instruction))
    both = PromptParts(static, instruction)
    readings = (both, PromptParts(static), PromptParts("", instruction))
    return next((prompt for prompt in readings if is_known(prompt.text)), both)


def serve_prompt(request: LlmRequest, own: PromptParts, text: str) -> PromptParts:
    """Puts `text` in the place of the agent's own prompt, and returns it by its parts."""
    new = _split_like(own, text)
    if new.late != own.late:
        _replace_late_part(request, own.late, new.late)
    if new.system != own.system:
        system = _system_text(request)
        request.config.system_instruction = _replace_paragraphs(system, own.system, new.system)
    return new


def sent_prompt(request: LlmRequest, served: PromptParts) -> str:
    """Returns the request's system instruction, with the late part of the prompt put back if it is being sent."""
    system = _system_text(request)
    if served.late and _late_position(request, served.late) is not None:
        return _replace_paragraphs(system, served.system, served.text)
    return system


def _split_like(own: PromptParts, text: str) -> PromptParts:
    """Splits a new prompt so that an unchanged part stays where it is, which keeps the provider's cache in use."""
    if not own.late:
        return PromptParts(text)
    if not own.system:
        return PromptParts("", text)
    # A stored prompt has no space at either end.
    start = own.system.lstrip() + _GAP
    end = _GAP + own.late.rstrip()
    if text.startswith(start):
        return PromptParts(own.system, text.removeprefix(start))
    if text.endswith(end):
        return PromptParts(text.removesuffix(end), own.late)
    return PromptParts(text)


def _replace_paragraphs(system: str, old: str, new: str) -> str:
    """Replaces the agent's paragraphs of a system instruction. A global instruction before them may repeat them."""
    if not old:
        before, identity, after = system.partition(_IDENTITY)
        return _GAP.join(filter(None, (before.removesuffix(_GAP), new, identity + after)))
    padded = _GAP + system + _GAP
    start = padded.find(_GAP + old + _GAP + _IDENTITY)
    if start < 0:
        start = padded.rfind(_GAP + old + _GAP)
    if start < 0:
        return system  # an earlier plugin has rewritten it, and the check will say so
    return system[:start] + new + system[start + len(old) :]


def _replace_late_part(request: LlmRequest, old: str, new: str) -> None:
    position = _late_position(request, old)
    if position is None:
        return
    if new:
        request.contents[position].parts = _late_parts(new)
    else:
        del request.contents[position]


def _late_position(request: LlmRequest, text: str) -> int | None:
    parts = _late_parts(text)
    return next((number for number, content in enumerate(request.contents) if content.parts == parts), None)


def _late_parts(text: str) -> list[types.Part]:
    # This is private to ADK. Imported here, its loss would cost only the apps that have both kinds of instruction.
    from google.adk.flows.llm_flows.prompt._instructions import _label_dynamic_instruction

    return [types.Part(text=_label_dynamic_instruction(text))]


def _system_text(request: LlmRequest) -> str:
    return _GAP.join(_texts(request.config.system_instruction))


def _texts(content: object) -> list[str]:
    """Returns the text in any of the forms that Gemini's SDK takes as content."""
    match content:
        case str(text) | types.Part(text=str(text)) | {"text": str(text)} if text:
            return [text]
        case list(parts) | types.Content(parts=list(parts)) | {"parts": list(parts)}:
            return [text for part in parts for text in _texts(part)]
    return []
