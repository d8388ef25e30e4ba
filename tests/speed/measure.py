"""Timing one function in a fresh process, so that its peak memory is its own."""

import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from joblib.externals.loky import get_reusable_executor

QUICK = 8  # seconds; quicker work is done three times, and the median is taken


def _time_call(function, arguments):
    seconds = []
    while not seconds or (seconds[0] < QUICK and len(seconds) < 3):
        start = time.perf_counter()
        result = function(*arguments)
        seconds.append(time.perf_counter() - start)
    get_reusable_executor(reuse=True).shutdown()  # or a peer's idle workers linger for five minutes
    with open("/proc/self/status") as status:  # noqa: PTH123 (ru_maxrss would inherit the parent's peak)
        process_peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    peak = max(process_peak, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
    return result, statistics.median(seconds), peak / 1024


def measure_call(function, *arguments):
    """The result, the seconds without imports, and the megabytes of the largest process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_time_call, function, arguments).result()
