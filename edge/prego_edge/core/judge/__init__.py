"""Judging: which unit a step belongs to, what was out of sight, mistakes and verdicts.

`monitor` hands a report to `intake`, which takes it this way:

    sightings    is the recognizer sure enough?
    reports      is it a new step, or one that was reported before?
    boundaries   whose step is it? `bench` acts on the answer, and `arrivals` on scans and pictures.
    unit         is it a mistake? `tracker` asks the graph, `scoring` decides, `parts` reads the places.
    verdicts     what does the unit lack, and is all known that a `pass` says? `idling` says when.

`visibility` holds what went unseen, `openings` knows how a unit may begin, and `scans` what a scan does to
one that is known. All state is plain data, which `snapshot` and `archive` store.
"""
