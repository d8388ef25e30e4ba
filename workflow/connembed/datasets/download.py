"""Downloading files into the cache, with pooch."""

import codecs
import shutil
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm
lazy import pooch
lazy import requests

from connembed.errors import StudyError
from connembed.storage.formats import write_atomically

RETRY_COUNT = 3  # pooch waits 1, 2 and 3 seconds before the retries
TIMEOUT = 60  # seconds without data
_PERMANENT_STATUS_CODES = (401, 403, 404, 410)  # not retried


class Download(NamedTuple):
    """`mirrors` are other URLs of the same file, which are tried in order if `url` fails."""

    url: str
    path: Path
    sha256: str | None = None
    mirrors: tuple[str, ...] = ()


type Fetch = Callable[[Iterable[Download]], None]


def fetch_files(downloads: Iterable[Download]) -> None:
    """Download each file whose `path` does not exist. An existing file is not verified."""
    missing = {download.path: download for download in downloads if not download.path.exists()}
    if not missing:
        return
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(_fetch_file, missing.values())
        list(tqdm(results, "Downloading", len(missing), unit="file", disable=None))


def _fetch_file(download: Download) -> None:
    """Write `download.path` only once the file is complete and has been verified."""
    pooch.get_logger().setLevel("WARNING")
    failures, name = [], download.path.name
    for url in (download.url, *download.mirrors):
        with tempfile.TemporaryDirectory() as directory:
            fetcher = pooch.Pooch(Path(directory), "", {name: download.sha256}, {name: url}, RETRY_COUNT)
            try:
                fetched_path = fetcher.fetch(name, downloader=_download_url)
                with write_atomically(download.path) as temporary:
                    shutil.copyfile(fetched_path, temporary)
                return
            except (OSError, ValueError) as error:
                failures.append(str(error).rstrip("."))
    raise StudyError(
        f"Could not download {download.url}: {'; '.join(failures)}.",
        code="download-failed",
        hint=f"Run again, or save that file by hand as {download.path}.",
    )


def _download_url(url: str, path: str, fetcher: object) -> None:
    """Download for pooch, which retries after a ValueError or an exception of `requests`."""
    try:
        pooch.HTTPDownloader(timeout=TIMEOUT, chunk_size=1 << 16)(url, path, fetcher)
    except requests.HTTPError as error:
        if error.response.status_code in _PERMANENT_STATUS_CODES:
            raise OSError(f"{error.response.status_code} {error.response.reason}") from error
        raise
    with Path(path).open("rb") as file:
        leading_bytes = file.read(1024).removeprefix(codecs.BOM_UTF8).lstrip()
    if not leading_bytes:
        raise ValueError("the server sent an empty file")
    if leading_bytes.startswith(b"<"):  # none of the expected files is HTML or XML
        raise ValueError("the server sent a web page, such as a proxy's login page, instead of the file")
