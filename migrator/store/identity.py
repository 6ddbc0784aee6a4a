"""Tells one store from another, so that a spooled turn goes only to its own."""

from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from migrator.store.sql import Sql
from migrator.text import public_url

_LOCATING_PARAMETERS = ("host", "hostaddr", "port", "dbname", "options", "service")
"""The parameters of a PostgreSQL address that choose a database. The others may contain a secret."""


@dataclass(frozen=True, slots=True)
class StoreIdentity:
    """The facts by which one store is told from another."""

    address: str
    id: str = ""
    """An id that is made with the store, and that its backups and copies keep. It is empty if unknown."""
    place: str = ""
    """Names the file or the server's database, whichever address it was reached by."""

    def is_same_store(self, other: "StoreIdentity") -> bool:
        """Whether both have the same id, and also the same address or place.

        If an id is unknown, the address decides. No one part is enough: a tunnel gives two stores one address,
        and staging may be a copy of production.
        """
        if not (self.id and other.id):
            return self.address == other.address
        same_place = bool(self.place) and self.place == other.place
        return self.id == other.id and (self.address == other.address or same_place)


def address_of(url: str) -> str:
    """Returns the parts of a URL that say where the store is, without any secret."""
    if url.startswith("sqlite"):
        return url
    query = parse_qsl(url.rpartition("@")[2].partition("?")[2])
    locating = urlencode(sorted(pair for pair in query if pair[0] in _LOCATING_PARAMETERS))
    if not locating:
        return public_url(url)
    return f"{public_url(url)}?{locating}"


def stored_id(sql: Sql) -> str:
    """Returns the store's id, or "" if its schema has none or this role may not read it."""
    if not sql.has_privilege("SELECT", "store_id"):
        return ""
    return str(sql.rows("SELECT coalesce(max(id), '') FROM store_id")[0][0])
