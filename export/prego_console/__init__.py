"""The console: a screen for the operator, and a record of every unit. It judges nothing."""
