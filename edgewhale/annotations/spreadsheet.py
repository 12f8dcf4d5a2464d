"""Keeping text as text in a table that a spreadsheet may open."""


def as_text(text: str, guard: str = "'") -> str:
    """Puts `guard` before text that a spreadsheet would run as a formula."""
    return guard + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
