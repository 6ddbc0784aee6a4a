"""Each manifest agrees with the requests that the model got, and claims nothing that its recording does not say."""

import json

import pytest

from tests.support import desk
from tests.support.model_server import Http, completion

LOGGED = {"model": "m", "temperature": 0.2, "seed": 7, "stop": ["END"], "max_tokens": 300}
TRACE = {**desk.hire(1), **LOGGED}
SETTINGS = {"model", "sampling", "seed", "stop", "limits"}
ONE_CHANGE = [
    ("prompt", f"prompt: {desk.V2}", {}),
    ("sampling", "model: {temperature: 0.9}", {"temperature": 0.9}),
    ("seed", "model: {seed: 8}", {"seed": 8}),
    ("stop", "model: {stop_sequences: [FIN]}", {"stop": ["FIN"]}),
    ("limits", "model: {max_tokens: 50}", {"max_tokens": 50}),
    ("model", "model: m-2", {"model": "m-2"}),
]
OWN_REPLIES = {
    "openai": {**completion("Noted.").body, "id": "chatcmpl-B9MBs8CjcvOU2jLn4n570S5qMJKcT"},
    "responses": {"id": "resp_67ccd2", "output": [{"type": "message", "content": [{"text": "Noted."}]}]},
    "anthropic": {
        "id": "msg_01XFDU",
        "content": [{"type": "text", "text": "Noted."}],
        "stop_reason": "end_turn",
    },
}


def sent(server):
    """Returns the model and settings in the server's log, which must be the same in every request."""
    content = ("messages", "tools", "system", "input", "instructions", "store", "include")
    first, *rest = (
        {key: asked.body[key] for key in asked.body.keys() - content} for asked in server.requests
    )
    assert all(other == first for other in rest)
    return first


def stated(side):
    return {"model": side["model"], **side["sampling"], **side["seed"], **side["stop"], **side["limits"]}


def replay(project, trace, new, *options, code=0):
    [report] = project.ok(
        "replay", project.traces([trace]), "--to", project.write("new.yaml", new), *options, code=code
    )
    return report


def run_manifests(project, *options):
    project.ok("export", "last", "--out", "b", *options)
    return json.loads((project.folder / "b" / "manifest.json").read_text())


def use_api(project, serve, api):
    project.agent = serve(lambda asked: Http(200, OWN_REPLIES[api]), lambda body: None)
    project.configure(agent=f'api = "{api}"')
    return desk.conversation("s-1", desk.user("Hello."), desk.agent("Noted."))


@pytest.mark.parametrize(("fact", "new", "difference"), ONE_CHANGE, ids=[row[0] for row in ONE_CHANGE])
def test_one_change_shows_alone_in_a_replay_a_run_and_its_bundle(project, fact, new, difference):
    manifests = [replay(project, TRACE, new)["manifest"]]
    project.load([TRACE])
    project.run(new="new.yaml")
    manifests += [project.ok("diff", "last", "s-001")["manifest"], *run_manifests(project, "--unredacted")]
    manifests += [
        project.ok("replay", "b")[0]["manifest"],
        project.ok("replay", "b", "--live")[0]["manifest"],
    ]

    assert sent(project.agent) == LOGGED | difference
    for manifest in manifests:
        assert (stated(manifest["before"]), stated(manifest["after"])) == (LOGGED, sent(project.agent))
        assert manifest["changed"] == [fact]
        assert SETTINGS - {fact} <= set(manifest["stayed"])
    assert f"**Changed:** {fact}\n" in project.cli("report", "last").out


