"""Formatting of users' names as figure labels."""

from matplotlib.font_manager import FontProperties, findfont, get_font


class LabelFormatter:
    """Truncates long names, and replaces a name that the font cannot draw with a numbered placeholder.

    `placeholders` maps each replaced name to its placeholder, for the key in the report.
    """

    def __init__(self) -> None:
        self.placeholders: dict[str, str] = {}
        self._glyphs = get_font(findfont(FontProperties())).get_charmap()

    def __call__(self, name: str, max_length: int = 24) -> str:
        """Return the label of `name`. Truncation removes the middle, since names often differ at an end."""
        if not all(ord(character) in self._glyphs for character in name):
            return self.placeholders.setdefault(name, f"[{len(self.placeholders) + 1}]")
        if len(name) > max_length:
            name = f"{name[: max_length // 2]}…{name[-(max_length // 2 - 1) :]}"
        return f" {name}" if name.startswith("_") else name  # a legend omits labels that start with _
