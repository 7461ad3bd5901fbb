"""A BrickPi3 and a PCA9685 as their buses see them, each with the car that it moves. Neither has a time-out."""

import errno
import math
import struct
from dataclasses import dataclass, field

FLOAT = -128
NAMES = {1: b"Dexter Industries", 2: b"BrickPi3"}


@dataclass
class Motor:
    angle: float = 0.0  # of the shaft, from the middle of its travel if it has stops
    stop: float = math.inf
    mode: str = "power"
    target: float = FLOAT
    power_limit: int = 0
    speed_limit: int = 0
    speed: float = 0.0

    def __post_init__(self):
        self.zero = self.angle  # the encoder counts from wherever it woke up

    @property
    def driven(self):
        return self.mode == "position" or self.target not in ((0, FLOAT) if self.mode == "power" else (0,))

    def advance(self, dt, powered):
        fastest = min(self.speed_limit or math.inf, 10 * (self.power_limit or 100))
        wanted = {"power": 10 * self.target, "speed": self.target, "position": 15 * (self.target - self.encoder)}
        goal = min(fastest, max(-fastest, wanted[self.mode])) if powered and self.driven else 0
        self.speed += (goal - self.speed) * -math.expm1(-dt / 0.03)
        if not goal and abs(self.speed) < 1:  # friction; a car that creeps for ever would count as stuck
            self.speed = 0.0
        self.angle += self.speed * dt
        if abs(self.angle) > self.stop:
            self.angle, self.speed = math.copysign(self.stop, self.angle), 0.0

    @property
    def encoder(self):
        return self.angle - self.zero


@dataclass
class LegoCar:
    """The default is a well-built car, wired as car.toml expects. Signs are 1 or -1."""

    left: tuple[str, int] = ("B", 1)
    right: tuple[str, int] = ("C", 1)
    steering: tuple[str, int] = ("A", 1)
    travel_deg: float = 100.0
    start_deg: float = 20.0
    backlash_deg: float = 0.0
    pull: float = 0.0  # added to the wheels' share of their lock
    wheel_diameter_m: float = 0.056
    volts: float = 8.4
    firmware: int = 1004008
    present: bool = True
    spi_enabled: bool = True
    spoil: int = 0  # transfers still to be lost
    motors: dict[str, Motor] = field(init=False)

    def __post_init__(self):
        self.motors = {port: Motor() for port in "ABCD"}
        self.motors[self.steering[0]] = Motor(self.start_deg, self.travel_deg / 2)
        self._rack = self.start_deg

    @property
    def driven(self):
        return self.motors[self.left[0]].driven or self.motors[self.right[0]].driven

    @property
    def wheel_dps(self):
        return tuple(self.motors[port].speed * sign for port, sign in (self.left, self.right))

    @property
    def speed(self):
        return sum(self.wheel_dps) / 2 / 360 * math.pi * self.wheel_diameter_m

    @property
    def steer(self):
        return self.steering[1] * self._rack / ((self.travel_deg - self.backlash_deg) / 2) + self.pull

    def advance(self, dt):
        for motor in self.motors.values():
            motor.advance(dt, self.volts > 6.4)  # and it resumes by itself
        angle = self.motors[self.steering[0]].angle
        self._rack = min(angle + self.backlash_deg / 2, max(angle - self.backlash_deg / 2, self._rack))

    def spi(self, request):
        if not self.spi_enabled:
            raise OSError(errno.ENOENT, "no such device")
        if request and self.spoil:
            self.spoil -= 1
            return bytes(len(request))
        if not request or not self.present or request[0] != 1:
            return bytes(len(request))  # a write to nothing succeeds
        data = self._obey(request[1], request[2:])
        return (b"\0\0\0\xa5" + data).ljust(len(request), b"\0")[: len(request)]

    def _obey(self, kind, payload):
        motors = list(self.motors.values())
        if kind in NAMES:
            return NAMES[kind]
        if kind == 4:
            return struct.pack(">I", self.firmware)
        if kind == 10:
            return struct.pack(">H", round(1000 * self.volts))
        if 30 <= kind <= 33:
            return struct.pack(">i", round(motors[kind - 30].encoder))
        if 34 <= kind <= 37:
            motor = motors[kind - 34]
            flags = (self.volts <= 6.4) | 2  # the "far from its target" bit has stuck
            return struct.pack(">Bbih", flags, round(motor.speed / 10), round(motor.encoder), round(motor.speed))
        for motor in (motor for bit, motor in enumerate(motors) if payload[0] >> bit & 1):
            if kind in (21, 22, 25):
                motor.mode, layout = {21: ("power", ">b"), 22: ("position", ">i"), 25: ("speed", ">h")}[kind]
                (motor.target,) = struct.unpack(layout, payload[1:])
            elif kind == 28:
                motor.power_limit, motor.speed_limit = struct.unpack(">BH", payload[1:])
            elif kind == 29:
                motor.zero += struct.unpack(">i", payload[1:])[0]
        return b""


@dataclass
class ServoCar:
    """A servo on channel 1 and an ESC on channel 0."""

    left_us: float = 1850.0
    right_us: float = 1200.0
    forward_sign: int = 1
    dead_band_us: float = 45.0
    pull: float = 0.0
    present: bool = True
    spoil: int = 0

    def __post_init__(self):
        self.registers = bytearray(256)
        self.lose_power()
        self.speed = self.travelled_m = self._neutral_s = 0.0
        self._esc = "unarmed"

    def lose_power(self):
        self.registers[:] = bytes(256)
        self.registers[0], self.registers[0xFE] = 0x11, 0x1E

    def pulse_us(self, channel):
        on, off = struct.unpack_from("<HH", self.registers, 6 + 4 * channel)
        silent = self.registers[0] & 0x10 or off & 0x1000
        return 0.0 if silent else (off - on) * (self.registers[0xFE] + 1) / 25

    @property
    def throttle_us(self):
        return self.pulse_us(0) - 1500 if self.pulse_us(0) else 0.0

    @property
    def driven(self):
        return abs(self.throttle_us) > 10

    @property
    def steer(self):
        middle, half = (self.left_us + self.right_us) / 2, (self.right_us - self.left_us) / 2
        return min(1, max(-1, ((self.pulse_us(1) or middle) - middle) / half)) + self.pull

    def advance(self, dt):
        pulse = self.throttle_us
        way = "neutral" if abs(pulse) < self.dead_band_us else "forward" if pulse > 0 else "reverse"
        self._neutral_s = self._neutral_s + dt if way == "neutral" and self.pulse_us(0) else 0.0
        if self._esc == "unarmed":
            self._esc = "forward" if self._neutral_s >= 1 else "unarmed"
        else:
            after = {("forward", "reverse"): "brake", ("brake", "neutral"): "reverse"}
            self._esc = "forward" if way == "forward" else after.get((self._esc, way), self._esc)
        self.speed = self.forward_sign * pulse / 250 if self._esc == way else 0.0
        self.travelled_m += self.speed * dt

    def i2c(self, request):
        address, count, *written = request
        if self.spoil or not self.present or address != 0x40:
            self.spoil = max(0, self.spoil - 1)
            raise OSError(errno.EREMOTEIO, "no acknowledgement")
        register, *values = written or [0]
        step = 1 if self.registers[0] & 0x20 else 0  # auto-increment is off until asked for
        for index, value in enumerate(values):
            if register != 0xFE or self.registers[0] & 0x10:  # the prescaler can be set only asleep
                self.registers[register + step * index] = value
        return bytes(self.registers[register + step * index] for index in range(count))
