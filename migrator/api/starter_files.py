"""Writes the starter files of `migrator init`. It overwrites none."""

import json
import re
import tomllib
from importlib.resources import files
from pathlib import Path

from migrator.api.onboarding.choices import Choices, ModelChoice
from migrator.config.document import read_text
from migrator.core.errors import InputError
from migrator.core.instructions import normalize_prompt
from migrator.core.values import JsonObject

FIRST_RUNBOOK = Path("runbooks/first.yaml")
OBSERVED_RUNBOOK = Path("runbooks/observed.yaml")
PROMPTS = Path("runbooks/prompts")

_CONFIG = """\
# Paths are relative to this file. The store holds conversations: keep .migrator/ out of version control.
store = "sqlite:///.migrator/store.db"

[targets.{target}]
{source}
production = false
# Tools that only look things up. Any other counts as state-changing.
read_only_tools = []

# An analyst writes snapshot summaries and judges turns. Use a strong model, never a small one.
# Without it, summaries are extracted by code, and rules check calls, refusals and figures but not meaning:
# a session whose replies are reworded is then screened, not verified.
# [models.analyst]
# api = "openai"
# model = "a-strong-model"
# api_key_env = "OPENAI_API_KEY"

# [models.agent] replays turns, so it is the model that your agent runs on.
# If that section is missing, `migrator init --model NAME` adds it.
"""
_AGENT_MODEL = """\
[models.agent]
{settings}
# input_price = 2.50    # per million tokens, for estimates and limits.cost
# output_price = 10.00
# currency = "USD"      # what those prices are in; none is assumed
"""


def config_text(choices: Choices, target: str) -> str:
    """Returns a migrator.toml. It names a model only if it is known where that is."""
    source: JsonObject = {"source": "builtin"}
    if choices.sessions:
        source = {
            "source": choices.framework,
            "url": choices.sessions.url,
            "url_env": choices.sessions.url_env,
        }
    if not re.fullmatch(r"[A-Za-z0-9_-]+", target):
        target = _quoted(target)
    text = _CONFIG.format(target=target, source=_toml_lines(source))
    if choices.model.api:
        text += _AGENT_MODEL.format(settings=_toml_lines(choices.model.settings()))
    return text


def add_agent_model(config: Path, model: ModelChoice) -> None:
    """Adds [models.agent] at the end of a config that has none."""
    addition = "\n" + _AGENT_MODEL.format(settings=_toml_lines(model.settings()))
    try:
        # Read as strict UTF-8, since the addition would garble a file in any other encoding.
        tomllib.loads(config.read_text("utf-8-sig") + addition)
        with config.open("a", encoding="utf-8") as file:
            file.write(addition)
    except (OSError, ValueError):
        hint = f"Give it these settings yourself:{addition.rstrip()}"
        raise InputError.at(config, None, "[models.agent] cannot be added at its end", hint=hint) from None


def _toml_lines(settings: JsonObject) -> str:
    return "\n".join(f"{key} = {_quoted(value)}" for key, value in settings.items() if value)


def _quoted(text: str) -> str:
    """Returns a string as TOML and YAML spell it."""
    return json.dumps(text, ensure_ascii=False)


def runbook_text(target: str, prefix: str = "") -> str:
    """Returns the first runbook. `prefix` begins the names of its two prompts."""
    text = _starter(FIRST_RUNBOOK).replace(" prompts/", f" prompts/{prefix}")
    if target != "default":
        text = text.replace("\nreason:", f"\ntarget: {_quoted(target)}\nreason:")
    return text


def sample_prompts() -> dict[Path, str]:
    """Returns two prompts to try migrator with, for a folder that has no app."""
    return {path: _starter(path) for path in (PROMPTS / "v1.md", PROMPTS / "v2.md")}


def _starter(path: Path) -> str:
    return files("migrator.api").joinpath("starter", *path.parts).read_text("utf-8")


def files_for_prompt(prompt: str, target: str) -> dict[Path, str]:
    """Returns a runbook, today's prompt and a copy of it to edit, in that order.

    If v1.md already has another prompt, all three get other names.
    """
    for runbook, prefix in ((FIRST_RUNBOOK, ""), (OBSERVED_RUNBOOK, "observed-")):
        today = PROMPTS / f"{prefix}v1.md"
        if not today.exists() or normalize_prompt(read_text(today)) == normalize_prompt(prompt):
            new = PROMPTS / f"{prefix}v2.md"
            return {runbook: runbook_text(target, prefix), today: f"{prompt}\n", new: f"{prompt}\n"}
    hint = f"Move it away, or save under a name of your own: migrator adopt --observed --save {PROMPTS}/today.yaml"
    raise InputError.at(
        today, None, "has another prompt than the observed one, and is not overwritten", hint=hint
    )


def write_new(texts: dict[Path, str]) -> dict[Path, bool]:
    """Writes each file that does not exist, and returns whether each was written."""
    written = {}
    for path, text in texts.items():
        try:
            written[path] = not (path.exists() or path.is_symlink())
            if written[path]:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("x", encoding="utf-8") as file:
                    file.write(text)
        except OSError as error:
            raise InputError.at(path, None, f"cannot be written: {error.strerror}") from None
    return written
