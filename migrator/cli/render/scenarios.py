"""Formats the results of scenarios."""

from collections import Counter
from collections.abc import Iterator, Sequence

from migrator.api.recordings import AssertionResult, ScenarioResult
from migrator.cli.render.layout import labelled
from migrator.core.reports import LEVELS, Verdict
from migrator.text import plural

_OUTCOMES = {True: "pass", False: "FAIL", None: "not run"}
_VERDICTS = {
    Verdict.PASS: "PASS",
    Verdict.BLOCK: "FAIL",
    Verdict.INCONCLUSIVE: "INCONCLUSIVE: it asserts nothing",
}


def render_scenario(result: ScenarioResult) -> Iterator[str]:
    yield f"{result.scenario} on {result.provider}, {result.level} level ({LEVELS[result.level]})"
    for turn in result.turns:
        yield f"  Turn {turn.turn}"
        yield from labelled("    user", turn.input)
        for call in turn.tool_calls:
            yield from labelled("    calls", call)
        if turn.error:
            yield from labelled("    ERROR", turn.error)
        else:
            yield from labelled("    reply", turn.reply)
        yield from _assertions(turn.assertions)
    if result.assertions:
        yield "  Whole conversation"
        yield from _assertions(result.assertions)
    yield from (f"  {_VERDICTS[result.verdict]}", "")


def _assertions(results: Sequence[AssertionResult]) -> Iterator[str]:
    for result in results:
        yield from labelled(f"    {_OUTCOMES[result.passed]}", f"{result.type}: {result.detail}")


def describe_scenario_totals(results: Sequence[ScenarioResult]) -> str:
    outcomes = Counter(assertion.passed for result in results for assertion in result.all_assertions)
    passed = sum(result.verdict is Verdict.PASS for result in results)
    turns = plural(sum(len(result.turns) for result in results), "turn")
    assertions = f"{plural(outcomes[True], 'assertion')} passed, {outcomes[False]:,} failed"
    if outcomes[None]:
        assertions += f", {outcomes[None]:,} not run"
    return f"Total: {passed:,} of {plural(len(results), 'scenario')} passed; {turns}; {assertions}."