@pytest.mark.parametrize(("trials", "level", "replays"), [(1, "system", 1), (3, "evaluation", 6)])
def test_the_level_is_what_the_model_was_asked(project, trials, level, replays):
    def requests_since():
        count = len(project.agent.requests)
        project.agent.requests.clear()
        return count

    live = [replay(project, TRACE, f"prompt: {desk.V2}", "--trials", trials)["manifest"]]
    assert requests_since() == 3 * replays
    project.load([TRACE])
    project.run(replay={"trials": trials})
    live += run_manifests(project, "--unredacted")
    assert requests_since() == 3 * replays
    live += [project.ok("replay", "b", "--live")[0]["manifest"]]
    assert requests_since() == 3 * replays
    for manifest in live:
        assert (manifest["level"].startswith(f"{level} (live model"), manifest["changed"]) == (
            True,
            ["prompt"],
        )

    [report] = project.ok("replay", "b", "--report", "r.md", "--report", "r.html", "--report", "r.xml")
    shown = [project.cli("replay", "b").out, *(path.read_text() for path in project.folder.glob("r.*"))]
    assert requests_since() == 0
    assert (report["level"], report["manifest"]["changed"]) == ("protocol", ["prompt"])
    assert report["manifest"]["level"] == "protocol (recorded model, recorded tools)"
    assert [("recorded model" in text, "live model" in text) for text in shown] == [(True, False)] * 4


def test_what_a_trace_does_not_say_is_unknown(project):
    trace = desk.conversation("s-1", desk.user("Hello."), desk.agent("Noted."), tools=[])
    manifest = replay(project, trace, "model: m-2", "--report", "r.md")["manifest"]

    assert (manifest["changed"], manifest["possibly_changed"]) == ([], ["model"])
    assert {*SETTINGS, "tools"} <= set(manifest["unknown"])
    assert stated(manifest["after"]) == sent(project.agent) == {"model": "m-2"}
    assert "Changed   possibly model\n" in project.cli("replay", "traces.jsonl", "--to", "new.yaml").out
    assert '| model | unknown | "m-2" |' in (project.folder / "r.md").read_text()


def test_a_run_does_not_vouch_for_what_nothing_recorded(project):
    project.load(desk.fleet(2))
    project.run(replay={"sample": "0%"})
    [manifest] = run_manifests(project)
    assert (manifest["changed"], manifest["level"], set(manifest["unknown"]) >= SETTINGS) == (
        ["prompt"],
        None,
        True,
    )


def test_a_run_has_a_manifest_for_each_way_in_which_it_replayed(project):
    project.load([{**desk.hire(number), **LOGGED, "temperature": number % 2} for number in range(4)])
    project.run(new=project.write("new.yaml", "model: {temperature: 2}"))
    assert sorted(one["before"]["sampling"]["temperature"] for one in run_manifests(project)) == [0, 1]
    assert '| sampling | "differs by session" |' in project.cli("report", "last").out


def test_a_prompt_that_a_candidate_lacks_did_not_stay(project):
    files = project.traces([TRACE], "a.jsonl"), project.traces([desk.hire(1, prompt="")], "b.jsonl")
    assert {"prompt", *SETTINGS} <= set(project.ok("compare", *files)[0]["manifest"]["unknown"])


@pytest.mark.parametrize(
    ("logged", "expected"),
    [
        ({"max_completion_tokens": 9, "stop": "END"}, {"max_completion_tokens": 9, "stop": ["END"]}),
        ({"generationConfig": {"topP": 0.5, "stopSequences": ["END"]}}, {"top_p": 0.5, "stop": ["END"]}),
        ({"inferenceConfig": {"maxTokens": 9, "temperature": 0}}, {"max_tokens": 9, "temperature": 0}),
        (
            {"model_settings": {"seed": "7", "max_tokens": "inf", "stop": '["END"]'}},
            {"seed": 7, "stop": ["END"]},
        ),
        ({"reasoning": {"effort": "low"}, "tool_choice": "required"}, {"reasoning_effort": "low"}),
        (
            {
                "temperature": 21.5,
                "seed": None,
                "text": "Hi",
                "api_base": "http://127.0.0.1:9",
                "stream": True,
            },
            {},
        ),
    ],
)
def test_settings_are_replayed_however_they_were_logged_and_nothing_else_is(project, logged, expected):
    replay(project, desk.hire(1) | logged, f"prompt: {desk.V2}")
    assert sent(project.agent) == {"model": "m", **expected}


