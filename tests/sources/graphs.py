"""Runs real LangGraph graphs on real savers."""

from contextlib import contextmanager

from tests.support.desk import user


@contextmanager
def saver_at(url):
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.checkpoint.sqlite import SqliteSaver

    if url.startswith("sqlite"):
        opening = SqliteSaver.from_conn_string(url.removeprefix("sqlite:///"))
    else:
        opening = PostgresSaver.from_conn_string(url)
    with opening as saver:
        saver.setup()
        yield saver


def chat(graph, thread, *texts, **options):
    for text in texts:
        graph.invoke({"messages": [user(text)]}, {"configurable": {"thread_id": thread}}, **options)
