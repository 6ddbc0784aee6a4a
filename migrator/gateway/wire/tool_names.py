"""Renames tools and their arguments between the app's names and those that the model is given."""

import json
import re
from collections.abc import Mapping

from migrator.core.values import JsonObject
from migrator.hooks.name_translation import NameTranslation

_TOKEN = re.compile(r'\\.|["{}\[\],]|[^"{}\[\],\\]+', re.DOTALL)


class KeyRenamer:
    """Renames the top-level keys of a JSON object whose text comes in pieces, and leaves every other character.

    It holds back only a key that is not yet complete, so a call's arguments still stream.
    """

    def __init__(self, names: Mapping[str, str]) -> None:
        self._names = names
        self._depth = 0
        self._in_string = False
        self._awaits_key = False
        self._key = ""
        self._backslash = ""

    def feed(self, piece: str) -> str:
        """Takes the next piece, and returns the text that can be passed on."""
        if not self._names:
            return piece
        text = self._backslash + piece
        tokens = _TOKEN.findall(text)
        self._backslash = text[sum(map(len, tokens)) :]
        return "".join(map(self._take, tokens))

    def rename(self, text: str) -> str:
        """Renames the keys in the whole text, which may have been cut off."""
        return self.feed(text) + self._key + self._backslash

    def _take(self, token: str) -> str:
        if token == '"':
            self._in_string = not self._in_string
        elif not self._in_string:
            self._follow_structure(token)
            return token
        if not self._awaits_key:
            return token
        self._key += token
        return "" if self._in_string else self._finish_key()

    def _follow_structure(self, token: str) -> None:
        if token in ("{", "["):
            self._depth += 1
        elif token in ("}", "]"):
            self._depth -= 1
        if token in ("{", ","):
            self._awaits_key = self._depth == 1

    def _finish_key(self) -> str:
        key = self._key
        self._key = ""
        self._awaits_key = False
        try:
            return json.dumps(self._names[json.loads(key)], ensure_ascii=False)
        except (KeyError, ValueError):
            return key


class RenamedTools(NameTranslation):
    """Translates the names of tools and of their arguments in an API's JSON. It is false if none is renamed."""

    def __bool__(self) -> bool:
        return bool(self.tools)

    def key_renamer(self, name: object) -> KeyRenamer:
        return KeyRenamer(self.arguments.get(str(name), {}))

    def rename_tool(self, named: JsonObject) -> None:
        """Renames the tool in anything that has its `name`."""
        name = named.get("name")
        if isinstance(name, str):
            named["name"] = self.tools.get(name, name)

    def rename_call(self, call: JsonObject, arguments_key: str = "arguments") -> None:
        """Renames a whole call, whose arguments are an object or the text of one."""
        name = str(call.get("name"))
        if name not in self.tools:
            return
        self.rename_tool(call)
        match call.get(arguments_key):
            case str(text):
                call[arguments_key] = self.key_renamer(name).rename(text)
            case dict(given):
                names = self.arguments[name]
                call[arguments_key] = {names.get(key, key): value for key, value in given.items()}
