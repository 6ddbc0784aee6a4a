# A good change. It completes, once you have approved it, accepted one cause and decided one ticket.
version: 1
name: longer-returns
reason: Returns are accepted for 45 days instead of 30, and changes are confirmed by email.
from: prompts/support-v1.md
to: prompts/support-v2.md
steps:
  - rehearse: 20
  - approve: Read the rehearsal diffs. Only the sentence about the email should be new.
  - migrate: 20%
  - watch: 5s
  - migrate: 60%
  - migrate: 100%
  - switch_default

# A session that has been told "30 days" goes on saying so. Take this line out, and its probe fails.
handover: The policy changed during this conversation; this prompt overrides earlier replies.
probes:
  - {ask: "How long do I have to return something?", includes: ["45 days"]}
