"""Every reviewed alarm of a folder, through two bundles."""

from pathlib import Path

from prego_edge.core.wording import counted, printable
from prego_edge.player import Player
from prego_export.comparison.result import ComparedAlarm, Comparison
from prego_export.comparison.rewatch import rewatch
from prego_export.labels.clips import ALARMS, read_alarms
from prego_export.progress import track


def compare(old: Path, new: Path, folder: Path) -> Comparison:
    alarms = read_alarms(folder)
    with Player(old) as before, Player(new) as after:
        compared = [
            ComparedAlarm(
                name=each.name, mark=each.review.mark, old=rewatch(before, each), new=rewatch(after, each)
            )
            for each in track(alarms, "Watching the reviewed alarms")
        ]
    return Comparison(alarms=tuple(compared))


def show(comparison: Comparison) -> str:
    if not comparison.alarms:
        return f"There is no clip in {ALARMS}/, so nothing was compared."
    width = max(len(each.name) for each in comparison.alarms)
    lines = [printable(f"{each.name:{width}}  {each.mark:5}  {each.finding}") for each in comparison.alarms]
    raised = [each for each in comparison.alarms if each.old == "alarm"]
    false, real = ([each for each in raised if each.mark == mark] for mark in ("false", "real"))
    lines.append(
        f"Of the old bundle's {counted(len(false), 'false alarm')}, the new one raises "
        f"{sum(each.new == 'alarm' for each in false)}. Of its {counted(len(real), 'real alarm')}, "
        f"it misses {comparison.lost}."
    )
    return "\n".join(lines)
