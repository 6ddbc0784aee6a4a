"""Opens the models that the config names, each when it is first needed."""

from collections.abc import Callable
from contextlib import AsyncExitStack

from migrator.api.secrets import read_secret
from migrator.config.load_settings import ConfigFile
from migrator.config.model_config import ModelConfig, PlaybackConfig
from migrator.core.errors import InputError
from migrator.core.models import Model, ModelRole
from migrator.formats.promptkit import read_recording
from migrator.providers.playback import PlaybackModel
from migrator.providers.rate_limit import PaceKeeper


class Models:
    """The agent's model and the analyst, as the config sets them up."""

    def __init__(self, config: ConfigFile) -> None:
        self._config = config
        self.shared_pace: Callable[[str], PaceKeeper] | None = None
        """Makes a rate limit that is shared with other processes. It is set when they call the same models."""
        self._live: dict[ModelRole, Model] = {}
        self._closers = AsyncExitStack()

    @property
    def has_analyst(self) -> bool:
        return self._config.config.models.analyst is not None

    def settings(self, role: ModelRole) -> ModelConfig | PlaybackConfig:
        """Returns a role's settings. Raises InputError if the config has none."""
        models = self._config.config.models
        settings = models.agent if role == "agent" else models.analyst
        if settings:
            return settings
        hint = f"Add [models.{role}] to migrator.toml."
        if role == "agent":
            hint += " `migrator init` looks for it in your app, and prints the command that adds it."
        raise InputError(f"No {role} model is set up.", hint=hint)

    def live(self, role: ModelRole) -> Model:
        """Returns the real model for a role, and opens it on first use.

        It refuses playback. That is what keeps a recording from satisfying a gate.
        """
        if role not in self._live:
            settings = self.settings(role)
            if isinstance(settings, PlaybackConfig):
                raise InputError(
                    "The agent plays a recording back. That ignores the prompt, so it cannot check a change.",
                    hint="Name a real model in [models.agent].",
                )
            self._live[role] = self.open(role, settings, keeps_settings=role == "agent")
        return self._live[role]

    def open(
        self, name: str, settings: ModelConfig | PlaybackConfig, *, keeps_settings: bool = False
    ) -> Model:
        """Opens a new client for a model, or a player for a recording. `close` closes them all.

        With `keeps_settings`, the client never renames a setting that the server rejects.
        """
        if isinstance(settings, PlaybackConfig):
            return PlaybackModel(read_recording(self._config.folder / settings.recording), settings)
        # Imported here, since httpx is slow to import and a rollback needs none of it.
        from migrator.providers.client import ModelClient

        key = read_secret(f"models.{name}.api_key_env", settings.api_key_env)
        pace = self.shared_pace(name) if self.shared_pace else None
        model = ModelClient(name, settings, key, pace, keeps_settings=keeps_settings)
        self._closers.push_async_callback(model.close)
        return model

    async def close(self) -> None:
        await self._closers.aclose()
