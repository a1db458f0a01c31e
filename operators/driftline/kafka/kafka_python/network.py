"""kafka-python's connections, made to time out and to tell why they failed."""

import re
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from driftline.kafka.client import Forbidden
from driftline.kafka.connection import Connection
from driftline.kafka.failures import Code, Failure, refusal, unreachable

_OUTAGES = (errors.RetriableError, errors.UnknownBrokerIdError, errors.CommitFailedError)


def describe(error: Exception) -> Failure:
    """Describe an error of the library."""
    if isinstance(error, errors.BrokerResponseError) and error.errno is not None:
        return Failure(error.errno, error.message)  # Its own text may quote a whole request.
    if isinstance(error, errors.IncompatibleBrokerVersion):
        return Failure(Code.UNSUPPORTED_VERSION, str(error))
    if quoted := re.search(r"\[Error (\d+)\]", str(error)):  # In places only the text is kept.
        return Failure(int(quoted[1]), errors.for_code(int(quoted[1])).message)
    code = Code.REQUEST_TIMED_OUT if isinstance(error, _OUTAGES) else Code.UNKNOWN_SERVER_ERROR
    return Failure(code, str(error))


class Manager(KafkaConnectionManager):  # type: ignore[misc]
    """The connections of one client."""

    def __init__(self, connection: Connection, **config: Any) -> None:
        super().__init__(NetworkSelector(**config), **config)
        # The library accepts this setting, but does not pass it on to where it is read.
        self.cluster.config["allow_auto_create_topics"] = False
        self._connection = connection
        self._last_failure = "no answer"
        self._refusal: Forbidden | None = None
        self._impatient = False

    def check_access(self) -> None:
        """Raise if a broker has refused our certificate or credentials since the last check."""
        refused, self._refusal = self._refusal, None
        if refused:
            raise refused

    def bootstrap(self, timeout_ms: int | None = None, refresh: bool = True) -> None:
        """Connect. The library would retry a wrong password, report a timeout and leak a thread."""
        self._impatient = True
        try:
            super().bootstrap(timeout_ms, refresh)
        except (errors.KafkaError, Forbidden) as error:
            self.close()
            self._net.close()
            if isinstance(error, Forbidden):
                raise
            raise unreachable(self._connection, self._last_failure) from None
        finally:
            self._impatient = False

    def get_connection(self, node_id: int | str | None, *args: Any, **kwargs: Any) -> Any:
        if self._impatient:
            self.check_access()
        return super().get_connection(node_id, *args, **kwargs)

    async def _connect(
        self, node: Any, conn: Any, reset_backoff_on_connect: bool, timeout_at: float
    ) -> None:
        # The library sets no deadline for a TLS handshake, and takes a connection that fails
        # after it for a success, so that it would try again without a pause.
        timeout = errors.KafkaConnectionError("timed out")
        timer = self._net.call_at(timeout_at, lambda: conn.close(timeout))
        conn.init_future.add_errback(self._note_failure)
        await super()._connect(node, conn, False, timeout_at)
        self._net.cancel(timer)
        if not conn.connected and not self.connection_delay(node.node_id):
            self.update_backoff(node.node_id)
        elif conn.connected and reset_backoff_on_connect:
            self.reset_backoff(node.node_id)

    async def _build_transport(self, node: Any, timeout_at: float) -> Any:
        try:
            transport = await super()._build_transport(node, timeout_at)
        except OSError as error:
            # A reset just before TLS begins escapes as it is, and would end the heartbeats.
            raise errors.KafkaConnectionError(str(error)) from None
        receive = transport._sock_recv

        def answer_first() -> tuple[bytes, Exception | None]:
            # A broker hangs up right after refusing a password. If both are read at once, the
            # library drops the refusal. The hang-up is still there for the next read.
            data, error = receive()
            return data, None if data else error

        transport._sock_recv = answer_first
        return transport

    def _note_failure(self, error: Exception) -> None:
        self._last_failure = str(error)
        self._refusal = refusal(self._connection, self._last_failure)


class Network:
    """Makes the network layer of each client, as the library's `kafka_client` setting."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._versions: Any = None

    def __call__(self, **config: Any) -> Any:
        manager = Manager(self._connection, **config)
        # A client that knows the broker's versions connects in the background. So only the
        # first one waits, and a producer can be replaced during an outage.
        if self._versions is None:
            manager.bootstrap(config["bootstrap_timeout_ms"])
            self._versions = manager.broker_version_data
        manager.broker_version_data = self._versions
        return _NetClient(manager._net, manager)


class _NetClient(KafkaNetClient):  # type: ignore[misc]
    def connection_delay(self, node_id: int | str) -> float:
        # The sender takes these seconds for milliseconds to sleep, and gets 0 while a connection
        # is being made, so it would spin through an outage. Any answer ends the sleep.
        delay: float = super().connection_delay(node_id)
        is_coordinator = isinstance(node_id, str)  # for which 0 has to mean "not failed"
        return delay if is_coordinator else max(delay * 1000, 50)
