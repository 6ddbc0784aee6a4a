"""`migrator init` finds out what an app is, writes a project that works, and overwrites nothing."""

import shlex
import sqlite3
import tomllib
from contextlib import chdir, closing

import pytest
from click.testing import CliRunner

from migrator.cli.root import root
from tests.support import desk

pytestmark = pytest.mark.sqlite

OPENAI = {"api": "openai", "model": "gpt-4.1", "api_key_env": "OPENAI_API_KEY"}
CLAUDE = {"api": "anthropic", "model": "claude-opus-4-1", "api_key_env": "ANTHROPIC_API_KEY"}
LOCAL = {"api": "openai", "base_url": "http://127.0.0.1:9/v1", "model": "llama"}
PLAIN_APP = 'import openai\nopenai.OpenAI().chat.completions.create(model="gpt-4.1")'


@pytest.fixture
def folder(project, monkeypatch):
    """A project with nothing set up."""
    (project.folder / "migrator.toml").unlink()
    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL", "GOOGLE_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    return project


def config_of(project):
    return tomllib.loads((project.folder / "migrator.toml").read_text())


def contents(project):
    files = (path for path in project.folder.rglob("*") if path.is_file() and ".migrator" not in path.parts)
    return {path: path.read_bytes() for path in files}


def init_with(project, files, *flags):
    for name, text in files.items():
        project.write(name, text)
    return project.ok("init", *flags)


def talk(project, *names, model="m"):
    """Runs the lines that `init` prints for plain Python, once for each session."""
    lines = "\n".join(project.ok("init", "--framework", "python")["app_lines"])
    app = {"PROMPT": desk.V1, "TOOLS": [], "MODEL": model, "history": [], "question": desk.user("Hello.")}
    app["my_agent"] = lambda messages, tools: [desk.agent("Noted.")]
    with chdir(project.folder):
        for name in names:
            exec(lines, app | {"session_id": name})


@pytest.mark.parametrize(
    ("files", "framework"),
    [
        ({"app.py": "from agents import Agent"}, "openai-agents"),
        ({"src/shop/graph.py": "import openai\nfrom langgraph.graph import StateGraph"}, "langgraph"),
        ({"app.py": "from google import adk", "package.json": "{}"}, "adk"),
        ({"app.py": "import pydantic_ai", "requirements.txt": "langgraph"}, "pydantic-ai"),
        (
            {"requirements.txt": "# no langgraph\r\nPydantic_AI-slim[openai]>=2\r\n".encode("utf-16")},
            "pydantic-ai",
        ),
        ({"pyproject.toml": '[project]\ndependencies = ["google-adk>=2"]'}, "adk"),
        ({"app.py": "import anthropic\nfrom agents import desk", "agents/desk.py": ""}, "python"),
        ({"package.json": "{}", "build.py": "import os"}, "gateway"),
        ({"go.mod": "module shop"}, "gateway"),
        ({"a.py": "import langgraph", "b.py": "import pydantic_ai"}, None),
        ({"app.py": "# import langgraph\nprint('from agents import Agent')"}, None),
        ({"env/pyvenv.cfg": "", "env/lib/x.py": "import langgraph", "tests/a.py": "import agents"}, None),
        ({"bad.py": "import langgraph (", "nul.py": b"\0", "deep.py": "(" * 100_000, "x.db": "text"}, None),
        ({"huge.py": "import langgraph\n" + "#" * 300_000}, None),
    ],
)
def test_the_framework_is_found_only_where_the_files_leave_no_doubt(folder, files, framework):
    assert init_with(folder, files)["framework"] == framework


def test_each_of_several_frameworks_gets_its_command(folder):
    [step] = init_with(folder, {"a.py": "import langgraph", "b.py": "import pydantic_ai"})["next"]

    assert step.splitlines()[1:] == [
        f"migrator init --framework {name}" for name in ("langgraph", "pydantic-ai")
    ]


def test_the_app_is_never_run_and_no_secret_is_copied(folder):
    app = f"open('ran', 'w')\n{PLAIN_APP}"
    done = init_with(folder, {"app.py": app, ".env": "OPENAI_API_KEY=sk-secret"})

    assert not (folder.folder / "ran").exists()
    assert "sk-secret" not in f"{done}{config_of(folder)}"


