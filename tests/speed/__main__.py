"""connembed and the usual tool, side by side: `PYTHONPATH=tests python -m speed [NAME...]`, on Linux.

Each module has `prepare_inputs`, `run_connembed` and `run_peer`, which take the data directory and a
scratch directory, and `compare_results`, which
checks that both answers agree. `PEER_SCALE` multiplies the time of a peer that does part of the work.
"""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from speed.measure import measure_call

NAMES = (
    "extended",
    "extended_repeated",
    "age",
    "group_tests",
    "low_order",
    "low_order_command",
    "extraction",
    "cifti",
    "maps",
    "motion",
    "tsk",
    "srssdr",
    "permutations",
)

for name in sys.argv[1:] or NAMES:
    work = import_module(f"speed.{name}")
    with tempfile.TemporaryDirectory() as scratch:
        directories = Path(os.environ["CONNEMBED_DATA"]), Path(scratch)
        work.prepare_inputs(*directories)
        result, seconds, megabytes = measure_call(work.run_connembed, *directories)
        peer, peer_seconds, peer_megabytes = measure_call(work.run_peer, *directories)
        peer_seconds *= getattr(work, "PEER_SCALE", 1)
        print(
            f"{name}: {peer_seconds / seconds:.1f}x; connembed {seconds:.2f} s, {megabytes:.0f} MB; "
            f"peer {peer_seconds:.1f} s, {peer_megabytes:.0f} MB; {work.compare_results(result, peer)}",
            flush=True,
        )
