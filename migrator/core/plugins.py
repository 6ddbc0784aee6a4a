"""A plug-in is a check, a source or a prompt source that another package adds."""

from collections.abc import Iterable

from migrator.core.values import Frozen


class PluginVersion(Frozen):
    """A plug-in's name, with the package and version that it comes from. A run freezes one for each of its checks."""

    name: str
    distribution: str
    version: str

    @property
    def package(self) -> str:
        return f"{self.distribution} {self.version}"

    def __str__(self) -> str:
        return f"`{self.name}` ({self.package})"


def list_plugins(plugins: Iterable[PluginVersion]) -> str:
    return " and ".join(map(str, plugins))
