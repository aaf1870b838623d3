"""Which files make up one build, and whether that is whole."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from prego_edge.core.runs import Run
from prego_edge.errors import PregoError

# Up to the HERO5, GOPR0004 is followed by GP010004.
CHAPTER = re.compile(r"(?P<folder>.*/)?(?:GOPR|G[HXP](?P<chapter>\d\d))(?P<video>\d{4})(?:\.\w+)?", re.I)


def builds(runs: Sequence[Run]) -> list[list[int]]:
    """The positions of each build's chapters, in their order."""
    named: dict[object, list[tuple[int, int]]] = defaultdict(list)
    for index, run in enumerate(runs):
        if name := CHAPTER.fullmatch(run.run):
            build = (run.procedure, run.variant, name["folder"], name["video"])
            named[build].append((int(name["chapter"] or 0), index))
        else:
            named[index].append((0, index))
    found = []
    for chapters in named.values():
        numbers, positions = zip(*sorted(chapters), strict=True)
        if len(set(numbers)) == 1:  # whole runs, even if several have one name
            found += [[index] for index in positions]
        elif numbers[0] > 1 or list(numbers) != list(range(numbers[0], numbers[0] + len(numbers))):
            names = ", ".join(f"'{runs[index].run}'" for index in positions)
            raise PregoError(f"{names} are chapters of one recording, but one is missing or given twice")
        else:
            found.append(list(positions))
    return found


def incomplete(runs: Sequence[Run], suspects: Collection[int]) -> set[int]:
    """The files of each build with a suspect in it, unless it has all the steps of some build without one."""
    steps = {tuple(build): Counter(name for at in build for name in runs[at].names) for build in builds(runs)}
    trusted = [build for build in steps if not any(at in suspects for at in build)]

    def is_whole(build: tuple[int, ...]) -> bool:
        own = runs[build[0]]
        kin = [each for each in trusted if runs[each[0]].procedure == own.procedure]
        models = [each for each in kin if runs[each[0]].variant == own.variant] or kin
        return any(steps[model] <= steps[build] for model in models)

    return {at for build in steps.keys() - trusted if not is_whole(build) for at in build}
