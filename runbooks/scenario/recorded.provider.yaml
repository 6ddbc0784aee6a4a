kind: Provider
spec:
  id: recorded
  type: replay
  additional_config:
    recording: late-parcel.recording.json # written by `migrator record`
    timing: instant # or realtime, or accelerated with `speed`
    match: turn # or content
