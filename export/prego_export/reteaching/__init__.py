"""Teaching again: going on from what was learned, with clips of a new step and of false alarms."""
