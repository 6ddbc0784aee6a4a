"""Reads tables with a row for each message, as a database or a spreadsheet exports them.

1. `columns` finds what each column is, and `csv_table` finds a CSV file's header and cleans its cells.
2. `message_table` collects the rows of every file on disk, by session.
3. `repeated_rows` drops what overlapping exports repeat, and `row_order` orders the rest, with the help of `times`.
4. `row_messages` turns them into messages.
"""
