"""Checks a session: replays it under the new instructions, and decides whether they make it worse.

Start at `checker`, which takes one check through these steps:

1. `replay` plays the session's turns to the model.
2. `rules` and `judge` compare each turn with the recording, which gives an `assessment`.
3. `confirm` replays each flagged turn, a suspect, again under both instructions, to rule out chance.
4. `scoring` decides the verdict, and `report` writes it up.
"""
