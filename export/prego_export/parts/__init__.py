"""Teaching a station to check parts: where the unit is, which place each step changes, and what it holds."""
