# A change of one line, which seemed too small to rehearse.
# The demo keeps `from` and `to` on whichever version is live, so the stories play in any order.
version: 1
name: privacy-wording
reason: Shorten the privacy rule. Wording only.
from: prompts/support-v1.md
to: prompts/support-v1-private.md
steps:
  - migrate: 10%
  - watch: 5s
  - migrate: 100%
  - switch_default
