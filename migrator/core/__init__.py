"""The domain types and Protocols that every other package shares. Nothing here does I/O.

Start with `sessions` (a conversation and its pin), `instructions` (what an agent is told) and `runbook` (the change
that an operator asks for). Then read `runs` (one execution of a runbook), `moves` (one session in one run),
`snapshots` (what is saved before a move), `reports` (what a check found) and `holds` (why a run waits).
"""
