"""Projects of any size, made by the product's own commands."""

from contextlib import closing, contextmanager

from tests.benchmarks.slow_model import reply_to
from tests.support import desk
from tests.support.model_server import ModelServer
from tests.support.project import Project

NO_CHECKS = {"replay": {"sample": "0%"}}


@contextmanager
def fleet(folder, size, postgres_url=None, conversation=desk.hire):
    folder.mkdir()
    with ModelServer(desk.desk) as agent, closing(Project(folder, agent, postgres_url)) as project:
        if size:
            project.load(map(conversation, range(size)))
        else:
            project.ok("adopt", "--instructions", "v1.md")
        yield project


PROMPT = "You are the support agent of a bicycle hire shop. Answer briefly and politely. " * 76  # 6 KB


def five_turns(number):
    asked = (f"Question {turn} about bike {number}: is it free on Friday?" for turn in range(5))
    said = (message for text in asked for message in (desk.user(text), desk.agent(reply_to(text))))
    return desk.conversation(f"s-{number:03}", *said, prompt=PROMPT.strip(), tools=[])
