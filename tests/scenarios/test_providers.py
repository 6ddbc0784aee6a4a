"""PromptArena's providers: where each one is sent, and with which key. Only servers on loopback are called."""

import json

import pytest

from migrator import InputError
from migrator.providers.vendors import VendorApi
from migrator.scenarios.load import load_suite
from tests.support import vendors

AZURE = "https://shop.openai.azure.com"
ON_AZURE = {"type": "azure", "endpoint": AZURE}
DEPLOYMENT = f"{AZURE}/openai/deployments/m/chat/completions?api-version="
OPENAI = "https://api.openai.com/v1/chat/completions"
ANTHROPIC = "https://api.anthropic.com/v1/messages"
GEMINI = "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions"
RESPONSES = {"api_mode": "responses"}
KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "AZURE_OPENAI_API_KEY", "OWN_KEY")


@pytest.fixture(autouse=True)
def _keys(monkeypatch):
    monkeypatch.delenv("AZURE_OPENAI_ENDPOINT", raising=False)
    for name in KEYS:
        monkeypatch.setenv(name, f"secret-{name}")


def arena(project, type="openai", **provider):  # noqa: A002
    turn = {
        "content": "Hello.",
        "assertions": [{"type": "content_includes", "params": {"patterns": "noted"}}],
    }
    files = {
        "provider.yaml": ("Provider", {"type": type, "model": "m", **provider}),
        "scenario.yaml": ("Scenario", {"turns": [turn]}),
        "arena.yaml": (
            "Arena",
            {"providers": [{"file": "provider.yaml"}], "scenarios": [{"file": "scenario.yaml"}]},
        ),
    }
    for name, (kind, spec) in files.items():
        project.write(name, json.dumps({"kind": kind, "spec": spec}, indent=1))
    return project.folder / "arena.yaml"


def destination(project, **provider):
    """The address and the key's variable that a provider would get. Nothing is sent."""
    [settings] = load_suite(arena(project, **provider)).providers.values()
    return VendorApi.from_config(settings, None).url("m"), settings.api_key_env


@pytest.mark.parametrize(
    ("provider", "url", "key"),
    [
        ({}, OPENAI, "OPENAI"),
        ({"base_url": "", "platform": {}, "credential": None}, OPENAI, "OPENAI"),
        ({"base_url": "https://api.openai.com/v1/"}, OPENAI, "OPENAI"),
        ({"base_url": "https://api.openai.com"}, OPENAI, "OPENAI"),
        (
            {"base_url": "https://EU.api.openai.com:443/v1"},
            "https://EU.api.openai.com:443/v1/chat/completions",
            "OPENAI",
        ),
        ({"additional_config": RESPONSES}, "https://api.openai.com/v1/responses", "OPENAI"),
        ({"type": "claude"}, ANTHROPIC, "ANTHROPIC"),
        ({"type": "claude", "base_url": "https://api.anthropic.com/v1"}, ANTHROPIC, "ANTHROPIC"),
        ({"type": "gemini"}, GEMINI, "GEMINI"),
        (
            {"type": "gemini", "base_url": "https://generativelanguage.googleapis.com/v1beta"},
            GEMINI,
            "GEMINI",
        ),
        ({"base_url": GEMINI.removesuffix("chat/completions")}, GEMINI, "GEMINI"),
        (
            {"base_url": "https://openrouter.ai/api/v1"},
            "https://openrouter.ai/api/v1/chat/completions",
            "OPENROUTER",
        ),
        ({"type": "ollama"}, "http://localhost:11434/v1/chat/completions", None),
        ({"type": "vllm", "base_url": "http://gpu.test/v1"}, "http://gpu.test/v1/chat/completions", None),
        ({"platform": ON_AZURE}, f"{DEPLOYMENT}2024-10-21", "AZURE_OPENAI"),
        ({"base_url": AZURE}, f"{DEPLOYMENT}2024-10-21", "AZURE_OPENAI"),
        (
            {"platform": ON_AZURE, "base_url": "https://api.openai.com/v1"},
            f"{DEPLOYMENT}2024-10-21",
            "AZURE_OPENAI",
        ),
        (
            {"platform": ON_AZURE | {"additional_config": {"api_version": "v9"}}},
            f"{DEPLOYMENT}v9",
            "AZURE_OPENAI",
        ),
        (
            {"platform": ON_AZURE, "additional_config": RESPONSES},
            f"{AZURE}/openai/v1/responses",
            "AZURE_OPENAI",
        ),
        (
            {"platform": {"type": "azure", "endpoint": "https://a.services.ai.azure.com/api/projects/p/"}},
            "https://a.services.ai.azure.com/api/projects/p/openai/v1/chat/completions",
            "AZURE_OPENAI",
        ),
    ],
)
def test_a_provider_goes_to_its_own_host_with_that_hosts_key(project, provider, url, key):
    assert destination(project, **provider) == (url, key and f"{key}_API_KEY")


