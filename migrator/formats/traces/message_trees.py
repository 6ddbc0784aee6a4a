"""Follows one branch of a chat whose edited and regenerated messages were exported as a tree, with parent ids."""

from typing import Any

from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_object, as_text, first_present, to_epoch_seconds

PARENT_KEYS = (
    "parent",
    "parentId",
    "parent_id",
    "parentMessageId",
    "parent_message_id",
    "parentUuid",
    "parent_message_uuid",
)
ID_KEYS = ("messageId", "message_id", "uuid", "id")
_CURRENT_KEYS = (
    "currNode",
    "currentNode",
    "current_node",
    "currentId",
    "current_id",
    "activeNodeId",
    "headId",
    "current_leaf_message_uuid",
)
_TIME_KEYS = ("timestamp", "createdAt", "created_at", "create_time")


def current_branch(messages: list[Any], chat: JsonObject) -> list[Any]:
    """Return the messages on the branch that `chat` names as current, or else on the latest one.

    A list that is not one tree is returned as it is.
    """
    nodes = [message for message in messages if isinstance(message, dict) and _has_place_in_tree(message)]
    if not any(map(_parent_id, nodes)):
        return messages
    by_id = {_id(node): node for node in nodes}
    if len(by_id) < len(nodes) or not _is_one_tree(by_id):
        return messages
    branch: dict[str, JsonObject] = {}
    node_id = _current_id(chat, by_id)
    while node_id in by_id and node_id not in branch:
        branch[node_id] = by_id[node_id]
        node_id = _parent_id(by_id[node_id])
    # Only a prompt can stand outside the tree. With any other such message, the order would be a guess.
    others = [message for message in messages if not _has_place_in_tree(as_object(message))]
    if any(as_object(message).get("role") not in ("system", "developer") for message in others):
        return messages
    return others + [node for node in reversed(branch.values()) if node.get("type") != "root"]


def _id(message: JsonObject) -> str:
    return as_text(first_present(message, *ID_KEYS))


def _parent_id(message: JsonObject) -> str:
    return as_text(first_present(message, *PARENT_KEYS))


def _has_place_in_tree(message: JsonObject) -> bool:
    if not _id(message):
        return False
    return any(key in message for key in PARENT_KEYS) or message.get("role") == "user"


def _is_one_tree(by_id: dict[str, JsonObject]) -> bool:
    """Return whether every message but an opening one names the message before it.

    Some apps give a parent only to a reply, or give a call's parallel results one parent. Those are not branches.
    """
    openings = [node for node in by_id.values() if _parent_id(node) not in by_id]
    if len({_parent_id(node) for node in openings}) != 1:
        return False
    result_parents = [_parent_id(node) for node in by_id.values() if node.get("role") == "tool"]
    if len(set(result_parents)) < len(result_parents):
        return False
    has_later_question = any(
        node.get("role") == "user" and _parent_id(node) in by_id for node in by_id.values()
    )
    return len(openings) == 1 or has_later_question


def _current_id(chat: JsonObject, by_id: dict[str, JsonObject]) -> str:
    named = as_text(first_present(chat, *_CURRENT_KEYS))
    if named in by_id:
        return named
    parent_ids = {_parent_id(node) for node in by_id.values()}
    leaves = [node for node_id, node in by_id.items() if node_id not in parent_ids]
    return _id(max(reversed(leaves), key=lambda node: to_epoch_seconds(first_present(node, *_TIME_KEYS))))
