"""Parameters, constraints and the points that they admit."""
