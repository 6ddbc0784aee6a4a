"""Identifies a message by what it says, so that it is recognised when a client sends it back."""

from migrator.core.messages import Message


def fingerprint(message: Message) -> str:
    """Returns a hash that ignores what clients change in an echo, such as the spacing of a call's arguments."""
    raise NotImplementedError
