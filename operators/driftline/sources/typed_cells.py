"""What the readers of Parquet and Excel share: their libraries, and values as cells."""

import json
import math
import os
from importlib.util import find_spec

import msgspec

from driftline.errors import SettingsError
from driftline.sources.blocks import STDIN, shown
from driftline.sources.values import Typed

_ENCODER = msgspec.json.Encoder(decimal_format="number", enc_hook=str)


def check_readable(path: str, kind: str, module: str, package: str) -> None:
    """Raise unless the library is installed, and can move about in the file as it must."""
    if find_spec(module) is None:
        raise SettingsError(
            f"{shown(path)} is {kind} file. Reading it needs {package}, which is in Driftline's "
            f"{kind.split()[-1].lower()!r} extra. Install it with: pip install {package}"
        )
    if path != STDIN and os.path.isfile(path):
        with open(path, "rb") as file:
            if file.read(1) != b"\x1f":
                return
    raise SettingsError(
        f"{shown(path)} is {kind} file, which cannot be read from a pipe or through gzip. "
        "Save it as a plain file first."
    )


def as_cell(value: object) -> str:
    """Text as it is, "" for a missing value, and anything else as `Typed`."""
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return ""
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:  # such as a raw message, which declares its own character set
            return Typed(json.dumps(value.decode(errors="surrogateescape")))
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)  # An id of 7 is not to become "7.0".
    return Typed(_ENCODER.encode(value).decode())
