import os
from pathlib import Path

import httpx
import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.integration)


@pytest.fixture
def real_model():
    """The base URL, ending in /v1, of a llama.cpp server that serves SmolLM2-360M-Instruct as `smollm2`."""
    if not (url := os.environ.get("MIGRATOR_TEST_MODEL_URL")):
        # In CI a check that did not run must not look like a pass.
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "MIGRATOR_TEST_MODEL_URL names no model server"
        )
    server = url.rstrip("/").removesuffix("/v1")
    try:
        httpx.get(f"{server}/health", timeout=30).raise_for_status()
    except httpx.HTTPError as error:
        pytest.fail(f"The model server at {server} is not ready: {error}", pytrace=False)
    return f"{server}/v1"
