"""A Kubernetes control plane on loopback. It has no node, so its pods are made but never run."""

import json
import secrets
import shutil
import ssl
import subprocess
from contextlib import ExitStack, closing, suppress
from http.client import HTTPSConnection

import trustme

from harness.programs import go_without
from harness.waiting import free_port, wait_until


def require(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        go_without(f"This test needs {', '.join(missing)}, which .ci/run installs")


class ControlPlane(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder, self._port, self._token = folder, free_port(), secrets.token_hex()
        self._processes = {}
        self.kubeconfig = folder / "kubeconfig"

    def start(self):
        require("etcd", "kube-apiserver", "kube-controller-manager")
        folder, authority = self._folder, trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        authority.private_key_pem.write_to_path(folder / "accounts.pem")
        certificate = authority.issue_cert("127.0.0.1")
        certificate.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        (folder / "tokens.csv").write_text(f"{self._token},tester,1,system:masters\n")
        self._write_kubeconfig()
        clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._run(
            "etcd",
            f"--data-dir=etcd --unsafe-no-fsync --listen-client-urls={clients}",
            f"--advertise-client-urls={clients} --listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers} --initial-cluster=default={peers}",
        )
        self._run(
            "kube-apiserver",
            f"--etcd-servers={clients} --bind-address=127.0.0.1 --secure-port={self._port}",
            "--advertise-address=127.0.0.1 --endpoint-reconciler-type=none",
            "--tls-cert-file=server.pem --tls-private-key-file=server.pem",
            "--token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-issuer=test",
            "--service-account-key-file=accounts.pem",
            "--service-account-signing-key-file=accounts.pem",
        )
        wait_until(self._is_ready, "the API server", 180, 0.2)
        self._run(
            "kube-controller-manager",
            "--kubeconfig=kubeconfig --secure-port=0 --leader-elect=false",
            "--controllers=deployment,replicaset,serviceaccount",
        )
        return self

    def call(self, method, path, body=None):
        """Return the answer's text, or raise `AssertionError` with the server's reason."""
        tls = ssl.create_default_context(cafile=self._folder / "ca.pem")
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
        with closing(HTTPSConnection("127.0.0.1", self._port, timeout=60, context=tls)) as server:
            server.request(method, path, body and json.dumps(body), headers)
            reply = server.getresponse()
            text = reply.read().decode()
        assert reply.status < 300, text
        return text

    def items(self, path):
        return json.loads(self.call("GET", path))["items"]

    def _is_ready(self):
        for program, process in self._processes.items():
            assert process.poll() is None, (self._folder / f"{program}.log").read_text()
        with suppress(OSError, AssertionError):
            return self.call("GET", "/readyz")

    def _run(self, program, *flags):
        with (self._folder / f"{program}.log").open("w") as log:
            command = [program, *" ".join(flags).split()]
            process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
        self._processes[program] = process
        self.callback(process.wait)
        self.callback(process.kill)

    def _write_kubeconfig(self):
        cluster = {"server": f"https://127.0.0.1:{self._port}", "certificate-authority": "ca.pem"}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(config))
