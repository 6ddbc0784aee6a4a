"""Checks what the readers made of a file against the file itself, and words a warning for each doubt.

It uses no codec and no reader. It finds what a payload says by its keys alone, and looks for that in the transcript.
So a shape that a reader gets wrong shows as something that is missing. A warning never quotes content.

- `payloads` finds the texts and calls in any logged value, and `placed` tells whether a transcript has them.
- `trace_check` accounts for the spans of one trace, with `side_calls` for those that rightly stay out,
  `outer_spans` for the question and the final answer, and `links` for how the spans hang together.
- `session_check` accounts for the logged calls that were joined into one session, and looks over its messages.
- `structures` tells text that someone said from a structure that was left unread.
"""
