"""A real broker with TLS, mutual TLS, SASL and ACLs."""

from contextlib import closing, suppress

import trustme
from cryptography.hazmat.primitives import serialization
from kafka import KafkaAdminClient
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from driftline.kafka.client import Forbidden
from driftline.kafka.connection import Connection, connect
from harness.broker import LocalKafka
from harness.waiting import free_port, wait_until

PASSWORD = "test-only-sasl-password"
KEY_PASSWORD = "test-only-key-password"
_PROTOCOLS = {
    "TLS": "SSL",
    "MUTUAL": "SSL",
    "MISNAMED": "SSL",
    "SASL_SSL": "SASL_SSL",
    "SASL": "SASL_PLAINTEXT",
    "OAUTH": "SASL_SSL",
}


class SecuredKafka(LocalKafka):
    """`address` is an open listener, for setting things up. `connection()` gives the others.

    The user "root", the client certificate and anonymous clients may do anything. The user
    "limited" may do only what `allow` has granted. Unlike the other test brokers, this one creates
    any topic that a client asks it to, so that a client which asks is found out.
    """

    def __init__(self, folder):
        super().__init__(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.addresses = {listener: f"127.0.0.1:{free_port()}" for listener in _PROTOCOLS}
        authority = trustme.CA()
        self.ca_file = self.folder / "ca.pem"
        authority.cert_pem.write_to_path(self.ca_file)
        self.cert_file, self.key_file = issue(authority, self.folder / "client", KEY_PASSWORD)
        for name, host in (("server", "127.0.0.1"), ("misnamed", "elsewhere.invalid")):
            certificate, key = issue(authority, self.folder / name, host=host)
            (self.folder / f"{name}.store").write_bytes(key.read_bytes() + certificate.read_bytes())
        self.settings = self._listeners() | self._security()

    def start(self):
        super().start()
        for user in ("root", "limited"):
            self.set_password(user, PASSWORD)
        return self

    def set_password(self, user, password):
        """Add a user of SCRAM or change one, and wait until the broker checks it."""
        with closing(KafkaAdminClient(bootstrap_servers=self.address)) as admin:
            for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
                credential = UserScramCredentialUpsertion(
                    user, mechanism, password, iterations=4096
                )
                admin.alter_user_scram_credentials([credential])

        def accepted():
            with suppress(Forbidden):
                connect(self.connection("SASL", user, sasl_password=password)).admin().close()
                return True

        wait_until(accepted, "the broker to know a password")

    def options(self, listener, user="root", mechanism="SCRAM-SHA-512"):
        """Return the fields of a `Connection` to "TLS", "MUTUAL", "SASL_SSL" or "SASL".

        There is also "MISNAMED", whose certificate is for another host, and "OAUTH", which takes
        the unsigned tokens of `harness.token_server` and ends a session when its token expires.
        """
        protocol = _PROTOCOLS[listener]
        options = {"bootstrap": self.addresses[listener], "security_protocol": protocol}
        if protocol.endswith("SSL"):
            options["ssl_ca_file"] = self.ca_file
        if listener == "MUTUAL":
            options["ssl_cert_file"] = self.cert_file
            options["ssl_key_file"] = self.key_file
            options["ssl_key_password"] = KEY_PASSWORD
        if protocol.startswith("SASL"):
            options.update(sasl_mechanism=mechanism, sasl_username=user, sasl_password=PASSWORD)
        return options

    def connection(self, listener, user="root", **changes):
        return Connection(**self.options(listener, user) | changes)

    def allow(self, kind, name, *operations):
        """Grant "limited" operations such as "READ" on the "TOPIC" or "GROUP" of this name."""
        resource = ResourcePattern(ResourceType[kind], name, ACLResourcePatternType.LITERAL)
        acls = [
            ACL("User:limited", "*", ACLOperation[operation], ACLPermissionType.ALLOW, resource)
            for operation in operations
        ]
        with closing(KafkaAdminClient(bootstrap_servers=self.address)) as admin:
            assert not admin.create_acls(acls)["failed"]
            for acl in acls:
                wait_until(lambda acl=acl: admin.describe_acls(acl)[0], "the broker to know an ACL")

    def _listeners(self):
        addresses = {"PLAINTEXT": self.address, "CONTROLLER": f"127.0.0.1:{self.port + 1}"}
        protocols = dict.fromkeys(addresses, "PLAINTEXT") | _PROTOCOLS
        addresses |= self.addresses
        return {
            "listeners": ",".join(f"{name}://{at}" for name, at in addresses.items()),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "num.network.threads": 1,
            "auto.create.topics.enable": "true",
        }

    def _security(self):
        modules = "org.apache.kafka.common.security"
        users = f'user_root="{PASSWORD}" user_limited="{PASSWORD}"'
        logins = {
            "plain": f"{modules}.plain.PlainLoginModule required {users};",
            "scram-sha-256": f"{modules}.scram.ScramLoginModule required;",
            "scram-sha-512": f"{modules}.scram.ScramLoginModule required;",
        }
        return {
            f"listener.name.{listener}.{mechanism}.sasl.jaas.config": login
            for listener in ("sasl_ssl", "sasl")
            for mechanism, login in logins.items()
        } | {
            "sasl.enabled.mechanisms": ",".join(logins).upper(),
            "listener.name.oauth.sasl.enabled.mechanisms": "OAUTHBEARER",
            "listener.name.oauth.oauthbearer.connections.max.reauth.ms": 3_600_000,
            "listener.name.oauth.oauthbearer.sasl.jaas.config": (
                f"{modules}.oauthbearer.OAuthBearerLoginModule required "
                'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";'
            ),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.folder / "server.store",
            "listener.name.misnamed.ssl.keystore.location": self.folder / "misnamed.store",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.ca_file,
            "listener.name.mutual.ssl.client.auth": "required",
            "ssl.principal.mapping.rules": "RULE:^.*$/root/",
            "connection.failed.authentication.delay.ms": 0,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:root;User:root-renamed",
        }


def issue(authority, stem, password=None, host="127.0.0.1"):
    """Write a certificate for a host and its key, as PKCS #8, and return both paths."""
    issued = authority.issue_cert(host)
    certificate, key = stem.with_suffix(".pem"), stem.with_suffix(".key")
    issued.cert_chain_pems[0].write_to_path(certificate)
    encryption = serialization.NoEncryption()
    if password:
        encryption = serialization.BestAvailableEncryption(password.encode())
    private = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
    key.write_bytes(
        private.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption
        )
    )
    return certificate, key
