"""Which bundle each station is to run, and how far it has got."""
