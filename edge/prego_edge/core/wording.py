"""Numbers in sentences."""


def counted(number: int, noun: str) -> str:
    """As in "1 step" and "1,200 steps"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
