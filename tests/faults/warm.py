"""Does once, before any fork, the importing and the building of models that each driver and worker would."""

from importlib import import_module

from pydantic import BaseModel

for name in (
    "api.executors",
    "api.runs",
    "cli.commands.drive",
    "cli.root",
    "cli.commands.serve",
    "rollout.driver",
    "rollout.executors.local",
    "rollout.executors.temporal",
    "providers.client",
    "store.postgres.store",
):
    import_module(f"migrator.{name}")


def _build(models):
    for model in models:
        if model.__module__.startswith("migrator."):
            model.model_rebuild()
        _build(model.__subclasses__())


_build(BaseModel.__subclasses__())