@pytest.mark.parametrize(
    ("code", "where"),
    [
        (
            'from agents import *\nDB = "data/chat.db"\nSQLiteSession(user, DB)',
            {"url": "sqlite:///data/chat.db"},
        ),
        ("from agents import *\nSQLiteSession(user)", {}),
        ('import langgraph\nSqliteSaver(sqlite3.connect("c.db"))', {"url": "sqlite:///c.db"}),
        (
            'import langgraph\nAsyncPostgresSaver.from_conn_string(os.environ["PG_URL"])',
            {"url_env": "PG_URL"},
        ),
        ('import langgraph\nPostgresSaver.from_conn_string("postgresql://me:secret@db/x")', {}),
        (
            'import google.adk\nDatabaseSessionService(db_url="sqlite+aiosqlite:///s.db")',
            {"url": "sqlite+aiosqlite:///s.db"},
        ),
    ],
)
def test_the_sessions_are_where_the_code_keeps_them_or_else_recorded(folder, code, where):
    done = init_with(folder, {"app.py": code})

    target = config_of(folder)["targets"]["default"]
    assert {key: value for key, value in target.items() if key.startswith("url")} == where
    assert target["source"] == (done["framework"] if where else "builtin")
    assert ("record=True" in "".join(done["app_lines"])) == (not where)


def test_a_database_file_shows_both_the_framework_and_the_sessions(folder):
    with closing(sqlite3.connect(folder.folder / 'my "chats".db')) as database:
        database.executescript("CREATE TABLE checkpoints (x); CREATE TABLE writes (x)")

    assert folder.ok("init")["framework"] == "langgraph"
    assert config_of(folder)["targets"]["default"]["url"] == 'sqlite:///my "chats".db'


@pytest.mark.parametrize(
    ("files", "model"),
    [
        ({"app.py": PLAIN_APP}, OPENAI),
        (
            {"app.py": 'from agents import Agent\nAgent("desk", model="gpt-4.1")'},
            OPENAI | {"api": "responses"},
        ),
        ({"app.py": 'import pydantic_ai\nAgent("anthropic:claude-opus-4-1")'}, CLAUDE),
        ({"app.py": 'import google.adk\nAgent(model=LiteLlm("openai/gpt-4.1"))'}, OPENAI),
        ({"app.ts": 'client.messages.create({ model: "claude-opus-4-1" })'}, CLAUDE),
        ({"app.py": 'import openai\nOpenAI(base_url="http://127.0.0.1:9/v1").ask(model="llama")'}, LOCAL),
        (
            {"app.js": 'new OpenAI({ apiKey, baseURL: "http://127.0.0.1:9/v1" }); ask({model: "llama"})'},
            LOCAL,
        ),
        ({"app.js": 'fetch("http://127.0.0.1:9/v1/chat/completions", {model: "llama"})'}, LOCAL),
        ({"app.js": 'new OpenAI({ baseURL: "http://127.0.0.1:8766/v1" }); ask({model: "gpt-4.1"})'}, None),
        ({}, None),
        ({"app.py": 'import openai\nask(model="llama")', ".env": "OPENAI_API_KEY=x"}, None),
        ({"app.py": PLAIN_APP, ".env": "OPENAI_BASE_URL=http://proxy/v1"}, None),
        ({"app.py": PLAIN_APP, ".env": "AZURE_OPENAI_ENDPOINT=x"}, None),
        ({"app.py": f"{PLAIN_APP}\nOpenAI(base_url=settings.url)"}, None),
        ({"app.py": f'{PLAIN_APP}\nOpenAI(base_url="https://me:secret@proxy/v1")'}, None),
        ({"app.py": f'{PLAIN_APP}\nhttpx.Client(base_url="https://orders.internal/v1")'}, OPENAI),
    ],
)
def test_a_model_is_written_only_if_its_address_is_known(folder, files, model):
    init_with(folder, files)

    assert config_of(folder).get("models", {}).get("agent") == model


def test_doctor_has_no_model_to_call_after_a_bare_init(folder):
    folder.ok("init")
    folder.ok("adopt", "--instructions", "runbooks/prompts/v1.md")

    checks = {check["check"]: check for check in folder.ok("doctor")["checks"]}

    assert checks["agent model"]["detail"].startswith("None is set up")


