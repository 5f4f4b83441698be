"""Users' text, made safe to show."""


def printable(text: str) -> str:
    """One line, with anything that a terminal would act on written as an escape."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
