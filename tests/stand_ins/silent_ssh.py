"""Run in a network namespace of its own: a car is driven over a real TCP connection, whose network then vanishes.

Prints the seconds until the motors stop, and then what the program said.
"""

import fcntl
import random
import socket
import struct
import sys
import threading
import time
from contextlib import suppress

from stand_ins import wait_until
from stand_ins.faults import Fault, Run, seconds_to_stop

SIOCGIFFLAGS, SIOCSIFFLAGS = 0x8913, 0x8914
REQUEST = struct.Struct("16sH22x")


def network_is_on():
    with socket.socket() as handle:
        return REQUEST.unpack(fcntl.ioctl(handle, SIOCGIFFLAGS, REQUEST.pack(b"lo", 0)))[1] & 1


def switch_network(on):
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, REQUEST.pack(b"lo", on))


def relay(run, sshd):
    """As sshd does, passes on whatever is written to the terminal."""
    sent = 0
    wait_until(lambda: hasattr(run, "terminal"))
    with suppress(OSError):
        while True:
            sent += sshd.send(run.terminal.said[sent:].encode())
            time.sleep(0.005)


if __name__ == "__main__":
    assert not network_is_on(), "this is not a fresh namespace"
    switch_network(True)
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        sshd, (_, laptop_port) = listener.accept()
        run = Run(sys.argv[1])
        run.bench.environment["SSH_CONNECTION"] = f"127.0.0.1 {laptop_port} 127.0.0.1 {listener.getsockname()[1]}"
        threading.Thread(target=relay, args=[run, sshd], daemon=True).start()
        with run:
            run.go()
            time.sleep(random.uniform(0.5, 0.6))  # anywhere between two acknowledgements
            assert run.program.poll() is None, run.terminal.said
            print(seconds_to_stop(run, Fault(lambda run: switch_network(False))))
            run.program.wait()
            print(run.terminal.said)
