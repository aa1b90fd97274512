"""Where cases run: in processes on this machine, or on a Dask cluster. Each outcome is a job and why it failed."""

import multiprocessing.connection
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool

import SimpleITK as sitk
from threadpoolctl import threadpool_limits

from ..errors import InputError
from ..io.quiet import native_errors_hidden
from .case import Job, attempt

Outcome = tuple[Job, str | None]

_DIED = "Its process died, perhaps for lack of memory."
_CONNECT_S = 20


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def on_this_machine(jobs: Sequence[Job], processes: int) -> Iterator[Outcome]:
    """A case whose process died gets a second try at the end, with the machine to itself."""
    died = []
    for job, problem in _in_processes(jobs, min(processes, len(jobs))):
        if problem is _DIED:
            died.append(job)
        else:
            yield job, problem
    yield from _in_processes(died, 1)


def on_cluster(jobs: Sequence[Job], address: str, progress: Callable[[str], None]) -> Iterator[Outcome]:
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise InputError('A cluster needs Dask. In the clone, run: pip install ".[dask]"') from error
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}. Check the address.") from error
    with client:
        if jobs and not client.nthreads():
            progress("note: The cluster has no workers. Waiting for one.")
        futures = {client.submit(attempt, job, pure=False): job for job in jobs}
        for future in as_completed(futures, loop=client.loop):
            if future.cancelled():
                raise InputError("The connection to the Dask scheduler was lost. Run the batch again to go on.")
            yield futures[future], _problem(future)


def _in_processes(jobs: Sequence[Job], count: int) -> Iterator[Outcome]:
    """Each process has a pool of its own, so that one's death takes no other case with it."""
    waiting = list(reversed(jobs))
    context = multiprocessing.get_context("spawn")
    # Only this process holds the sending end, so the workers notice when it closes, is interrupted or is killed.
    lifeline, holder = context.Pipe(duplex=False)
    threads = max(usable_cores() // max(count, 1), 1)
    running: dict[Future, tuple[Job, ProcessPoolExecutor]] = {}
    idle: list[ProcessPoolExecutor] = []
    with lifeline, holder:
        while waiting or running:
            while waiting and len(running) < count:
                pool = idle.pop() if idle else ProcessPoolExecutor(1, context, _start_worker, (lifeline, threads))
                job = waiting.pop()
                running[pool.submit(_attempt_quietly, job)] = job, pool
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, pool = running.pop(future)
                if waiting and not isinstance(future.exception(), BrokenProcessPool):
                    idle.append(pool)
                else:
                    pool.shutdown()
                yield job, _problem(future)


def _attempt_quietly(job: Job) -> str | None:
    with native_errors_hidden():
        return attempt(job)


def _problem(future: Future) -> str | None:
    error = future.exception()
    if error is None:
        return future.result()
    if isinstance(error, BrokenProcessPool | MemoryError):
        return _DIED
    return " ".join(f"An unexpected error, {type(error).__name__}: {error}".split())


def _start_worker(lifeline: multiprocessing.connection.Connection, threads: int) -> None:
    def end_with_the_batch() -> None:
        multiprocessing.connection.wait([lifeline])
        os._exit(1)

    threading.Thread(target=end_with_the_batch, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpool_limits(threads)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)
