"""The built-in simulator: tracks, their looks, a renderer and a car. `vehicles.sim` makes a vehicle of them.

x is east, y north and z up, in metres. A heading is anticlockwise from east. Offsets and curvature are positive to
the right. Scenery is measured in cells, which a track's `cell_m` turns into metres, so one look suits any size of car.
"""
