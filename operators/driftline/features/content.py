"""The part of an event that is scored."""

from typing import Any

import msgspec


class Content(msgspec.Struct, gc=False):
    """Any mix of free text, URLs, one raw RFC 822 message and named values."""

    text: str | None = None
    url: str | list[str] | None = None
    email: str | None = None
    features: dict[str, Any] | None = None
    is_report: bool | None = None
    """Whether `email` only reports the message attached to it, which is then the event."""
