"""How the name of a step is read from a label. `record` writes only names that read back unchanged."""

import re
import unicodedata

_IDLE_NAMES = {"sil", "idle", "background"}


def plain_name(name: str) -> str:
    """Names that look alike must be alike: no control characters, doubled spaces or decomposed accents."""
    return " ".join(re.sub(r"[\x00-\x1f\u200b\ufeff]", " ", unicodedata.normalize("NFC", name)).split())


def means_idle(name: str) -> bool:
    return plain_name(name).casefold() in _IDLE_NAMES


def bare_name(name: str) -> str:
    """What is left without letter case and separators. Two steps must differ in it."""
    return re.sub(r"[-_ ]", "", plain_name(name).casefold())
