"""The tables and records that a world builds and its kernels read. Distances are in cells."""

import numpy as np

HEIGHT_UNIT = 1 / 256
GRAIN_SIDE, GRAIN_LEVELS = 256, 8
GRAIN_WORDS = sum((GRAIN_SIDE >> level) ** 2 for level in range(GRAIN_LEVELS))
SHADOW_TEXELS, SHADOW_LEVELS = 6, 5  # texels a cell
PROFILE_BINS, PROFILE_BLURS = 1024, 21  # each blur is half an octave wider than the last
SECTIONS_A_CELL = 4
SKY_COLUMNS, SKY_ROWS, SKY_LOWEST, SKY_SPAN = 1536, 192, -0.04, 0.64

_COLOUR = (np.float32, 3)
VIEW = np.dtype(
    [(name, np.float32) for name in ("x", "y", "z", "cos", "sin", "heading", "focal", "barrel")]
    # The camera's axes, each as (right, ahead, up) of a level observer with its heading.
    + [(name, np.float32, 3) for name in ("right", "ahead", "down")]
    # The panorama's first column and row, and how many there are to a unit of `bearing` and of `rise`.
    + [(name, np.float32) for name in ("left", "bottom", "columns", "rows")]
)
PALETTE = np.dtype(
    [(name, *_COLOUR) for name in ("lush", "dry", "shore", "rock", "water", "sun", "ambient", "haze", "glint")]
    + [(name, np.float32) for name in ("fog", "wet", "sun_x", "sun_y", "half_width", "bins_a_cell", "ragged_from")]
    + [(name, np.float32) for name in ("road_texels", "ground_texels", "ground_contrast", "ground_start")]
    + [(name, np.float32) for name in ("dashes_a_cell", "dash_share", "stripes_a_cell")]
)
# A panel's foot runs from (x, y, z) - (dx, dy, dz) to (x, y, z) + (dx, dy, dz). One that `turns` faces the camera,
# and only its dx counts. `light` multiplies the sprite's colours.
PANEL = np.dtype(
    [(name, np.float32) for name in ("x", "y", "z", "dx", "dy", "dz", "height", "seen_within")]
    + [("light", *_COLOUR), ("sprite", np.int32), ("turns", np.bool_), ("casts", np.bool_)],
    align=True,
)
SPRITE_LEVELS = 7
