"""Named sets of simulated runs."""

from __future__ import annotations

from dataclasses import dataclass

FIRST_UNSEEN_SEED = 1_000_000  # train on tracks below it, and these stay unseen
WEATHERS = ("noon", "low-sun", "overcast", "dusk", "fog", "wet")


@dataclass(frozen=True)
class Suite:
    vehicles: tuple[str, ...]
    starts: int = 1  # each puts the car down differently, a little off its line

    def with_options(self, options: str) -> list[str]:
        """Its vehicles with further options, such as `weather=fog`, in place of their own of the same names."""
        added = [option.strip() for option in options.split(",") if option.strip()]
        keys = {option.partition("=")[0] for option in added}
        kept = ([part for part in name.split(",") if part.partition("=")[0] not in keys] for name in self.vehicles)
        return list(dict.fromkeys(",".join(parts + added) for parts in kept))


def _unseen(kind: str, count: int) -> tuple[str, ...]:
    return tuple(f"sim:{kind}-{FIRST_UNSEEN_SEED + index}" for index in range(count))


SUITES = {
    "weathers": Suite(
        tuple(f"sim:lake,mph=30,weather={weather}{way}" for weather in WEATHERS for way in ("", ",reverse")), starts=2
    ),
    "tracks": Suite(("sim:lake", "sim:mountain", "sim:jungle")),
    "unseen": Suite(_unseen("random", 100)),
    "junctions": Suite(_unseen("garden", 26)),  # eight junctions each
}
