"""Reads and replaces the text of a LangChain system message, which may be a list of content blocks."""

from typing import Any

from langchain_core.messages import BaseMessage, SystemMessage

Block = str | dict[str, Any]
_BETWEEN_BLOCKS = "\n"


def prompt_text(message: BaseMessage | None) -> str:
    if message is None:
        return ""
    if isinstance(message.content, str):
        return message.content
    return _joined(message.content)


def with_text(message: SystemMessage | None, text: str) -> SystemMessage:
    """Returns a copy of the message that says `text`, and keeps its cache breakpoints."""
    if message is None:
        return SystemMessage(text)
    if isinstance(message.content, str):
        return message.model_copy(update={"content": text})
    blocks = _around_unchanged_blocks(message.content, text)
    if _joined(blocks) != text:
        blocks = _in_place_of(message.content, text)
    return message.model_copy(update={"content": blocks})


def _text_of(block: Block) -> str:
    if isinstance(block, str):
        return block
    return str(block.get("text", ""))


def _joined(blocks: list[Block]) -> str:
    return _BETWEEN_BLOCKS.join(filter(None, map(_text_of, blocks)))


def _around_unchanged_blocks(blocks: list[Block], text: str) -> list[Block]:
    """Keeps each block that `text` still has, so that a cached part stays apart from one that differs by user."""
    result: list[Block] = []
    replaced: list[Block] = []
    rest = _BETWEEN_BLOCKS + text + _BETWEEN_BLOCKS
    for block in blocks:
        before, found, after = rest.partition(_BETWEEN_BLOCKS + _text_of(block) + _BETWEEN_BLOCKS)
        if not found or not _text_of(block):
            replaced.append(block)
            continue
        result += [*_in_place_of(replaced, before.removeprefix(_BETWEEN_BLOCKS)), block]
        replaced = []
        rest = _BETWEEN_BLOCKS + after
    return result + _in_place_of(replaced, rest.removeprefix(_BETWEEN_BLOCKS).removesuffix(_BETWEEN_BLOCKS))


def _in_place_of(blocks: list[Block], text: str) -> list[Block]:
    """Returns one block of `text` with the keys of the old text blocks, and then the blocks that are not text."""
    others = [block for block in blocks if isinstance(block, dict) and "text" not in block]
    if not text.strip():
        return [*others]
    keys: dict[str, Any] = {"type": "text"}
    for block in blocks:
        if isinstance(block, dict) and "text" in block:
            keys |= block
    return [keys | {"text": text}, *others]
