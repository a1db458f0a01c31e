"""kafka-python's connections, made to time out and to tell why they failed."""

import re
from typing import Any
from weakref import WeakSet

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.selector import NetworkSelector

from driftline.kafka.access import Access
from driftline.kafka.client import Forbidden
from driftline.kafka.failures import Code, Failure
from driftline.kafka.kafka_python import internals

_OUTAGES = (errors.RetriableError, errors.UnknownBrokerIdError, errors.CommitFailedError)


def describe(error: Exception) -> Failure:
    """Describe an error of the library."""
    if isinstance(error, errors.BrokerResponseError) and error.errno is not None:
        return Failure(error.errno, error.message)  # Its own text may quote a whole request.
    if isinstance(error, errors.IncompatibleBrokerVersion):
        return Failure(Code.UNSUPPORTED_VERSION, str(error))
    if isinstance(error, errors.KafkaConnectionError):  # Whichever error it quotes as its cause.
        return Failure(Code.REQUEST_TIMED_OUT, str(error))
    if quoted := re.search(r"\[Error (\d+)\]", str(error)):  # In places only the text is kept.
        return Failure(int(quoted[1]), errors.for_code(int(quoted[1])).message)
    code = Code.REQUEST_TIMED_OUT if isinstance(error, _OUTAGES) else Code.UNKNOWN_SERVER_ERROR
    return Failure(code, str(error))


class Manager(internals.ConnectionManager):
    """The connections of one client."""

    def __init__(self, loop: Any, access: Access, **config: Any) -> None:
        super().__init__(loop, **config)
        # The library accepts this setting, but does not pass it on to where it is read.
        self.cluster.config["allow_auto_create_topics"] = False
        self.loop = loop
        self._access = access
        self._watched: WeakSet[Any] = WeakSet()
        self._impatient = False

    def bootstrap(self, timeout_ms: int | None = None, refresh: bool = True) -> None:
        """Connect. The library would retry a wrong password, report a timeout and leak a thread."""
        self._impatient = True
        try:
            super().bootstrap(timeout_ms, refresh)
        except (errors.KafkaError, Forbidden) as error:
            self.close()
            self.loop.close()
            if isinstance(error, Forbidden):
                raise
            raise self._access.unreachable() from None
        finally:
            self._impatient = False
        self._access.note_success()

    def get_connection(
        self,
        node_id: int | str | None,
        timeout_ms: float | None = None,
        reset_backoff_on_connect: bool = True,
        **options: Any,
    ) -> Any:
        # The library sets no deadline for a TLS handshake, and takes a connection that fails
        # after it for a success, so that it would try again without a pause.
        if self._impatient:
            self._access.check()
        connection = super().get_connection(
            node_id, timeout_ms, reset_backoff_on_connect=False, **options
        )
        if not connection.init_future.is_done and connection not in self._watched:
            self._watched.add(connection)
            connection.init_future.add_callback(lambda _: _survive_reauthentication(connection))
            seconds = (timeout_ms or self.socket_connection_setup_timeout_ms(node_id)) / 1000
            self.loop.call_later(seconds, lambda: _give_up(connection))
            connection.init_future.add_errback(self._note_failure, node_id)
            if reset_backoff_on_connect:
                connection.init_future.add_callback(lambda _: self.reset_backoff(node_id))
        return connection

    def _note_failure(self, node_id: int | str, error: Exception) -> None:
        self._access.note_failure(str(error))
        self.update_backoff(node_id)


def _give_up(connection: Any) -> None:
    if not connection.init_future.is_done:
        connection.close(errors.KafkaConnectionError("timed out"))


def _survive_reauthentication(connection: Any) -> None:
    """Make a refused re-authentication a lost connection. The next sign-in shows if it is final.

    A broker refuses a change of principal, as when AWS gives an assumed role a new session.
    """
    close = connection.close

    def close_retriably(error: Exception | None = None) -> None:
        is_refusal = isinstance(error, errors.SaslAuthenticationFailedError)
        close(errors.KafkaConnectionError(str(error)) if is_refusal else error)

    connection.close = close_retriably


class Network:
    """The network layer of one client, which calls it as its `kafka_client` setting."""

    manager: Manager

    def __init__(self, access: Access, versions: Any) -> None:
        self.access = access
        self._versions = versions

    def __call__(self, **config: Any) -> Any:
        config |= {"metrics": None}  # An admin would always keep some.
        loop = NetworkSelector(**config)
        self.manager = manager = Manager(loop, self.access, **config)
        # A client that knows the broker's versions connects in the background. So only the
        # first one waits, and a producer can be replaced during an outage.
        if self._versions is None:
            manager.bootstrap(config["bootstrap_timeout_ms"])
        else:
            manager.broker_version_data = self._versions
        return _NetClient(loop, manager)


class _NetClient(KafkaNetClient):  # type: ignore[misc]
    def connection_delay(self, node_id: int | str) -> float:
        # The sender takes these seconds for milliseconds to sleep, and gets 0 while a connection
        # is being made, so it would spin through an outage. Any answer ends the sleep.
        delay: float = super().connection_delay(node_id)
        is_coordinator = isinstance(node_id, str)  # for which 0 has to mean "not failed"
        return delay if is_coordinator else max(delay * 1000, 50)
