"""Numbers in sentences."""


def counted(number: int, noun: str) -> str:
    """As in "1 step" and "1,200 steps"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def printable(text: str) -> str:
    """One line for a log or a terminal: line breaks and escape codes are spelt out."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
