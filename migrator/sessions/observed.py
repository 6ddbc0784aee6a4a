"""Works out an app's instructions from the requests that hooks in shadow mode observed.

Only what several sessions have in common is taken, since the result becomes every new session's default.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from migrator.core.errors import InputError
from migrator.core.instructions import Instructions, normalize_prompt, tool_name
from migrator.core.templates import fill_slots, slot_names
from migrator.core.turn_reports import Observation
from migrator.core.values import JsonObject
from migrator.sessions.infer_template import explains, infer_template, unused_name
from migrator.sessions.prompt_pieces import FilledPrompt
from migrator.sessions.side_calls import Sighting, without_side_calls
from migrator.text import plural
from migrator.views.observed import ObservedInstructions

_ENOUGH_SESSIONS = 10
"""With fewer sessions than this, a user's detail may well be in all of them."""
_GIVE_A_FILE = "give a template with `migrator adopt --instructions FILE`"


def infer_instructions(
    sightings: Sequence[Sighting], default: Instructions | None = None
) -> ObservedInstructions:
    """Returns the instructions behind the sightings, which are newest first. Raises InputError if that is unsafe.

    A template of the current `default` is kept if it explains every prompt, so that adopting twice changes nothing.
    """
    sightings = without_side_calls(sightings)
    by_agent: dict[str, list[Sighting]] = defaultdict(list)
    for session_id, observation in sightings:
        by_agent[observation.agent].append((session_id, observation))
    main_name = _main_agent(sightings, default)
    known = default or Instructions("")
    inference = _Inference()
    main = inference.agent(by_agent.pop(main_name), known.prompt, prefix="")

    agents = {}
    prefixes: set[str] = set()
    for name, seen in sorted(by_agent.items()):
        # One set of values fills every agent's prompt, so each agent's own slots carry its name.
        prefix = unused_name(_identifier(name), prefixes) + "_"
        try:
            agent = inference.agent(seen, known.agents.get(name, Instructions("")).prompt, prefix)
        except InputError as error:
            inference.warnings.append(f"{error} It is left out, and stays as the app makes it. {error.hint}")
            continue
        if agent != Instructions(""):
            agents[name] = agent
    if any(seen.weight for _, seen in sightings):
        inference.warnings.append(
            "The gateway cannot see agents' names, so it has guessed which requests are the main agent's."
            " Check that the prompt is not that of a guardrail or a title."
        )
    sessions = len({session_id for session_id, _ in sightings})
    if sessions < _ENOUGH_SESSIONS:
        inference.warnings.append(
            f"Only {sessions} sessions were observed, and whatever they all have counts as fixed text."
            " Read the prompts, and check that nothing in them belongs to a user."
        )
    return ObservedInstructions(replace(main, name=main_name, agents=agents), sessions, inference.warnings)


def _main_agent(sightings: Sequence[Sighting], default: Instructions | None) -> str:
    """Returns the agent that most sessions began with. A later turn may begin with the one that was handed to."""
    if default and any(seen.agent == default.name and seen.is_main for _, seen in sightings):
        return default.name
    first_agents: dict[str, str] = {}
    for session_id, seen in reversed(sightings):
        if seen.is_main:
            first_agents.setdefault(session_id, seen.agent)
    if not first_agents:
        hint = (
            "Add the lines that `migrator init` prints to the app, with `shadow=True` if they have it."
            f" Start the app where it says, and let it serve two sessions or more. Or {_GIVE_A_FILE}."
        )
        raise InputError("No hook has observed the main agent of this target.", hint=hint)
    [(name, _)] = Counter(first_agents.values()).most_common(1)
    return name


def _identifier(name: str) -> str:
    """Returns an agent's name in a form that can begin the name of a slot."""
    return re.sub(r"\W+", "_", name.lower(), flags=re.ASCII).lstrip("0123456789_").rstrip("_") or "agent"


def describe_agent(name: str) -> str:
    return f"agent `{name}`" if name else "the main agent"


@dataclass(slots=True)
class _Inference:
    """Infers one agent after another, and collects warnings about what it leaves out."""

    warnings: list[str] = field(default_factory=list)

    def agent(self, sightings: list[Sighting], known_template: str, prefix: str) -> Instructions:
        observations = [observation for _, observation in sightings]
        who = describe_agent(observations[0].agent)
        if len({session_id for session_id, _ in sightings}) < 2:
            problem = (
                f"Only one session has shown the prompt of {who}, which may contain that user's details."
            )
            raise InputError(problem, hint=f"Wait for more sessions, or {_GIVE_A_FILE}.")
        sent = [observation.instructions for observation in observations]
        return Instructions(
            self._prompt(who, list(map(_filled_prompt, observations)), known_template, prefix),
            self._tools(who, [instructions.tools for instructions in sent]),
            self._model(who, [instructions.model for instructions in sent]),
        )

    def _prompt(self, who: str, prompts: list[FilledPrompt], known_template: str, prefix: str) -> str:
        if slot_names(known_template) and explains(known_template, prompts):
            return known_template
        template = infer_template(prompts, prefix)
        if template is None:
            problem = f"The {plural(len(prompts), 'observed prompt')} of {who} fit no single template."
            raise InputError(problem, hint=f"Give each kind of session its own target, or {_GIVE_A_FILE}.")
        fixed_text = fill_slots(template, dict.fromkeys(slot_names(template), ""))
        if 2 * len(fixed_text) < min(len(prompt.text) for prompt in prompts):
            self.warnings.append(
                f"Most of the prompt of {who} is in slots. If the app's prompt was edited while it was observed,"
                f" {_GIVE_A_FILE}."
            )
        return template

    def _tools(self, who: str, lists: list[list[JsonObject]]) -> list[JsonObject]:
        """Returns every tool that was ever offered, in the app's order."""
        order: list[str] = []
        versions = defaultdict(list)
        for tools in lists:
            position = 0
            for tool in tools:
                name = tool_name(tool)
                if name not in order:
                    order.insert(position, name)
                position = order.index(name) + 1
                versions[name].append(tool)
        return [self._tool(who, name, versions[name]) for name in order]

    def _tool(self, who: str, name: str, versions: list[JsonObject]) -> JsonObject:
        """Returns a tool's definition without the parts that vary, such as a description that names the user."""
        function, varying = _shared_values([version.get("function", {}) for version in versions])
        for key in varying:
            self.warnings.append(f"Tool {name} of {who} varies in its `{key}`, which is left to the app.")
        if not varying:
            return versions[0]
        return versions[0] | {"function": function}

    def _model(self, who: str, models: list[JsonObject]) -> JsonObject:
        model, varying = _shared_values(models)
        for key in varying:
            self.warnings.append(f"The model's `{key}` varies for {who}, so it is left to the app.")
        return model


def _filled_prompt(observation: Observation) -> FilledPrompt:
    given = {}
    for name, value in observation.slots.items():
        slot = "{{" + name + "}}"
        if name in slot_names(slot):
            given[name] = fill_slots(slot, {name: value})
    return FilledPrompt(normalize_prompt(observation.instructions.prompt), given)


def _shared_values(objects: list[JsonObject]) -> tuple[JsonObject, list[str]]:
    """Returns the keys and values that all the objects have, and the names of the other keys."""
    shared = {
        key: value
        for key, value in objects[0].items()
        if all(key in other and other[key] == value for other in objects)
    }
    return shared, sorted({key for other in objects for key in other} - shared.keys())
