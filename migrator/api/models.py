"""Opens the models that the config names, each when it is first needed."""

from collections.abc import Callable
from contextlib import AsyncExitStack

from migrator.api.secrets import secret
from migrator.config.load_settings import ConfigFile
from migrator.config.settings import ModelConfig, Playback
from migrator.core.errors import InputError
from migrator.core.models import Model, ModelRole
from migrator.formats.promptkit import read_recording
from migrator.providers.playback import PlaybackModel
from migrator.providers.rate_limit import PaceKeeper


class Models:
    def __init__(self, config: ConfigFile) -> None:
        self._config = config
        self.shared_pace: Callable[[str], PaceKeeper] | None = None
        """Set where other processes call the same models, and so must be paced with."""
        self._live: dict[ModelRole, Model] = {}
        self._closers = AsyncExitStack()

    @property
    def has_analyst(self) -> bool:
        return self._config.config.models.analyst is not None

    def settings(self, role: ModelRole) -> ModelConfig | Playback:
        models = self._config.config.models
        if settings := models.agent if role == "agent" else models.analyst:
            return settings
        raise InputError(f"No {role} model is set up.", hint=f"Add [models.{role}] to migrator.toml.")

    def live(self, role: ModelRole) -> Model:
        """That it is never playback is what keeps a recording from satisfying a gate."""
        if role not in self._live:
            if isinstance(settings := self.settings(role), Playback):
                raise InputError(
                    "The agent plays a recording back. That ignores the prompt, so it cannot check a change.",
                    hint="Name a real model in [models.agent].",
                )
            self._live[role] = self.open(role, settings)
        return self._live[role]

    def open(self, name: str, settings: ModelConfig | Playback) -> Model:
        if isinstance(settings, Playback):
            return PlaybackModel(read_recording(self._config.folder / settings.recording), settings)
        # Late, since httpx is slow to import and a rollback needs none of it.
        from migrator.providers.client import ModelClient

        key = secret(f"models.{name}.api_key_env", settings.api_key_env)
        model = ModelClient(name, settings, key, self.shared_pace(name) if self.shared_pace else None)
        self._closers.push_async_callback(model.close)
        return model

    async def close(self) -> None:
        await self._closers.aclose()
