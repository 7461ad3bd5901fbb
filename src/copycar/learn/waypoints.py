"""What the base driver predicts: where the way ahead lies in the picture, which means the same on any car."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from copycar.learn.geometry import View

# The waypoints are as far along the road as flat ground is at these shares of the way from horizon to crop's bottom.
BELOW_HORIZON = np.array([0.8, 0.55, 0.38, 0.26, 0.17])
OWN_LANE, ROAD_CENTRE = 0, 1  # the two lines; they differ only on a full-size road with a centre line
LINES = 2
# Aiming at a blend of waypoints, a little further on than corrections do, steadies the wheel on unfamiliar roads.
FURTHER, SPREAD = 1.2, 0.25


def places(view: View) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """How far ahead of the camera each waypoint is, and how far aside the picture's edge is there."""
    geometry = view.geometry
    rows = geometry.horizon_row + BELOW_HORIZON * (view.crop_rows[1] - geometry.horizon_row)
    edge = np.stack([np.full_like(rows, geometry.width - 0.5), rows, np.ones_like(rows)])
    right, down, ahead = np.linalg.inv(geometry.to_pixel()) @ edge
    return ahead / down, right / down


def pursuit(view: View) -> NDArray[np.float64]:
    """The weights that turn one line's waypoints into this car's steering, by pure pursuit."""
    geometry = view.geometry
    distances, edges = places(view)
    reach = distances + geometry.ahead
    aim = np.clip(FURTHER * view.look_ahead, reach[0], reach[-1])
    share = np.exp(-0.5 * (np.log(reach / aim) / SPREAD) ** 2)
    return (
        share
        / share.sum()
        * 2
        * edges
        / reach**2
        * geometry.turn_radius
        * np.tan(geometry.lock_rad)
        / geometry.lock_rad
    )
