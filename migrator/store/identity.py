"""Tells one store from another, so that a spooled turn goes only to its own."""

from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from migrator.store.sql import Sql
from migrator.text import public_url

_LOCATING = ("host", "hostaddr", "port", "dbname", "options", "service")
"""The parameters of a PostgreSQL address that choose a database. Others may hold a secret."""


@dataclass(frozen=True, slots=True)
class StoreIdentity:
    address: str
    id: str = ""
    """Made with the store, and kept by its backups and copies. Empty if it is not known."""
    place: str = ""
    """The file, or the server's database. It is the same by any address."""

    def is_same_store(self, other: "StoreIdentity") -> bool:
        """No one part is enough: a tunnel gives two stores one address, and staging may be a copy of production."""
        if not (self.id and other.id):
            return self.address == other.address
        same_place = bool(self.place) and self.place == other.place
        return self.id == other.id and (self.address == other.address or same_place)


def address_of(url: str) -> str:
    """Returns what of a URL says where the store is, without any secret."""
    if url.startswith("sqlite"):
        return url
    query = parse_qsl(url.rpartition("@")[2].partition("?")[2])
    locating = urlencode(sorted(pair for pair in query if pair[0] in _LOCATING))
    return f"{public_url(url)}?{locating}" if locating else public_url(url)


def stored_id(sql: Sql) -> str:
    if not sql.may("SELECT", "store_id"):
        return ""
    return str(sql.rows("SELECT coalesce(max(id), '') FROM store_id")[0][0])
