"""Generates the JSON Schemas of the files that migrator reads and writes.

Run it as `python -m migrator.api.schemas DIR`.
"""

import json
import sys
from pathlib import Path

from pydantic import BaseModel

from migrator.config.load_instructions import InstructionsFile
from migrator.config.settings import Config
from migrator.core.manifests import Manifest
from migrator.core.reports import Report
from migrator.core.runbook import Runbook
from migrator.core.snapshots import Summary
from migrator.hooks.client_thread import HookRunner
from migrator.hooks.server import create_app

_MODELS: dict[str, type[BaseModel]] = {
    "config": Config,
    "instructions": InstructionsFile,
    "manifest": Manifest,
    "replay-report": Report,
    "runbook": Runbook,
    "snapshot-summary": Summary,
}


def schemas() -> dict[str, str]:
    """Returns the text of each schema, and of the hook server's OpenAPI document, by file name."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    documents = {
        f"{name}.schema.json": dialect | model.model_json_schema() for name, model in _MODELS.items()
    }
    unopened_runner = HookRunner(None, "default", None, 0, None)
    documents["serve.openapi.json"] = create_app(unopened_runner, "", 0).openapi()
    return {name: json.dumps(document, indent=2) + "\n" for name, document in documents.items()}


if __name__ == "__main__":
    for name, text in schemas().items():
        Path(sys.argv[1], name).write_text(text, "utf-8")
