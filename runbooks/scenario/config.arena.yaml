# migrator scenario runbooks/scenario/config.arena.yaml
# Plays a recorded conversation back and checks it. It needs no model, key or store.
kind: Arena
spec:
  providers:
    - file: recorded.provider.yaml
  scenarios:
    - file: late-parcel.scenario.yaml
