"""Events as hashed sparse rows."""

import math
import zlib
from collections.abc import Sequence

import numpy as np

from driftline.features.content import Content
from driftline.features.spec import FeatureSpec
from driftline.jit import kernel
from driftline.rows import Rows


@kernel
def _rows(codes, lengths, seed, mask):
    starts = np.zeros(len(lengths) + 1, np.int64)
    indices = np.empty(3 * len(codes) + 8, np.uint32)
    values = np.empty(len(indices), np.float32)
    seen = np.zeros(1 << 16, np.int64)
    at = count = 0
    for row, length in enumerate(lengths):
        for family in range(3):
            first = count
            state = 0
            for position in range(at, at + length):
                code = np.int64(codes[position])
                shape = 1 if 65 <= code <= 90 else 2 if 97 <= code <= 122 else 0
                shape = 3 if 48 <= code <= 57 else shape
                code += 32 * (shape == 1)
                if family == 0:
                    state = state * 1000003 + code if shape else 0
                    last = position + 1 == at + length
                    if not (shape and (last or codes[position + 1] < 48)):
                        continue
                else:
                    unit = shape if family == 2 and shape else code
                    state = (state << 8 ^ unit) & 0xFFFFFFFF
                mixed = (state * 4 + family + seed) * 0x2545F4914F6CDD1D >> 36 & mask
                stamp = (row * 3 + family + 1) << 24 | mixed
                if seen[mixed & 0xFFFF] != stamp:
                    seen[mixed & 0xFFFF] = stamp
                    indices[count] = mixed
                    count += 1
            values[first:count] = 1 / np.sqrt(count - first)
        at += length
        starts[row + 1] = count
    return starts, indices[:count], values[:count]


class Featurizer:
    """Turns the content of events into rows, as a `FeatureSpec` lays down."""

    def __init__(self, spec: FeatureSpec = FeatureSpec()) -> None:
        spec.check()
        self.spec = spec

    def rows(self, contents: Sequence[Content]) -> Rows:
        """Return one row for each content."""
        if any(content.features for content in contents):
            return Rows.concatenate([self._with_values(content) for content in contents])
        return self._texts(contents)

    def warm_up(self) -> None:
        """Compile or load every kernel."""
        self.rows([Content(text="a")])

    def _texts(self, contents: Sequence[Content]) -> Rows:
        texts = [
            (
                (c.text or "")
                + (" ".join(c.url) if isinstance(c.url, list) else c.url or "")
                + (c.email or "")
            )[:8000]
            for c in contents
        ]
        codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        return Rows(*_rows(codes, lengths, self.spec.seed % 2**32, 2**self.spec.bits - 1))

    def _with_values(self, content: Content) -> Rows:
        row = self._texts([content])
        entries = []
        for name, value in list((content.features or {}).items())[:4096]:
            if isinstance(value, str):
                name, value = f"{name}={value}", 1
            if isinstance(value, int | float) and value == value:
                value = max(-1e14, min(1e14, value))
                if len(row.indices):
                    value = math.copysign(math.log1p(abs(value)), value) / 20
                key = zlib.crc32(name.encode("utf-8", "surrogatepass"))
                entries.append((key % 2**self.spec.bits, value))
        entries.sort()
        indices = np.append(row.indices, np.array([e[0] for e in entries], np.uint32))
        values = np.append(row.values, np.array([e[1] for e in entries], np.float32))
        return Rows(np.array([0, len(indices)], np.int64), indices, values)