@pytest.mark.parametrize(
    "address",
    [
        "http://api.openai.com/v1",
        "https://api.openai.com.other.test/v1",
        "https://api.openai.com@other.test/v1",
        "https://other.test/api.openai.com",
        "https://notapi.openai.com/v1",
        "https://api.anthropic.com:8443",
        "https://shop.openai.azure.com.other.test",
    ],
)
@pytest.mark.parametrize("kind", ["openai", "claude", "gemini"])
def test_a_host_that_only_looks_like_a_vendors_gets_no_key(project, kind, address):
    assert destination(project, type=kind, base_url=address)[1] is None


def test_a_vendors_other_variable_is_used_if_the_first_is_not_set(project, monkeypatch):
    monkeypatch.delenv("GEMINI_API_KEY")
    monkeypatch.setenv("GOOGLE_API_KEY", "secret")
    assert destination(project, type="gemini")[1] == "GOOGLE_API_KEY"


def test_an_azure_key_is_only_for_the_operators_own_resource(project, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://ours.openai.azure.com/")
    with pytest.raises(InputError, match="is for the resource in AZURE_OPENAI_ENDPOINT"):
        destination(project, platform=ON_AZURE)


@pytest.mark.parametrize(
    ("provider", "message"),
    [
        ({"type": "mock"}, "no client for providers of type `mock`"),
        (
            {"type": "claude", "platform": {"type": "bedrock", "region": "x"}},
            "`claude` on the platform `bedrock`",
        ),
        ({"platform": {"type": "bedrock"}}, "`openai` on the platform `bedrock`"),
        ({"type": "gemini", "platform": {"type": "vertex"}}, "`gemini` on the platform `vertex`"),
        ({"type": "claude", "platform": ON_AZURE}, "`claude` on the platform `azure`"),
        ({"platform": {"type": "azure"}}, "`platform.endpoint` must name an Azure resource"),
        (
            {"platform": {"type": "azure", "endpoint": "https://api.openai.com"}},
            "must name an Azure resource",
        ),
        ({"platform": {"region": "x"}}, "`platform.type` is missing"),
        ({"platform": "azure"}, "platform should contain keys and values"),
        ({"credential": {"api_key": "secret"}}, "`credential.api_key` is not read"),
        ({"credential": {"credential_env": "ANTHROPIC_API_KEY"}}, "only to its vendor's own host"),
        (
            {"base_url": "https://other.test", "credential": {"credential_env": "OWN_KEY"}},
            "only this file names",
        ),
    ],
)
def test_what_cannot_be_called_safely_is_refused_by_name(project, provider, message):
    with pytest.raises(InputError, match=r"provider\.yaml:\d+: ") as refusal:
        load_suite(arena(project, **provider))
    assert message in str(refusal.value)
    assert "secret" not in str(refusal.value)


def keys_in(asked):
    return {name: value for name, value in asked.headers.items() if "secret" in value}


def test_an_azure_provider_is_called_as_azure_with_azures_key(project, monkeypatch):
    resource = project.agent.url.removesuffix("/v1")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", resource)
    project.ok("scenario", arena(project, platform={"type": "azure", "endpoint": resource}))
    [asked] = project.agent.requests
    assert asked.path == "/openai/deployments/m/chat/completions?api-version=2024-10-21"
    assert keys_in(asked) == {"api-key": "secret-AZURE_OPENAI_API_KEY"}


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        ("claude", "/v1/messages"),
        ("gemini", "/v1beta/openai/chat/completions"),
        ("vllm", "/v1/chat/completions"),
        ("ollama", "/v1/chat/completions"),
    ],
)
def test_each_type_runs_on_a_server_of_ones_own_with_no_vendors_key(project, serve, kind, path):
    server = serve(lambda asked: "Noted.")
    if kind == "claude":
        server = serve(lambda asked: vendors.claude_says("Noted."), vendors.anthropic)
    project.ok("scenario", arena(project, type=kind, base_url=server.url.removesuffix("/v1")))
    [asked] = server.requests
    assert (asked.path, keys_in(asked)) == (path, {})


def test_a_vendors_key_goes_to_another_host_only_if_the_config_pairs_them(project):
    file = arena(project, base_url=project.agent.url, credential={"credential_env": "OPENAI_API_KEY"})
    assert (project.cli("scenario", file).code, project.agent.requests) == (2, [])

    project.configure(agent='api_key_env = "OPENAI_API_KEY"')
    project.ok("scenario", file)
    assert keys_in(project.agent.requests[0]) == {"authorization": "Bearer secret-OPENAI_API_KEY"}


def test_a_key_of_ones_own_goes_to_a_server_on_this_machine(project):
    project.ok(
        "scenario", arena(project, base_url=project.agent.url, credential={"credential_env": "OWN_KEY"})
    )
    assert keys_in(project.agent.requests[0]) == {"authorization": "Bearer secret-OWN_KEY"}
