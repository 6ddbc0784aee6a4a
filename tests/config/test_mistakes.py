"""A wrong runbook or config gets exit 2 with file, line and cause, and changes nothing."""

import codecs

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support import desk

pytestmark = pytest.mark.sqlite

HEAD = "version: 1\nname: change\nreason: A test.\nfrom: v1.md\nto: v2.md\n"
GOOD = HEAD + "steps:\n  - migrate: 100%\n"
FULL = (
    HEAD
    + """steps:
  - rehearse: 20
  - approve: Read the diffs.
  - migrate: 5%
  - watch: 10m
  - migrate: 100%
  - switch_default
target: default
risk: normal
snapshot: {review_below: 0.8, halt_below: 0.6}
replay: {sample: 100%, trials: 1, review_above: 0.3, block_above: 0.6}
on_block: rollback
keep: 30d
limits: {concurrency: 16, model_calls: 5000, cost: 20}
sessions: {active_within: 24h}
window: {from: 2030-01-01T22:00:00+01:00, until: 2030-01-02T02:00:00Z}
expect: Shorter replies.
handover: The prompt changed.
probes:
  - {ask: "How long?", includes: [noted], excludes: [30]}
"""
)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (GOOD + "on_blok: pause\n", 8, "unknown key `on_blok`; the nearest known key is `on_block`"),
        (GOOD + "replay:\n  trials: 2\n  smaple: 5%\n", 10, "the nearest known key is `sample`"),
        (GOOD + "exclude: {vip: true}\n", 8, "unknown key `exclude`; it belongs under `sessions`"),
        (GOOD + "  - watch: 1m\nsignals: {failed: {above: 5%}}\n", 9, "is no share"),
        (GOOD + "  - watch: 1m\nsignals: {tokens: {above: 4k}}\n", 9, "expected a number"),
        (GOOD + "  - watch: 1m\nsignals: {latency: {above: 500}}\n", 9, "`latency` needs a unit"),
        (GOOD + "snapshot: {enabled: false}\n", 8, "unknown key `enabled`"),
        (GOOD + "probes:\n  - ask: Hi\n    include: [a]\n", 10, "the nearest known key is `includes`"),
        (GOOD + "window: {from: 2030-01-01T00:00:00Z, untill: x}\n", 8, "the nearest known key is `until`"),
        (GOOD + "  - migrat: 5%\n", 8, "unknown step `migrat`; the nearest known step is `migrate`"),
        (GOOD + "  - switch-default\n", 8, "the nearest known step is `switch_default`"),
        (HEAD + "steps:\n  - migrate: 150%\n", 7, "from 0% to 100%"),
        (HEAD + "steps:\n  - migrate: 0.5\n", 7, "a count such as 20 or a share"),
        (HEAD + "steps:\n  - migrate: 50%\n  - migrate: 20%\n", 8, "cumulative"),
        (HEAD + "steps:\n  - switch_default\n  - migrate: 100%\n", 8, "after `switch_default`"),
        (HEAD + "steps:\n  - watch: 1m\n", 7, "nothing to `watch`"),
        (HEAD + "steps: []\n", 6, "at least 1 item"),
        (HEAD, 1, "`steps` is missing"),
        (GOOD + "window: 2\n", 8, "a duration such as"),
        (GOOD + "window: {until: 2030-01-01 10:00:00}\n", 8, "timezone"),
        (GOOD + "replay: {review_above: 0.9}\n", 8, "(0.9) must be at most `block_above` (0.6)"),
        (GOOD + "replay: {judge: analyst}\n", 8, "needs an analyst"),
        (GOOD + "probes: [{ask: Hi}]\n", 8, "could never fail"),
        (GOOD + "target: defualt\n", 8, "the nearest known target is `default`"),
        (GOOD + "name: twice\n", 8, "duplicate key"),
        (GOOD + "risk: [high\n", 9, "not valid YAML"),
        (GOOD.replace("version: 1", "version: 2"), 1, "version: should be 1"),
        (GOOD.replace("v2.md", "v9.md"), 5, "there is no file v9.md"),
        (GOOD.replace("v2.md", "v1.md"), 5, "nothing to change"),
        ("", 1, "should contain keys and values"),
    ],
)
def test_a_wrong_runbook(project, text, line, cause):
    done = project.cli("run", project.write("bad.yaml", text), "--yes")
    assert done.code == 2
    assert f"bad.yaml:{line}: " in done.err
    assert cause in done.err
    assert not project.store.exists()


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('stor = "x"\n', 1, "the nearest known key is `store`"),
        ("[targets.default]\nproduction = true\n\n[targets.b]\nprodution = true\n", 5, "`production`"),
        ('[models.agent]\nmodel = "m"\nbase_url = "localhost"\n', 3, "http://"),
        ('[models.agent]\napi_key_env = "sk-a-real-key"\n', 2, "not the key itself"),
        ('[models.agent]\napi_key = "sk-a-real-key"\n', 2, "`api_key_env`"),
        ('[models.judge]\nmodel = "m"\n', 1, "unknown key `judge`"),
        ('[targets.default]\nsource = "redis"\n', 2, "builtin"),
        ('\nstore = "store.db"\n', 2, "sqlite:///"),
        ("\n\n[targets\n", 3, "not valid TOML"),
    ],
)
def test_a_wrong_config(project, text, line, cause):
    project.write("migrator.toml", text)
    done = project.cli("sessions")
    assert done.code == 2
    assert f"migrator.toml:{line}: " in done.err
    assert cause in done.err
    assert "sk-a-real-key" not in done.err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("promt: Hi there\n", "new.yaml:1: unknown key `promt`"),
        ("prompt: v2.md\n", "new.yaml:1: `prompt` takes the text itself"),
        ("tools:\n  - function: {name: a}\n  - function: {name: a}\n", "new.yaml:3: tool 2"),
        ("model:\n  stream: true\n", "new.yaml:2: model: `stream`"),
        ("{}", "give at least one"),
    ],
)
def test_wrong_instructions(project, text, cause):
    done = project.cli("validate", project.runbook(new=project.write("new.yaml", text)))
    assert (done.code, cause in done.err) == (2, True), done.err


