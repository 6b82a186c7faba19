"""Where episodes and training rounds run: this process, local processes or a Dask cluster."""

import logging
import multiprocessing
import os
import re
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

from threadpoolctl import threadpool_limits

from agentd.base.errors import InputError, UnreachableError
from agentd.base.logs import configure_logs
from agentd.net.service import exit_with_parent
from agentd.training import require_extra

P = ParamSpec("P")
T = TypeVar("T")

CLUSTER_TIMEOUT_S = 10


@dataclass(frozen=True)
class Workers:
    executor: Executor
    size: int
    """How many tasks may be unfinished at once."""
    deaths: tuple[type[BaseException], ...] = (BrokenExecutor,)
    """What a task's future raises when the process that ran it died."""
    share_files: bool = True


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def open_workers(count: int, cluster: str | None = None, *, isolated: bool = False) -> Iterator[Workers]:
    """A cluster's workers, or `count` local ones. A single one is this process, unless `isolated`."""
    if cluster:
        with _cluster(cluster) as workers:
            yield workers
    elif count == 1 and not isolated:
        with threadpool_limits(1):
            yield Workers(_ThisProcess(), 1)
    else:
        with _Processes() as executor:
            yield Workers(executor, count)


class _ThisProcess(Executor):
    def submit(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class _Processes(Executor):
    """A process for each unfinished task. In one shared pool, a crash would take all tasks with it."""

    def __init__(self) -> None:
        self._latest: dict[ProcessPoolExecutor, Future[Any]] = {}
        self._context = multiprocessing.get_context("spawn")
        # Workers leave when this pipe closes, which it also does if we are killed.
        self._lifeline, self._our_end = self._context.Pipe(duplex=False)

    def submit(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        idle = (pool for pool, future in self._latest.items() if future.done())
        pool = next(idle, None) or ProcessPoolExecutor(1, self._context, _start_worker, (self._lifeline,))
        try:
            future = self._latest[pool] = pool.submit(function, *args, **kwargs)
        except BrokenExecutor:
            del self._latest[pool]
            return self.submit(function, *args, **kwargs)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._our_end.close()
        for pool in self._latest:
            pool.shutdown(wait, cancel_futures=True)


def _start_worker(lifeline: Any) -> None:
    exit_with_parent(os.dup(lifeline.fileno()))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # Standard output belongs to the command's result.
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    configure_logs()


@contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    if not re.fullmatch(r"((tcp|tls)://)?(\[[0-9a-fA-F:.]+\]|[\w.-]+):[0-9]{1,5}", address):
        raise InputError(f"--cluster {address}: expected tcp://HOST:PORT or tls://HOST:PORT")
    require_extra("cluster", "--cluster")
    from distributed import Client, KilledWorker

    # Dask logs long tracebacks for the faults that are reported here in a line.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client: Any = Client(address, timeout=CLUSTER_TIMEOUT_S, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"--cluster {address}: {error}") from error
    except OSError as error:
        raise UnreachableError(f"no Dask scheduler answers at {address}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CLUSTER_TIMEOUT_S)
        except TimeoutError as error:
            raise UnreachableError(f"the Dask scheduler at {address} has no workers") from error
        # Twice the threads, so that none idles while an answer travels.
        size = 2 * sum(client.nthreads().values())
        try:
            yield Workers(client.get_executor(pure=False), size, (KilledWorker,), share_files=False)
        except Exception as error:
            if isinstance(error, CancelledError) or client.status != "running":
                raise UnreachableError(f"lost the Dask scheduler at {address}") from error
            raise
