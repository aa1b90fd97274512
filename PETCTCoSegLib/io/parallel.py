"""Reading side by side. Files, zlib and numpy release Python's lock, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

THREADS = min(os.cpu_count() or 1, 4)


def at_once(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """The first runs on this thread. Of several errors, that of the earliest job is raised."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        others = [pool.submit(job) for job in jobs[1:]]
        return [jobs[0](), *(other.result() for other in others)]