def test_every_documented_key_is_taken_and_survives_being_frozen(project):
    project.load(desk.fleet(1))
    assert project.ok("run", project.write("full.yaml", FULL), "--yes", code=4)["status"] == "waiting"


def test_production_with_no_analyst_must_say_that_rules_will_do(project):
    project.configure(target="production = true")
    assert "needs `judge: rules`" in project.cli("validate", project.runbook()).err
    assert project.ok("validate", project.runbook(replay={"judge": "rules"}))["valid"]


@pytest.mark.parametrize("config", ["", '[models.agent]\nmodel = "m"\napi_key_env = "NOT_SET_ANYWHERE"\n'])
def test_a_run_that_needs_a_model_does_not_start_without_one(project, config):
    project.load(desk.fleet(1))
    project.write("migrator.toml", config)
    assert project.ok("plan", project.runbook())["obstacles"]
    assert project.cli("run", "runbook.yaml", "--yes").code == 2
    assert project.ok("runs") == []


def test_paths_are_relative_to_the_file_that_names_them(project, monkeypatch):
    project.write("site/migrator.toml", 'store = "sqlite:///state/s.db"\n')
    project.write("site/books/new.yaml", "prompt_file: ../../v2.md\n")
    runbook = project.write(
        "site/books/r.yaml", GOOD.replace("v1.md", "../../v1.md").replace("v2.md", "new.yaml")
    )
    project.ok("adopt", "--instructions", "v1.md", "--config", "site/migrator.toml")
    assert (project.folder / "site/state/s.db").exists()

    monkeypatch.setenv("MIGRATOR_CONFIG", "site/migrator.toml")
    assert len(project.ok("plan", runbook)["changes"]) == 1
    monkeypatch.setenv("MIGRATOR_STORE", "sqlite:///other.db")
    assert project.cli("plan", runbook).code == 5


@pytest.mark.parametrize(
    "encode",
    [lambda t: codecs.BOM_UTF8 + t.encode(), lambda t: t.encode("utf-16"), lambda t: t.encode("utf-16-le")],
)
def test_files_saved_on_windows_read_the_same(project, encode):
    project.load([desk.hire(1, "Line one.\nLine two.")])
    project.write("v1.md", encode("  Line one.\r\nLine two.\r\n\r\n"))
    project.write("migrator.toml", encode("[targets.default]\r\n"))
    assert project.ok("plan", project.write("r.yaml", encode(GOOD.replace("\n", "\r\n"))))["sessions"] == 1


def test_a_yaml_bomb_is_refused(project):
    bomb = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
        f"a{n}: &a{n} [{f'*a{n - 1}, ' * 8}]\n" for n in range(1, 12)
    )
    assert "expands to more than" in project.cli("validate", project.write("bomb.yaml", bomb)).err


LONG = f"long: &long {'x' * 100_000}\n"
ALIASES = "*long, " * 200
MERGES = "m0: &m0 {a: 1}\n" + "".join(f"m{n}: &m{n} {{<<: [*m{n - 1}, *m{n - 1}]}}\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            f"{LONG}tools: [{ALIASES}]",
            ":2: with its aliases, the file expands to more than 10,000,000 characters",
        ),
        (
            f"{LONG}? [{ALIASES}]\n: 1",
            ":2: with its aliases, the file expands to more than 10,000,000 characters",
        ),
        (MERGES, "the file expands to more than 500,000 values"),
        ("tools: &self [*self]", ":1: an alias is inside the value that it names"),
    ],
    ids=["a long string", "in a key", "merges", "itself"],
)
@pytest.mark.parametrize("command", [["validate"], ["adopt", "--instructions"], ["scenario"]], ids=" ".join)
def test_yaml_that_expands_too_far_is_refused(project, command, text, message):
    done = project.cli(*command, project.write("bomb.yaml", text))
    assert done.code == 2
    assert message in done.err


def test_yaml_aliases_and_merges_within_the_limits_are_read(project):
    text = "prompt: &words Be brief.\nmodel: {<<: {name: m}, stop: [*words]}"
    project.ok("adopt", "--instructions", project.write("aliased.yaml", text))
    project.say("s")
    assert project.ok("show", "s")["instructions"]["model"] == {"name": "m", "stop": ["Be brief."]}


@pytest.mark.slow
@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    at=st.integers(0, len(FULL)),
    cut=st.integers(0, 12),
    noise=st.text(" \n\t:-[]{}&*!%#'\"019aé\0?|", max_size=4),
)
def test_a_mangled_runbook_is_valid_or_gets_a_clear_error(project, at, cut, noise):
    done = project.cli("validate", project.write("mangled.yaml", FULL[:at] + noise + FULL[at + cut :]))
    assert done.code == 0 or (done.code == 2 and done.err.startswith("error: mangled.yaml"))
