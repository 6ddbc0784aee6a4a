"""Reads and rewrites the bytes of chat completions, Responses and Anthropic Messages. It does no I/O.

request = read_request("chat", body)
match = request.find_prompt(known_prompts)
rewritten = request.rewrite(match, changes)
follower = rewritten.follow(content_type)
for chunk in upstream:
    send(follower.feed(chunk))
send(follower.flush())
reply = follower.result()
"""

from migrator.gateway.wire.prompts import PromptMatch
from migrator.gateway.wire.replies import ReplyFollower
from migrator.gateway.wire.requests import (
    ModelRequest,
    RewrittenRequest,
    UnreadableRequestError,
    api_of,
    read_request,
)
from migrator.gateway.wire.shapes import Ending, FollowedReply

__all__ = [
    "Ending",
    "FollowedReply",
    "ModelRequest",
    "PromptMatch",
    "ReplyFollower",
    "RewrittenRequest",
    "UnreadableRequestError",
    "api_of",
    "read_request",
]
