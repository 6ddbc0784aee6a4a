"""Reads the text, images and files in a message, whichever vendor's shape they were stored in, for sending to any API."""

import mimetypes
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from migrator.core.errors import RejectedError
from migrator.core.messages import TEXT_PARTS, Message
from migrator.core.values import JsonObject
from migrator.formats.codecs.neutral import content_to_parts
from migrator.formats.lenient_json import as_text
from migrator.text import clip, well_formed

MediaKind = Literal["image", "audio", "video", "file"]

_KINDS: tuple[MediaKind, ...] = ("image", "audio", "video")
_ATTACHMENT_PART = re.compile(
    r"(input_)?(image|audio|video|file|document|media|blob|binary|uri|resource|inline)([_-]?(url|data))?"
)
"""The types of the parts that are attachments, such as `input_image` and `inlineData`."""
_MARKERS = ("cachePoint", "cache_point", "cache-point", "step-start", "empty")
"""Parts of these types have nothing in them for a model to read."""
_MEDIA_TYPE_KEYS = ("media_type", "mediaType", "mime_type", "mimeType")
_PAYLOAD_KEYS = (
    *("data", "file_data", "base64", "bytes", "blob", "content", "image", "file"),
    *("url", "image_url", "file_url", "audio_url", "uri", "file_uri", "fileUri"),
)
_KEYS_OF_A_LINK = {
    "type",
    "source_type",
    "id",
    "file_id",
    "filename",
    "detail",
    "modality",
    *_MEDIA_TYPE_KEYS,
    *_PAYLOAD_KEYS,
}
_BASE64 = re.compile(r"[A-Za-z0-9+/=\r\n]+")
_FROM_URL_SAFE = str.maketrans("-_", "+/")


class UnsendableError(RejectedError):
    """A message has a part that the API has no form for. A reply without that part would prove nothing."""

    def __init__(self, what: str, api: str) -> None:
        super().__init__(f"the conversation has {what}, which cannot be sent to {api}")


@dataclass(frozen=True, slots=True)
class Attachment:
    """An image, recording or file. It has at most one of `data`, `url` and `file_id`."""

    kind: MediaKind
    part: JsonObject
    """The part as it is stored. The API whose shape that is can take it unchanged."""
    media_type: str = ""
    data: str = ""
    """The content, in base64."""
    url: str = ""
    file_id: str = ""
    """The id of a file that was uploaded to OpenAI."""
    text: str = ""
    """The content of a document that is stored as plain text."""
    name: str = ""
    detail: str = ""

    @property
    def address(self) -> str:
        """Returns a URL that any API can read the content from, or "" if there is none."""
        if self.data:
            return f"data:{self.media_type};base64,{self.data}"
        if self.url.startswith(("http://", "https://")):
            return self.url
        return ""

    @property
    def filename(self) -> str:
        return self.name or f"attachment{mimetypes.guess_extension(self.media_type) or ''}"

    def unsendable(self, api: str) -> UnsendableError:
        what = f"an attachment ({clip(self.media_type or self.kind, 80)})"
        if not self.data:
            what += " whose content is not stored with it"
        return UnsendableError(what, api)


def read_input(message: Message) -> list[str | Attachment]:
    """Return the texts and attachments of a user, system or tool message, in order.

    Raises UnsendableError for a part of a user or system message that is neither.
    """
    content = message.raw.get("content")
    if not isinstance(content, list) or not all(map(_is_part, content)):
        return [message.text]
    pieces = list(_read_parts(content, is_result=message.role == "tool"))
    texts = [piece for piece in pieces if isinstance(piece, str)]
    if len(texts) < len(pieces):
        return pieces
    if message.role == "tool" and not any(part["type"] in TEXT_PARTS for part in content):
        return [message.text]  # a list of the app's own objects, which happen to have a `type`
    return [well_formed("\n".join(texts))]


