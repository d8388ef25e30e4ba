"""The side effects that planning asks for: downloads and simulations."""

from collections.abc import Callable, Iterable
from pathlib import Path

from connembed.config.cohort import SimulationConfig
from connembed.datasets.download import Download, fetch_files
from connembed.datasets.simulated import simulate_cohort
from connembed.datasets.simulated_series import simulate_series
from connembed.errors import StudyError
from connembed.planning.input_sources import ConfigOverrides


class LocalDataProvider:
    """A `DataProvider`. If `may_download()` is false, as in a dry run, a missing file is an error."""

    def __init__(self, may_download: Callable[[], bool] = lambda: True) -> None:
        self.may_download = may_download

    def fetch_files(self, downloads: Iterable[Download]) -> None:
        if self.may_download():
            fetch_files(downloads)
        elif missing := [download for download in downloads if not download.path.exists()]:
            raise StudyError(
                f"Files must be downloaded first ({len(missing)} in all, such as {missing[0].url}), and a "
                "dry run downloads nothing.",
                code="download-required",
                hint="The target `check` fetches them.",
            )

    def simulate_dataset(self, directory: str, config: SimulationConfig, seed: int) -> ConfigOverrides:
        simulate = simulate_cohort if config.data == "images" else simulate_series
        return simulate(Path(directory), participant_count=config.people, effect=config.effect, seed=seed)