def test_flags_win_over_the_files(folder):
    flags = (
        "--framework adk --sessions-env DB_URL --model llama --base-url http://127.0.0.1:9/v1 --target shop"
    )
    done = init_with(folder, {"app.py": f"import langgraph\n{PLAIN_APP}"}, *flags.split())

    assert config_of(folder)["models"]["agent"] == LOCAL
    assert config_of(folder)["targets"]["shop"]["url_env"] == "DB_URL"
    assert 'target="shop"' in "".join(done["app_lines"])
    assert done["next"][-1].endswith("migrator init --observed --target shop")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--framework adk --sessions postgresql://me:secret@db/x", "has a password"),
        ("--framework adk --sessions redis://db", "--sessions must start with"),
        ("--framework adk --sessions a.db --sessions-env B", "Choose one"),
        ("--framework python --sessions a.db", "Only with a --framework of"),
        ("--model m --base-url localhost", "--base-url must start with"),
        ("--model m --base-url https://host/v1?key=secret", "has a secret"),
        ("--model gpt-4.1 --api-key-env sk-secret", "not the key itself"),
        ("--model m --api azure", "--base-url is missing"),
        ("--observed", "Run: migrator init"),
    ],
)
def test_a_bad_flag_is_named_and_nothing_is_written(folder, flags, said):
    before = contents(folder)

    done = folder.cli("init", *flags.split())

    assert (done.code, said in done.err, "sk-secret" in done.err) == (2, True, False), done.err
    assert contents(folder) == before


def test_a_terminal_is_asked_for_what_was_not_found(folder, monkeypatch):
    monkeypatch.setattr("migrator.cli.command.has_terminal", lambda: True)
    answers = "p\nlang\nchats.db\nllama\nhttp://127.0.0.1:9/v1\n\n"

    with chdir(folder.folder):
        done = CliRunner().invoke(root, ["init"], input=answers, catch_exceptions=False)

    assert done.exit_code == 0, done.output
    assert config_of(folder)["targets"]["default"]["url"] == "sqlite:///chats.db"
    assert config_of(folder)["models"]["agent"] == LOCAL


@pytest.mark.parametrize(("terminal", "flags"), [(False, []), (True, ["--json"]), (True, ["--no-input"])])
def test_nothing_is_asked_of_a_script(folder, monkeypatch, terminal, flags):
    monkeypatch.setattr("migrator.cli.command.has_terminal", lambda: terminal)

    done = folder.cli("init", *flags)

    assert (done.code, "Your app's framework" in done.out + done.err) == (0, False)


def test_a_model_is_added_to_a_config_that_has_none_and_never_replaced(folder):
    folder.write("migrator.toml", "# Mine.\n[targets.default]\nproduction = true")

    folder.ok("init", "--model", "gpt-4.1")
    again = folder.ok("init", "--model", "claude-opus-4-1")

    assert config_of(folder) == {"targets": {"default": {"production": True}}, "models": {"agent": OPENAI}}
    assert "is kept" in again["warnings"][0]


def test_a_config_with_a_mistake_is_kept_and_reported(folder):
    done = init_with(folder, {"migrator.toml": "store ="})

    assert done["kept"] == ["migrator.toml"]
    assert "not valid TOML" in done["warnings"][0]


def test_the_printed_commands_lead_to_a_migration_and_back(folder):
    app = f'import openai\nopenai.OpenAI(base_url="{folder.agent.url}")'
    steps = init_with(folder, {"app.py": app})["next"]
    talk(folder, "ann", "bob")

    steps = folder.ok(*shlex.split(steps[-1].splitlines()[-1])[1:])["next"]
    assert (folder.folder / "runbooks/prompts/v2.md").read_text() == f"{desk.V1}\n"
    folder.write("runbooks/prompts/v2.md", desk.V2)
    folder.ok(*shlex.split(steps[-1].splitlines()[-1])[1:], "--yes", code=4)
    folder.ok("approve", "last")
    folder.resume()
    assert folder.prompts() == {desk.V2}

    folder.ok("rollback", "last")
    assert folder.prompts() == {desk.V1}


def test_the_model_is_taken_from_what_was_observed(folder):
    talk(folder, "ann", "bob", model="claude-opus-4-1")

    folder.ok("init", "--observed")

    assert config_of(folder)["models"]["agent"] == CLAUDE


def test_nothing_is_adopted_unless_that_is_asked_for(folder):
    talk(folder, "ann", "bob")

    done = folder.ok("init")

    assert done["next"][0].endswith("migrator init --observed")
    assert folder.ok("observed")["default"] is None


def test_observed_prompts_get_other_names_where_theirs_are_taken(folder):
    folder.ok("init")
    talk(folder, "ann", "bob")
    before = contents(folder)

    done = folder.ok("init", "--observed")
    folder.write("runbooks/prompts/observed-v2.md", desk.V2)

    assert before.items() <= contents(folder).items()
    assert done["runbook"] == folder.ok("init")["runbook"] == "runbooks/observed.yaml"
    assert "Cohort      2 sessions" in folder.cli("plan", done["runbook"]).out
