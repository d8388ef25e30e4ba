"""`figures.json`: the figures that were saved for a cohort, with their captions."""

from typing import NamedTuple, Self

from connembed.storage.formats import PathLike, read_json, write_json


class FigureEntry(NamedTuple):
    """The field names are the stored keys."""

    name: str  # the stem of its files
    topic: str  # the section of the page that shows it
    caption: str


class FigureIndex(NamedTuple):
    figures: list[FigureEntry]
    placeholders: dict[str, str]  # see LabelFormatter

    @classmethod
    def read_file(cls, path: PathLike) -> Self:
        content = read_json(path)
        return cls([FigureEntry(**figure) for figure in content["figures"]], content["numbered"])

    def write_file(self, path: PathLike) -> None:
        write_json(
            path, {"figures": [entry._asdict() for entry in self.figures], "numbered": self.placeholders}
        )
