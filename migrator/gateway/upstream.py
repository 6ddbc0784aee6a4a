"""Turns a request's path into an address at the upstream. No path leads to another host, or out of the base path."""

import re
from urllib.parse import unquote

from yarl import URL

from migrator.core.errors import InputError

_VERSION = re.compile(r"v\d+\w*")
_SEPARATORS = re.compile(r"[/\\;]")
_PRINTABLE = re.compile(r"[!-~]*")
_MOST_DECODINGS = 4


class Upstream:
    """The base URL of the model API, as its vendor's SDK would be given it."""

    def __init__(self, base_url: str) -> None:
        """Checks the URL, and raises InputError if it is unusable. The error omits it, since it may contain a key."""
        try:
            url = URL(base_url.strip())
        except ValueError:
            url = URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise InputError("--upstream is not a URL.", hint="For example: https://api.openai.com/v1")
        if url.user or url.password or url.query_string or url.fragment:
            raise InputError(
                "--upstream must have no user, password, query or fragment.",
                hint="The gateway passes on the key and the query of each request.",
            )
        self._origin = url.origin()
        self._base_path = url.raw_path.rstrip("/")

    def __str__(self) -> str:
        return f"{self._origin}{self._base_path}"

    def url_for(self, path: str, query: str) -> URL | None:
        """Returns the address for a path and query as they were sent, or None if the path could lead elsewhere."""
        if not path.startswith("/") or not _PRINTABLE.fullmatch(path + query) or _may_climb(path):
            return None
        return URL.build(
            scheme=self._origin.scheme,
            authority=self._origin.raw_authority,
            path=self._base_path + self._below_base(path),
            query_string=query,
            encoded=True,
        )

    def _below_base(self, path: str) -> str:
        """Returns the path without a prefix that the base path already has, such as `/v1`."""
        if path.startswith(f"{self._base_path}/"):
            return path.removeprefix(self._base_path)
        if _VERSION.fullmatch(self._base_path.rpartition("/")[2]) and path.startswith("/v1/"):
            return path.removeprefix("/v1")
        return path


def _may_climb(path: str) -> bool:
    """Whether a server could find `..` in the path. Each proxy on the way may decode it once more."""
    for _ in range(_MOST_DECODINGS):
        decoded = unquote(path)
        if decoded == path:
            return any(segment.strip("\0\t ") == ".." for segment in _SEPARATORS.split(path))
        path = decoded
    return True
