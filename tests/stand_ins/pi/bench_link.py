"""This folder, on PYTHONPATH, makes a process see a Raspberry Pi whose devices are those of a `Bench`.

Only the kernel's side is replaced: `spidev`, and the device files. The vendors' libraries above it are the real ones.
"""

import builtins
import ctypes
import errno
import fcntl
import os
import socket

I2C_SLAVE, I2C_RDWR, I2C_M_RD = 0x0703, 0x0707, 1
I2C_DESCRIPTOR = -2
real_open, real_ioctl = builtins.open, fcntl.ioctl
selected = {"address": 0}


def connect(device, payload=b""):
    """A connection for each transfer, so that a signal in the middle of one cannot muddle the next."""
    link = socket.socket(socket.AF_UNIX)
    link.connect("\0" + os.environ["BENCH"])
    link.sendall(device + payload)
    if number := (link.recv(1) or bytes([errno.EIO]))[0]:
        link.close()
        raise OSError(number, os.strerror(number))
    return link


def transfer(device, payload=b""):
    with connect(device, payload) as link:
        return b"".join(iter(lambda: link.recv(1 << 18), b""))


class I2cFile:
    def fileno(self):
        return I2C_DESCRIPTOR

    def write(self, data):
        transfer(b"i", bytes([selected["address"], 0, *data]))
        return len(data)

    def read(self, count):
        return transfer(b"i", bytes([selected["address"], count]))

    def close(self):
        pass


def open_device(path, *arguments, **keywords):
    if path == "/dev/i2c-1":
        return I2cFile()
    if path == "/dev/input/js0":
        return real_open(connect(b"j").detach(), *arguments, **keywords)
    if isinstance(path, str) and path.startswith(("/dev/i2c-", "/dev/input/js")):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    return real_open(path, *arguments, **keywords)


def ioctl(descriptor, request, *arguments):
    if descriptor != I2C_DESCRIPTOR:
        return real_ioctl(descriptor, request, *arguments)
    if request == I2C_SLAVE:
        selected["address"] = arguments[0]
        return 0
    write, read = arguments[0].msgs[:2]
    assert request == I2C_RDWR and read.flags == I2C_M_RD
    ctypes.memmove(read.buf, transfer(b"i", bytes([write.addr, read.len, *write.buf[: write.len]])), read.len)
    return 0


def install(replace=setattr):
    replace(builtins, "open", open_device)
    replace(fcntl, "ioctl", ioctl)
