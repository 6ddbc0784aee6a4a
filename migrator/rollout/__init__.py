"""Carries out runs: plans them, moves and checks their sessions, and rolls them back.

- `plan/` is `migrator plan`, and `start_run` turns a plan into a run.
- `driver` takes a run forward. It reads a `run_state`, asks `next_action` what to do, and does it through
  `perform_action` or hands a job to `run_job`.
- `move_sessions` snapshots sessions, and `apply` changes their pins.
- `check` replays a session, `verdicts` acts on the result, and `gates` judges a whole step.
- `commands` and `causes` carry out what operators ask for, and `rollback` undoes a run.
"""
