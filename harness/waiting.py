"""Waiting for a condition with a deadline, and finding ports to listen on."""

import atexit
import random
import socket
import time
from contextlib import ExitStack, suppress


def wait_until(condition, what, timeout=30.0, interval=0.02):
    """Return the first truthy result of `condition()`, or fail and name `what` was awaited."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout:g} s in vain for {what}")
        time.sleep(interval)
    return result


def free_port(count=1):
    """Return the first of `count` consecutive free loopback ports, kept for this process.

    Port 0 would give one from the range that outgoing connections use too, and one of those can
    take it while a server is starting or down. So pick below that range, and hold the UDP port
    of the same number, which tells other test runs to pick another.
    """
    for _ in range(1000):
        first = random.SystemRandom().randrange(20_000, 32_000)
        with suppress(OSError), ExitStack() as claims:
            for port in range(first, first + count):
                claim = claims.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                claim.bind(("127.0.0.1", port))
                socket.create_server(("127.0.0.1", port)).close()
            atexit.register(claims.pop_all().close)
            return first
    raise AssertionError("Found no free port on 127.0.0.1")
