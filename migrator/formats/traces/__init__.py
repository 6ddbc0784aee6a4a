"""Reads sessions out of whatever a tracing system or a log exported.

`read_traces` takes the JSON records of the files through these steps:

1. `regroup_records` opens pages of records, and puts loose messages and responses together.
2. `detect_format` picks the decoder for each record.
3. `request_logs`, `turn_lists` and `promptkit_runs` decode a record that contains a conversation by itself.
   `langfuse`, `langsmith` and `otel` decode spans, and `main_conversation` finds the conversation in a trace's spans.
4. `assemble_sessions` joins the conversations that belong to one session, with the help of `merge_histories`.
"""
