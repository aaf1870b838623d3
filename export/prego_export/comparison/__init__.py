"""Two bundles, side by side on the alarms that have been reviewed."""
