# Every replay passes this change. Only live turns go through the shop's SMS gateway, which cannot send an emoji.
# The demo keeps `from` and `to` on whichever version is live, so the stories play in any order.
version: 1
name: friendly-sign-off
reason: End each reply with a tent emoji, except for business accounts.
from: prompts/support-v1.md
to: prompts/support-v1-sign-off.md
sessions:
  exclude: {account: business}
steps:
  - new_sessions: 25%
  - migrate: 25%
  - watch: {for: 2m, sessions: 40}
  - migrate: 100%
  - switch_default
signals:
  latency: {above: 30s}
