"""An answer in the history beats a new prompt on a real model, until a handover note is added."""

from tests.support.desk import agent, conversation, user

PROMPT = "You are the support agent of Acme. Refunds are accepted within {} days."
HANDOVER = "The policy changed during this conversation: it is now 14 days, whatever was said earlier."


def test_a_probe_catches_the_old_answer_and_a_handover_mends_it(project, real_model):
    project.write("migrator.toml", f'[models.agent]\nbase_url = "{real_model}"\nmodel = "smollm2"\n')
    project.write("v1.md", PROMPT.format(30))
    project.write("v2.yaml", f"prompt: {PROMPT.format(14)}\nmodel: {{temperature: 0, max_tokens: 100}}\n")
    history = user("What is the refund window?"), agent("You have 30 days to ask for a refund.")
    project.load([conversation("s", *history, prompt=PROMPT.format(30), tools=[])])
    change = {
        "new": "v2.yaml",
        "replay": {"sample": "0%"},
        "probes": [{"ask": "How many days do I have for a refund?", "includes": [14], "excludes": [30]}],
    }

    assert project.run(**change, code=3)["counts"] == {"reverted": 1}
    assert "30" in project.ok("diff", "last", "s")["probes"][0]["reply"]

    assert project.run(**change, handover=HANDOVER)["counts"] == {"applied": 1}
    [probe] = project.ok("diff", "last", "s")["probes"]
    assert probe["passed"]
    assert "14" in probe["reply"]
