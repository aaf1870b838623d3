"""Learning a task graph from correct runs, and applying what the engineer states."""
