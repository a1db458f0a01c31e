"""Waiting for a condition with a deadline, and finding ports to listen on."""

import socket
import time
from contextlib import ExitStack

_handed_out = set()


def wait_until(condition, what, timeout=30.0, interval=0.02):
    """Return the first truthy result of `condition()`, or fail and name `what` was awaited."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout:g} s in vain for {what}")
        time.sleep(interval)
    return result


def free_port(count=1):
    """Return the first of `count` consecutive free loopback ports, none of them given before."""
    while True:
        with ExitStack() as held:
            first = held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            ports = range(first, first + count)
            try:
                for port in ports[1:]:
                    held.enter_context(socket.create_server(("127.0.0.1", port)))
            except (OSError, OverflowError):
                continue
        if _handed_out.isdisjoint(ports):
            _handed_out.update(ports)
            return first
