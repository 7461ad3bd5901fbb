"""Named sets of simulated runs."""

from __future__ import annotations

from dataclasses import dataclass

from copycar.core import MPH

FIRST_UNSEEN_SEED = 1_000_000  # train on tracks below it, and these stay unseen
WEATHERS = ("noon", "low-sun", "overcast", "dusk", "fog", "wet")


@dataclass(frozen=True)
class Suite:
    summary: str
    vehicles: tuple[str, ...]
    speed: float | None = None  # m/s; the vehicle's own if None

    def with_options(self, options: str) -> list[str]:
        """Its vehicles, each with further options such as `weather=fog`."""
        return [f"{vehicle},{options}" if options else vehicle for vehicle in self.vehicles]


SUITES = {
    "weathers": Suite(
        "the lake at 30 mph in six weathers, both ways, from two starts",
        tuple(
            f"sim:lake,weather={weather}{way}{start}"
            for weather in WEATHERS
            for way in ("", ",reverse")
            for start in ("", ",start=0.5")
        ),
        speed=30 * MPH,
    ),
    "tracks": Suite("the lake, the mountain and the jungle", ("sim:lake", "sim:mountain", "sim:jungle")),
    "unseen": Suite("100 random tracks", tuple(f"sim:random-{FIRST_UNSEEN_SEED + index}" for index in range(100))),
    "junctions": Suite(
        "random gardens, with over 200 junctions",
        tuple(f"sim:garden-{FIRST_UNSEEN_SEED + index}" for index in range(25)),
    ),
}
