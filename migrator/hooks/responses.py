"""Takes the messages out of a vendor's whole response, which an app records for the sake of its usage."""


def messages_of(recorded: object) -> list[object]:
    """Returns the reply in a whole response, or its first choice if it has several. A message is returned as it is."""
    match recorded:
        case {"role": _}:
            return [recorded]
        case {"choices": [{"message": message}, *_]}:  # chat completions
            return [message]
        case {"object": "response", "output": [*items]}:  # the Responses API
            return items
        case {"candidates": [{"content": message}, *_]}:  # Gemini
            return [message]
        case {"output": {"message": message}}:  # Bedrock's Converse
            return [message]
    return [recorded]
