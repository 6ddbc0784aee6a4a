"""The hook is the code that an agent calls on every turn to get its session's instructions.

It runs on a production request path, so it imports little. A turn goes from `api` (or a framework's module, or
`server`) through `client_thread` to `client`, which runs the `transactions` on the store. If the store cannot take an ended
turn, `spool` writes it to disk, and `spool_delivery` stores it later.
"""
