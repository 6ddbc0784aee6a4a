# A model is being retired. The prompt and tools stay, and nothing should change for users.
version: 1
name: retire-old-model
reason: The vendor switches the old model off at the end of the month.
target: support
from: instructions/old-model.yaml
to: instructions/new-model.yaml
steps:
  - rehearse: 50
  - approve: Compare the tool calls of the two models.
  - migrate: 10
  - watch: 15m
  - migrate: 25%
  - watch: 15m
  - migrate: 100%
  - switch_default

replay: {sample: 25%}
window: 4h
patience: 10m      # every session must leave the old model, so wait longer for busy ones
on_block: pause    # a person chooses between two bad options
