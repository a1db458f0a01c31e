"""A loopback proxy that makes a real one-node broker look older, stricter or slower."""

import re
import socket
import struct
import threading
from collections import Counter, deque
from contextlib import contextmanager, suppress

from kafka.protocol.admin import CreateTopicsRequest, CreateTopicsResponse
from kafka.protocol.api_key import ApiKey
from kafka.protocol.metadata import ApiVersionsResponse

from harness.waiting import free_port

NO_TOPIC_IDS = {"Metadata": 9, "Fetch": 12, "Produce": 9, "OffsetCommit": 8, "OffsetFetch": 7}
"""The last versions of these calls that name topics and know no ids."""

_POLICY_VIOLATION = 44


class Proxy:
    """Clients that start at `address` stay on it, since it rewrites the address they are told.

    `versions` is as for `offer`. `refused_settings` may be changed at any time: a new topic with
    one of them is refused as by a policy. `requests` counts the calls that passed, by name.
    """

    def __init__(self, broker, versions=None, refused_settings=()):
        host, port = broker.rsplit(":", 1)
        self._broker = host, int(port)
        self._listener = socket.create_server(("127.0.0.1", free_port()))
        self._port = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{self._port}"
        self.refused_settings = refused_settings
        self.requests = Counter()
        self._versions = dict(versions or {})
        self._edits = {}
        self._sockets = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def offer(self, versions):
        """Offer each named call up to that version, or not at all for None. Others are whole.

        Clients learn versions as they connect, so this hangs up on them, as a restart would.
        """
        self._versions = dict(versions)
        self.hang_up()

    def hang_up(self):
        for connection in list(self._sockets):
            _shut(connection)

    @contextmanager
    def editing(self, call, edit):
        """Pass each answer to a call through `edit(frame, version)`, which returns a frame."""
        self._edits[call] = edit
        try:
            yield
        finally:
            del self._edits[call]

    @contextmanager
    def delaying(self, call):
        """Keep back the answers to a call, and those behind them, until the block ends."""
        over = threading.Event()
        try:
            with self.editing(call, lambda frame, _: over.wait() and frame):
                yield
        finally:
            over.set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _shut(self._listener)
        self._listener.close()
        self.hang_up()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with suppress(OSError), client, socket.create_connection(self._broker) as broker:
            self._sockets.add(client)
            asked = deque()
            forward = [client, broker, lambda frame: self._request(frame, asked)]
            requests = threading.Thread(target=_relay, args=forward, daemon=True)
            requests.start()
            _relay(broker, client, lambda frame: self._answer(frame, *asked.popleft()))
            requests.join()
        self._sockets.discard(client)

    def _request(self, frame, asked):
        key, version = struct.unpack_from(">hh", frame)
        call, refused = ApiKey(key).name, []
        self.requests[call] += 1
        if call == "CreateTopics":
            request = CreateTopicsRequest.decode(frame, version=version, header=True)
            given = [setting.name for topic in request.topics for setting in topic.configs]
            if refused := [name for name in given if name in self.refused_settings]:
                request.validate_only = True
                frame = request.encode(header=True)
        asked.append((call, version, refused))
        return frame

    def _answer(self, frame, call, version, refused):
        if call == "ApiVersions" and frame[4:6] == b"\0\0":
            frame = rewritten(ApiVersionsResponse, frame, version, self._cap)
        elif refused:
            frame = rewritten(CreateTopicsResponse, frame, version, lambda it: _refuse(it, refused))
        elif call in ("Metadata", "FindCoordinator", "DescribeCluster"):
            port = re.escape(struct.pack(">i", self._broker[1]))
            ours = b"127.0.0.1" + struct.pack(">i", self._port)
            frame = re.sub(rb"(127\.0\.0\.1|localhost)" + port, lambda _: ours, frame)
        edit = self._edits.get(call)
        return edit(frame, version) if edit else frame

    def _cap(self, answer):
        limits = {ApiKey[call].value: version for call, version in self._versions.items()}
        answer.api_keys = [api for api in answer.api_keys if limits.get(api.api_key, 0) is not None]
        for api in answer.api_keys:
            api.max_version = min(api.max_version, limits.get(api.api_key, api.max_version))


def rewritten(kind, frame, version, change):
    """Return an answer's frame after `change` has altered it as an object of kafka-python's."""
    answer = kind.decode(frame, version=version, header=True)
    change(answer)
    return bytes(answer.encode(header=True))


def _refuse(answer, settings):
    for topic in answer.topics:
        topic.error_code = _POLICY_VIOLATION
        topic.error_message = f"The policy does not allow {settings[0]}"


def _relay(source, target, change):
    try:
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError), source.makefile("rb") as stream:
            while len(prefix := stream.read(4)) == 4:
                size = int.from_bytes(prefix)
                if len(frame := stream.read(size)) < size:
                    break
                frame = change(frame)
                target.sendall(len(frame).to_bytes(4) + frame)
    finally:
        _shut(source)
        _shut(target)


def _shut(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
