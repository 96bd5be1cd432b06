#!/usr/bin/env python3
"""Stands in for a simulator that knows nothing of asktell: it reads an input file, and prints a log.

It throws a ball through air, whose drag grows with the square of the speed.
"""

import cmath
import math
import sys
import tomllib
from pathlib import Path

GRAVITY = 9.81  # m/s^2
TIME_STEP = 0.001  # s

settings = tomllib.loads(Path(sys.argv[1]).read_text())
position = 0j  # the real part is along the ground, and the imaginary part upwards
velocity = cmath.rect(settings["speed"], math.radians(settings["angle"]))
while position.imag >= 0:
    velocity -= TIME_STEP * (1j * GRAVITY + settings["drag"] * abs(velocity) * velocity)
    position += TIME_STEP * velocity

print(f"distance = {position.real:.3f} m")
print("Finished normally.")
