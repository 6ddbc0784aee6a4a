"""Reads sessions out of whatever a tracing system or a log exported.

`list_files` finds the files, and `read_files` reads them as JSON records, with `tables` for a row for each message.
`read_traces` then takes the records through these steps:

1. `regroup_records` opens pages of records, and puts loose messages and responses together.
2. `detect_format` picks the decoder for each record.
3. `request_logs`, `turn_lists`, `promptkit_runs` and `adk_sessions` decode a record that is a conversation.
   `langfuse`, `langsmith` and `otel` decode spans, and `main_conversation` finds the conversation in a trace's spans.
   `twin_traces` leaves out those that a second instrumentor made of the same calls.
4. `assemble_sessions` joins the conversations that belong to one session, with the help of `merge_histories`.

`self_check` compares what steps 3 and 4 made with what they were given, and warns of whatever they did not place.
"""
