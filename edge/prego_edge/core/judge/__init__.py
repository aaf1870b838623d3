"""Judging: which unit a step belongs to, what was out of sight, mistakes and verdicts.

A report takes this way, from `monitor`:

    sightings    is the recognizer sure enough?
    reports      is it a new step, or one that was reported before?
    boundaries   whose step is it? `bench` acts on the answer, and `arrivals` on scans and pictures.
    unit         is it a mistake? `tracker` asks the graph, `scoring` decides, `parts` reads the places.
    verdicts     what does the unit lack, and is all known that a `pass` says? `idling` says when.

`visibility` holds what went unseen. All state is plain data, which `snapshot` and `archive` store.
"""
