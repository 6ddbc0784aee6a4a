# Replay only: no session moves. Exit 0 means that the rehearsal passed, so this suits CI.
version: 1
name: rehearse-support-v2
reason: See what v2 does to recent conversations before asking for a window.
target: staging
from: instructions/support-v1.md
to: instructions/support-v2.md
steps:
  - rehearse: 100

expect: Says that refunds are accepted for 14 days, where it used to say 30.
sessions: {active_within: 7d}
replay: {trials: 3}
