# A new version of the prompt, which changes an answer on purpose.
version: 1
name: refund-window-14-days
reason: The refund window shortens from 30 days to 14.
target: support
from: instructions/support-v1.md
to: instructions/support-v2.md
steps:
  - rehearse: 20
  - approve: Read the rehearsal diffs.
  - migrate: 5%
  - watch: 10m
  - migrate: 50%
  - migrate: 100%
  - switch_default

expect: Says that refunds are accepted for 14 days, where it used to say 30.
# A session that has already been told "30 days" tends to repeat it, whatever the prompt says.
handover: "The policy changed during this conversation: it is now 14 days, whatever was said earlier."
probes:
  - {ask: "How many days do I have for a refund?", includes: ["14"]}
limits: {model_calls: 5000}
