version: 1
name: first-change
reason: A first change to the prompt.
from: prompts/v1.md   # your agent's prompt as it is today
to: prompts/v2.md
replay:
  sample: auto        # replays 300 sessions, which rules out harm in 1%, and few after that
steps:
  - rehearse: 20      # replays 20 sessions; changes nothing
  - approve: Read the rehearsal diffs.
  - migrate: 5%
  - migrate: 100%
  - switch_default