@pytest.mark.parametrize(
    ("api", "expected", "changed"),
    [
        ("anthropic", {"stop_sequences": ["END"], "max_tokens": 300}, ["prompt", "seed"]),
        ("responses", {"max_output_tokens": 300}, ["prompt", "seed", "stop"]),
    ],
)
def test_a_setting_that_the_api_lacks_has_changed_and_one_that_it_renames_has_not(
    project, serve, api, expected, changed
):
    report = replay(project, use_api(project, serve, api) | LOGGED, f"prompt: {desk.V2}")
    assert (
        stated(report["manifest"]["after"])
        == sent(project.agent)
        == {"model": "m", "temperature": 0.2, **expected}
    )
    assert report["manifest"]["changed"] == changed
    assert any("`seed`" in warning for warning in report["warnings"])


def test_a_limit_that_the_client_adds_is_stated(project, serve):
    report = replay(project, use_api(project, serve, "anthropic") | {"temperature": 0}, f"prompt: {desk.V2}")
    assert report["manifest"]["after"]["limits"] == {"max_tokens": sent(project.agent)["max_tokens"]}
    assert report["manifest"]["changed"] == ["prompt", "limits"]


def test_a_request_that_was_renamed_and_sent_again_is_stated_as_it_was_accepted(project):
    project.agent.rules = lambda body: "max_tokens" in body and "Unsupported: use max_completion_tokens."
    report = replay(project, TRACE, f"prompt: {desk.V2}")
    assert report["manifest"]["after"]["limits"] == {"max_completion_tokens": 300}
    assert sum(1 + call["migrator.retries"] for call in report["model_calls"]) == len(project.agent.requests)


def test_a_recorded_setting_that_the_model_refuses_is_no_pass_until_it_is_withdrawn(project):
    project.agent.rules = lambda body: "temperature" in body and "Unsupported parameter: 'temperature'."
    report = replay(project, TRACE, "model: m-2", code=4)
    assert "`temperature: null`" in report["turn_comparisons"][0]["difference_summary"]
    assert "nothing was replayed" in report["manifest"]["level"]
    assert {"prompt", *SETTINGS} <= set(report["manifest"]["unknown"])

    report = replay(project, TRACE, "model: {name: m-2, temperature: null}")
    assert report["manifest"]["changed"] == ["sampling", "model"]


def test_a_setting_that_a_run_takes_away_is_not_sent_for_the_recording(project):
    project.load([TRACE, {**TRACE, "id": "s-002"}])
    project.run(new=project.write("hot.yaml", "model: {temperature: 1}"))
    project.agent.requests.clear()
    project.run(old="hot.yaml", new=project.write("seeded.yaml", "model: {seed: 7}"))
    assert "temperature" not in sent(project.agent)


def test_a_watch_states_its_replay_as_the_old_side(project):
    project.load([TRACE])
    project.run([{"migrate": "100%"}, "approve", {"watch": "1s"}], replay={"trials": 2}, code=4)
    project.say("s-001")
    project.agent.requests.clear()
    project.ok("approve", "last")
    project.cli("resume", "last", "--foreground")
    run_manifests(project)
    report = json.loads(next(project.folder.rglob("step-3-report.json")).read_text())

    assert (report["level"], stated(report["manifest"]["before"])) == ("system", sent(project.agent))
    assert set(report["manifest"]["unknown"]) >= SETTINGS
    assert (report["original_outcomes"]["seconds"], report["new_outcomes"]["seconds"] is None) == (
        None,
        False,
    )


@pytest.mark.parametrize("api", OWN_REPLIES)
def test_a_response_id_is_kept_with_its_operation(project, serve, api):
    project.load([use_api(project, serve, api) | {"temperature": 0.2}])
    project.run()
    run_manifests(project)
    response_id = OWN_REPLIES[api]["id"]

    [(key, reply)] = project.sql("SELECT call_key, body FROM model_replies")
    operations = map(json.loads, (project.folder / "b" / "operations.jsonl").read_text().splitlines())
    [call] = [one["attributes"] for one in operations if one["id"] == key[:16]]
    [shown] = project.ok("diff", "last", "s-1")["model_calls"]
    assert json.loads(reply)["response_id"] == response_id
    assert (call["gen_ai.response.id"], shown["gen_ai.response.id"]) == (response_id, response_id)
    assert (call["gen_ai.provider.name"], call["gen_ai.request.temperature"]) == (api, 0.2)
