from copy import deepcopy
from itertools import product

import pytest

from migrator.core.model_settings import canonical_settings, translate_settings

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
BOOK = {"type": "function", "function": {"name": "book"}}
PAY = {"type": "function", "function": {"name": "pay"}}
FLAT_TOOLS = [{"type": "function", "name": "book"}, {"type": "function", "name": "pay"}]


def calling(*names):
    config = {"mode": "ANY"}
    if names:
        config["allowed_function_names"] = list(names)
    return {"tool_config": {"function_calling_config": config}}


SAME_SETTINGS = {
    "effort": {
        "chat": {"reasoning_effort": "low"},
        "responses": {"reasoning": {"effort": "low"}},
        "anthropic": {"output_config": {"effort": "low"}},
        "gemini": {"thinking_config": {"thinking_level": "LOW"}},
    },
    "no reasoning": {
        "chat": {"reasoning_effort": "none"},
        "gemini": {"thinking_config": {"thinking_budget": 0}},
    },
    "token limit": {
        "responses": {"max_output_tokens": 50},
        "anthropic": {"max_tokens": 50},
        "gemini": {"max_output_tokens": 50},
    },
    "verbosity and JSON": {
        "chat": {"verbosity": "low", "response_format": {"type": "json_object"}},
        "responses": {"text": {"verbosity": "low", "format": {"type": "json_object"}}},
    },
    "schema": {
        "chat": {
            "response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": SCHEMA}}
        },
        "responses": {"text": {"format": {"type": "json_schema", "name": "reply", "schema": SCHEMA}}},
        "anthropic": {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
        "gemini": {"response_mime_type": "application/json", "response_json_schema": SCHEMA},
    },
    "stop": {
        "chat": {"stop": ["END"]},
        "anthropic": {"stop_sequences": ["END"]},
        "gemini": {"stop_sequences": ["END"]},
    },
    "any tool": {
        "chat": {"tool_choice": "required"},
        "responses": {"tool_choice": "required"},
        "anthropic": {"tool_choice": {"type": "any"}},
        "gemini": calling(),
    },
    "one tool": {
        "chat": {"tool_choice": BOOK},
        "responses": {"tool_choice": {"type": "function", "name": "book"}},
        "anthropic": {"tool_choice": {"type": "tool", "name": "book"}},
        "gemini": calling("book"),
    },
    "some tools": {
        "chat": {
            "tool_choice": {
                "type": "allowed_tools",
                "allowed_tools": {"mode": "required", "tools": [BOOK, PAY]},
            }
        },
        "responses": {"tool_choice": {"type": "allowed_tools", "mode": "required", "tools": FLAT_TOOLS}},
        "gemini": calling("book", "pay"),
    },
    "one call at a time": {
        "chat": {"tool_choice": "auto", "parallel_tool_calls": False},
        "anthropic": {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}},
    },
}


@pytest.mark.parametrize("spellings", SAME_SETTINGS.values(), ids=SAME_SETTINGS)
def test_each_spelling_translates_to_every_other(spellings):
    untouched = deepcopy(spellings)
    for source, target in product(spellings, repeat=2):
        assert translate_settings(spellings[source], target) == spellings[target]
        assert canonical_settings(spellings[source]) == canonical_settings(spellings[target])
    assert spellings == untouched


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ("max_tokens", "max_tokens"),
        ("max_completion_tokens", "max_completion_tokens"),
        ("max_output_tokens", "max_completion_tokens"),
    ],
)
def test_the_chat_api_gets_its_own_names_for_the_token_limit_unchanged(given, sent):
    assert translate_settings({given: 9}, "chat") == {sent: 9}
    assert canonical_settings({given: 9}) == {"max_tokens": 9}


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic", "gemini"])
def test_unknown_and_malformed_settings_pass_unchanged(api):
    settings = {"min_p": 0.1, "reasoning": "lots", "text": [1], "tool_choice": 7}
    assert translate_settings(settings, api) == settings


def test_a_summary_of_reasoning_is_asked_only_of_the_api_that_has_one():
    settings = {"reasoning": {"effort": "high", "summary": "auto"}}
    assert translate_settings(settings, "responses") == settings
    assert translate_settings(settings, "chat") == {"reasoning_effort": "high"}
