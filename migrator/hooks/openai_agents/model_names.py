"""Reads the name of an Agents SDK model, and gives it another while keeping the app's client."""

import copy
from dataclasses import dataclass, replace
from typing import Self

from agents import Model, ModelProvider, OpenAIResponsesModel


def is_routed(model: object) -> bool:
    """Whether the model goes through LiteLLM or any-llm, whose names start with a provider, as in `openai/gpt-4.1`."""
    return any(kind.__name__ in ("LitellmModel", "AnyLLMModel") for kind in type(model).__mro__)


def base_url_of(model: object) -> str:
    return str(getattr(getattr(model, "_client", model), "base_url", None) or "")


@dataclass(frozen=True)
class NamedModel:
    """A model, with the name that its vendor knows it by."""

    model: Model
    name: str | None
    own_spelling: str = ""
    """The name as the app spells it, with any providers in front."""
    provider: ModelProvider | None = None
    """What turned the app's string into the model, or None if the app gave the model as an object."""

    @classmethod
    def of(cls, model: Model, selection: Model | str | None, provider: ModelProvider | None) -> Self:
        full_name = getattr(model, "model", selection)
        if not isinstance(full_name, str):
            return cls(model, None)
        name = full_name
        if is_routed(model):
            name = full_name.split("/", 1)[-1]
        if isinstance(selection, Model):
            return cls(model, name, full_name)
        return cls(model, name, selection or full_name, provider)

    @property
    def why_fixed(self) -> str:
        """Returns why the model cannot be given another name, or "" if it can."""
        if self.name is None:
            return "the app's model object has no `model` attribute to change"
        # The Responses API of Azure takes the deployment from the body.
        if "/deployments/" in base_url_of(self.model) and not isinstance(self.model, OpenAIResponsesModel):
            return "the client's address names an Azure deployment, which decides the model"
        return ""

    def renamed(self, name: str) -> Self | None:
        """Returns the model of that name, or None if the app's cannot be changed to it."""
        if self.name is not None and name in (self.name, self.own_spelling):
            return replace(self, name=name)
        if self.why_fixed:
            return None
        spelling = self._with_providers(name)
        if self.provider is None:
            model = copy.copy(self.model)
            model.model = spelling  # type: ignore[attr-defined]
            return replace(self, model=model, name=name)
        model = self.provider.get_model(spelling)
        sent = self.of(model, spelling, self.provider).name
        if sent == self.name and not spelling.endswith(f"/{sent}"):
            return None  # the app's provider gives one model, whatever it is asked for
        return replace(self, model=model, name=name)

    def _with_providers(self, name: str) -> str:
        """Puts the app's providers in front of a name, apart from those that the name has of its own."""
        own_name = self.name or ""
        if not self.own_spelling.endswith(f"/{own_name}"):
            return name
        providers = self.own_spelling.removesuffix(f"/{own_name}").split("/")
        if name.startswith(f"{providers[0]}/"):
            return name
        given = max(0, name.count("/") - own_name.count("/"))
        kept = providers[: max(0, len(providers) - given)]
        return "/".join([*kept, name])
