"""Fonts for a plot whose labels may be in any script."""

from collections.abc import Iterable

from matplotlib import font_manager, rcParams


def families_for(texts: Iterable[str]) -> list[str] | None:
    """The usual font, then installed ones that have the letters it lacks. None if some are in no font."""
    families = list(rcParams["font.family"])
    missing = {ord(letter) for text in texts for letter in text if not letter.isspace()}
    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    missing -= usual.get_charmap().keys()
    for entry in font_manager.fontManager.ttflist if missing else ():
        if "Last Resort" in entry.name:  # Matplotlib's own, which draws a box for every letter
            continue
        found = missing & font_manager.get_font(entry.fname).get_charmap().keys()
        if found:
            families.append(entry.name)
            missing -= found
    return None if missing else families
