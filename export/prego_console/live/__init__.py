"""What is going on now: the broker, and the stations as last heard."""
