"""The header in which a server hands the signals that it served to the worker.

It is signed with the pipeline's key, for one record's value, so a sender cannot supply signals.
"""

import hashlib
import hmac

import numpy as np

from driftline.events.records import Records
from driftline.mentions import Mentions
from driftline.signals.mention import identities

HEADER = "driftline-signals"
_SIGNATURE_BYTES = 16


def sign(served: bytes, value: bytes, key: bytes) -> bytes:
    """Return the header for the bytes of one event's mentions."""
    signer = hashlib.blake2b(key=key, digest_size=_SIGNATURE_BYTES, person=b"signals")
    signer.update(b"%d %b%b" % (len(served), served, value))
    return signer.digest() + served


def adopt_served(mentions: Mentions, records: Records, key: bytes) -> None:
    """Fill in the signals of the records that have a valid header for these very entities."""
    if not (records.headers and any(records.headers)):
        return
    for at, headers in enumerate(records.headers):
        header = dict(headers or ()).get(HEADER) or b""
        served, own = header[_SIGNATURE_BYTES:], mentions[at : at + 1]
        if not served or len(served) != own.own_items.nbytes:
            continue
        if hmac.compare_digest(header, sign(served, records.values[at] or b"", key)):
            items = np.frombuffer(served, np.uint64).reshape(own.own_items.shape).copy()
            theirs = identities(Mentions(own.starts - own.starts[0], items))
            if all(map(np.array_equal, theirs, identities(own))):
                own.own_items[:] = items
