"""Turns the ordered rows of one session into messages, pairing tool calls with their results."""

from itertools import zip_longest
from typing import Any

from migrator.core.messages import TEXT_PARTS
from migrator.core.values import JsonObject
from migrator.formats.codecs import decode_messages, neutral
from migrator.formats.lenient_json import as_list, as_object, first_present, parse_if_json
from migrator.formats.traces.tables.rows import MessageRow

_PART_TYPES = (
    *TEXT_PARTS,
    "image",
    "image_url",
    "input_image",
    "file",
    "thinking",
    "tool_use",
    "tool_result",
)
_RESULT_KEYS = ("result", "output", "response")


def rows_to_messages(rows: list[MessageRow]) -> list[JsonObject]:
    """Return the rows' messages in the neutral form. Raises InputError, which names the row."""
    history = _RowHistory()
    for row, following in zip_longest(rows, rows[1:]):
        try:
            history.add(row, is_answered=bool(following and following.role not in ("user", "system")))
        except ValueError as error:
            raise row.error(str(error).removeprefix("message 1: ")) from None
    return history.messages


class _RowHistory:
    """The messages of the rows that have been added so far."""

    def __init__(self) -> None:
        self.messages: list[JsonObject] = []
        self._open_calls: list[JsonObject] = []
        self._call_count = 0

    def add(self, row: MessageRow, *, is_answered: bool) -> None:
        """Add a row. `is_answered` says whether the agent goes on in the next one. Raises ValueError."""
        text = row.cells.get("content", "")
        if not row.role:
            if not as_object(text):
                raise ValueError(
                    "there is no role column, and the text is not a message as JSON; see --column role=NAME"
                )
            self._append(as_object(text))
        elif row.makes_call:
            self._add_calls(row, is_answered)
        elif row.role == "tool":
            self._add_result(row)
        elif "tool_calls" in row.cells or "arguments" in row.cells:
            raise ValueError(f"a {row.role} message cannot make a tool call")
        elif "result" in row.cells:
            raise ValueError(
                "this row has a tool's result and no call; if that column is not one, give --column result="
            )
        else:
            self._append({"role": row.role, "content": _content(text)})

    def _append(self, raw: JsonObject) -> None:
        for message in decode_messages([raw]):
            if message.role == "user":
                self._open_calls = []
            self.messages.append(message.raw)

    def _add_calls(self, row: MessageRow, is_answered: bool) -> None:
        text = row.cells.get("content")
        logged = _logged_calls(row)
        if row.role == "call" and row.cells.keys().isdisjoint(("tool_calls", "arguments")):
            text = None  # it was the call, or its arguments
        if "result" in row.cells:
            if len(logged) > 1:
                raise ValueError("this row has one result for several tool calls")
            logged[0]["result"] = row.cells["result"]
        calls = list(map(self._new_call, logged))
        results = [
            neutral.tool_result(call["id"], one[key])
            for call, one in zip(calls, logged, strict=True)
            for key in _RESULT_KEYS
            if one.get(key) is not None
        ]
        # A row that has the results and ends its turn is the whole reply, so its text came after them.
        answer = text if results and not is_answered else None
        message = {
            "role": "assistant",
            "content": _content(text) if text and not answer else None,
            "tool_calls": calls,
        }
        if self.messages and self.messages[-1].get("tool_calls"):  # parallel calls, with a row each
            message = neutral.merge_replies([self.messages.pop(), message])
        self.messages += [message, *results]
        answered = {result["tool_call_id"] for result in results}
        self._open_calls += [call for call in calls if call["id"] not in answered]
        if answer:
            self._append({"role": "assistant", "content": _content(answer)})

    def _new_call(self, logged: JsonObject) -> JsonObject:
        function = as_object(logged.get("function")) or logged
        name = first_present(function, "name", "tool_name", "toolName", "tool", "function")
        if not isinstance(name, str):
            raise ValueError("a tool call in this row has no name; see --column tool=NAME")
        self._call_count += 1
        call_id = (
            first_present(logged, "call_id", "tool_call_id", "toolCallId", "id") or f"call_{self._call_count}"
        )
        arguments = first_present(function, "arguments", "args", "parameters", "params", "input")
        return neutral.tool_call(call_id, name, arguments)

    def _add_result(self, row: MessageRow) -> None:
        call = self._take_open_call(row)
        if call is None and "arguments" in row.cells:  # the row is both the call and its result
            call = self._new_call(_call_in_columns(row))
            self.messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        call_id = call["id"] if call else row.cells.get("call_id")
        output = row.cells.get("result") or row.cells.get("content", "")
        name = _tool_name(row)
        self.messages.append(neutral.tool_result(call_id, output, {"name": name} if name else None))

    def _take_open_call(self, row: MessageRow) -> JsonObject | None:
        """Find the call that a result answers: the one with its id, or else the earliest of its tool."""
        if call_id := row.cells.get("call_id"):
            matching = [call for call in self._open_calls if call["id"] == call_id]
        else:
            matching = [
                call for call in self._open_calls if _tool_name(row) in (None, call["function"]["name"])
            ]
        if not matching:
            return None
        self._open_calls.remove(matching[0])
        return matching[0]


def _tool_name(row: MessageRow) -> str | None:
    return row.cells.get("tool") or row.cells.get("name")


def _call_in_columns(row: MessageRow) -> JsonObject:
    return {"id": row.cells.get("call_id"), "name": _tool_name(row), "arguments": row.cells.get("arguments")}


def _logged_calls(row: MessageRow) -> list[JsonObject]:
    """Return a row's calls, which are JSON in one cell, or else one call spread over several."""
    cell = row.cells.get("tool_calls")
    if cell is None:
        if row.role != "call" or "arguments" in row.cells:
            return [_call_in_columns(row)]
        if _tool_name(row):
            return [_call_in_columns(row) | {"arguments": row.cells.get("content")}]
        cell = row.cells.get("content", "")
    calls = as_list(cell) or [as_object(cell)]
    if not all(call and isinstance(call, dict) for call in calls):
        raise ValueError(
            'the tool calls are not JSON such as [{"name": "find", "arguments": {}}], or were cut short'
        )
    if len(calls) == 1:
        return [{"id": row.cells.get("call_id"), **calls[0]}]
    return calls


def _content(text: str) -> Any:
    """Return a cell's text, or its parts if it is a vendor's list of them. Any other JSON is what someone said."""
    parts = parse_if_json(text) if text.startswith("[") else None
    if isinstance(parts, list) and parts and all(map(_is_part, parts)):
        return parts
    return text


def _is_part(value: object) -> bool:
    return isinstance(value, dict) and value.get("type") in _PART_TYPES