def require_sendable_reply(reply: Message, api: str, *, takes_compaction: bool = False) -> None:
    """Raise UnsendableError if an earlier reply has an attachment, which no API takes from the assistant.

    It is also raised for a vendor's compaction item, which stands for all the history before it.
    """
    for part in content_to_parts(reply.raw.get("content")):
        if part["type"] == "compaction" and not (takes_compaction and part.get("encrypted_content")):
            raise UnsendableError("history that a vendor has compacted", api)
        attachment = _read_attachment(part)
        if attachment and attachment.address:
            raise UnsendableError(f"a reply with an attachment ({attachment.kind})", api)


def _is_part(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("type"), str)


def _read_parts(parts: list[JsonObject], *, is_result: bool) -> Iterator[str | Attachment]:
    for part in parts:
        attachment = _read_attachment(part)
        if part["type"] in TEXT_PARTS:
            yield str(part.get("text") or "")
        elif attachment and (not is_result or _is_meant_as_media(attachment)):
            yield attachment
        elif part["type"] in _MARKERS:
            continue
        elif is_result:
            yield as_text(part)
        elif isinstance(part.get("text"), str):
            yield part["text"]
        else:
            raise UnsendableError(f"a part of type `{clip(part['type'], 40)}`", "a model")


def _is_meant_as_media(attachment: Attachment) -> bool:
    """Tell an attachment in a tool's result from one of the app's own objects, such as a row of a file listing."""
    part = attachment.part
    if any(isinstance(part.get(key), dict) for key in (part["type"], "source")):
        return True
    if not part["type"].isalpha():  # only a vendor writes `input_file` or `image-url`
        return True
    if attachment.data:
        is_declared = _first_text(part, *_MEDIA_TYPE_KEYS) or _first_text(part, *_PAYLOAD_KEYS).startswith(
            "data:"
        )
        return bool(is_declared and _BASE64.fullmatch(attachment.data))
    return bool(attachment.address or attachment.file_id) and part.keys() <= _KEYS_OF_A_LINK


def _read_attachment(part: JsonObject) -> Attachment | None:
    label = part["type"].lower()
    if not _ATTACHMENT_PART.fullmatch(label):
        return None
    fields = _flatten(part)
    payload = _first_text(fields, *_PAYLOAD_KEYS)
    name = _first_text(fields, "filename", "display_name", "title", "name")
    media_type = _first_text(fields, *_MEDIA_TYPE_KEYS)
    data = url = ""
    text = _first_text(fields, "text")
    head, inline, encoded = payload.partition(";base64,")
    if text or "text" in (fields["type"], fields.get("source_type")):
        text = text or payload
    elif inline and head.startswith("data:"):
        media_type = head.removeprefix("data:") or media_type
        data = encoded
    elif ":" in payload[:20]:
        url = payload
    else:
        data = payload.translate(_FROM_URL_SAFE)  # Google's SDK stores bytes in the URL-safe alphabet
    media_type = media_type or _guess_media_type(label, _first_text(fields, "format"), name or url)
    hint = media_type or f"{label} {fields.get('modality')}"
    kind: MediaKind = next((kind for kind in _KINDS if kind in hint.partition("/")[0]), "file")
    file_id = "" if "source" in part else _first_text(fields, "file_id")
    return Attachment(kind, part, media_type, data, url, file_id, text, name, _first_text(fields, "detail"))


def _flatten(part: JsonObject) -> JsonObject:
    """Return a part's fields together with those that its vendor nests under its type, and then under `source`."""
    fields = dict(part)
    for key in (part["type"], "source"):
        if isinstance(nested := fields.get(key), dict):
            fields |= nested
    return fields


def _first_text(fields: JsonObject, *keys: str) -> str:
    return next((fields[key] for key in keys if fields.get(key) and isinstance(fields[key], str)), "")


def _guess_media_type(label: str, file_format: str, name: str) -> str:
    """Return the media type that a format or a file's name implies, or "" if they do not fit the part's type."""
    kind = next((kind for kind in _KINDS if kind in label), "")
    if kind and file_format:
        return f"{kind}/{file_format}"
    guess = mimetypes.guess_type(f"file.{file_format}" if file_format else name, strict=False)[0] or ""
    return guess if guess.startswith(kind) else ""


def is_attachment(part_type: str) -> bool:
    """Whether a content part of this type is an image, a recording or a file."""
    return bool(_ATTACHMENT_PART.fullmatch(part_type))
