"""Fetches each schema once, and tells a record's faults from the registry's."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from driftline.errors import DriftlineError, SettingsError
from driftline.events.decoding import Reason, Unreadable, decode_json
from driftline.kafka.client import Forbidden, Unavailable
from driftline.registry.avro import avro_decoder
from driftline.registry.protobuf import protobuf_decoder

_TIMEOUT_SECONDS = 5
_SCHEMA_NOT_FOUND = 40403
# Protobuf schemas come compiled if asked for so. Other types ignore it.
_COMPILED = "serialized"

Answer = TypeVar("Answer")


class Registry:
    """Decodes records by the schema that they were written with."""

    def __init__(self, settings: Mapping[str, str]) -> None:
        """Take the settings of Confluent's client."""
        # The worker retries, and stays in its group meanwhile.
        patience = {"timeout": _TIMEOUT_SECONDS, "max.retries": 0}
        try:
            self._client = SchemaRegistryClient({**settings, **patience})
        except OSError as error:
            raise SettingsError(
                f"The schema registry's certificates or key are unusable: {error}. Give PEM files."
            ) from None
        self._url = settings["url"]
        self._decoders: dict[int, Callable[[bytes], Any]] = {}

    def decode(self, schema_id: int, body: bytes) -> Any:
        """Raises `Unreadable` for a bad record, and `Unavailable` while the registry is away."""
        if schema_id not in self._decoders:
            self._decoders[schema_id] = self._decoder(schema_id)
        try:
            return self._decoders[schema_id](body)
        except RecursionError:
            raise Unreadable(Reason.TOO_DEEP, "nested too deeply; flatten it") from None
        except Exception as error:  # The decoders document no narrower class.
            cause = "it ends too early" if isinstance(error, EOFError) else ascii(str(error)[:200])
            raise Unreadable(
                Reason.INVALID_BODY,
                f"the body is cut or does not fit schema {schema_id} ({cause}); "
                "check that its producer uses this registry",
            ) from None

    def _decoder(self, schema_id: int) -> Callable[[bytes], Any]:
        schema = self._ask(lambda: self._find(schema_id))
        if schema is None:
            raise Unreadable(
                Reason.UNKNOWN_SCHEMA,
                f"the registry has no schema {schema_id}; check that the record's producer uses "
                "the same registry",
            )
        if schema.schema_type == "JSON":
            return decode_json
        imports: dict[str, str] = {}
        self._collect_imports(schema, imports, set())
        make = protobuf_decoder if schema.schema_type == "PROTOBUF" else avro_decoder
        try:
            return make(schema.schema_str or "", imports)
        except Exception as error:
            raise DriftlineError(
                f"Schema {schema_id} of the registry is unusable: {str(error)[:300]!a}. The worker "
                "stops, as its records may be sound. Mend the schema or what it refers to."
            ) from None

    def _find(self, schema_id: int) -> Schema | None:
        if not 0 < schema_id < 2**31:  # No id at all, to which a registry may answer anything.
            return None
        try:
            return self._client.get_schema(schema_id, fmt=_COMPILED)
        except SchemaRegistryError as error:
            # Any other 404 is from a wrong URL or a proxy, and says nothing about the record.
            if error.error_code == _SCHEMA_NOT_FOUND:
                return None
            raise

    def _collect_imports(self, schema: Schema, imports: dict[str, str], begun: set[str]) -> None:
        """Add what a schema refers to, by name, each after what it refers to in turn."""
        for reference in schema.references or ():
            name = reference.name or ""
            if name not in begun:
                begun.add(name)
                found = self._version(reference.subject or "", reference.version or 1)
                self._collect_imports(found, imports, begun)
                imports[name] = found.schema_str or ""

    def _version(self, subject: str, version: int) -> Schema:
        return self._ask(lambda: self._client.get_version(subject, version, True, _COMPILED).schema)

    def _ask(self, request: Callable[[], Answer]) -> Answer:
        try:
            return request()
        except SchemaRegistryError as error:
            if error.http_status_code in (401, 403):
                raise Forbidden(
                    f"The schema registry at {self._url} refuses this worker (HTTP "
                    f"{error.http_status_code}). Check --schema-registry-username and its password."
                ) from None
            cause = f"HTTP {error.http_status_code}, {str(error.error_message)[:100]!a}"
        except Exception as error:  # The client passes on whatever its HTTP library raises.
            cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise Unavailable(
            f"The schema registry at {self._url} gives no schema ({cause}). "
            "Check that it is up, and --schema-registry."
        )
