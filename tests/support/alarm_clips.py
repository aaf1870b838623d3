"""Alarms with their clips, as a station cuts them and as the console saves them once they are reviewed."""

from prego_edge.daemon.pictures import AFTER, BEFORE
from prego_edge.vision.closeup import CLIP_RATE, close_up
from prego_edge.vision.frames import Frame
from prego_edge.vision.video_writer import encoded_video
from prego_export.labels.clips import ALARMS, Review


def review_first_alarm(player, video, mark, folder):
    """Watch a video, and save its first alarm if it has one. Returns all its events."""
    close_ups, last = [], None

    def keep(frame):
        nonlocal last
        last = (sighting := player.perception.unit) or last
        close_ups.append(Frame(close_up(frame.image, last, is_current=bool(sighting)).image, frame.at))

    events = list(player.play(video, keep))
    if mistake := next((each for each in events if each.type == "mistake"), None):
        done = [each.step for each in events[: events.index(mistake)] if each.type == "step"]
        kept = [each for each in close_ups if mistake.at - BEFORE <= each.at <= mistake.at + AFTER]
        save_alarm(folder, video.stem, kept, Review(mark=mark, done=done, mistake=mistake))
    return events


def save_alarm(folder, name, frames, review):
    (folder / ALARMS).mkdir(parents=True, exist_ok=True)
    clip = encoded_video([Frame(each.image, each.at - frames[0].at) for each in frames], CLIP_RATE)
    (folder / ALARMS / f"{name}.mp4").write_bytes(clip)
    (folder / ALARMS / f"{name}.json").write_text(review.model_dump_json())
