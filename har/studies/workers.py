"""Long-lived worker processes, one per GPU or core, that never outlive their parent."""

import gc
import io
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait

import torch
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from har.errors import HarError

BYTES_PER_WORKER = 2.5e9
TICK_SECONDS = 1.0

# Does the work of one number, and says why it failed, or nothing. An OSError, such as a full disk, stops all work.
Work = Callable[[int], str]


@dataclass(frozen=True)
class Crew:
    """How this machine is divided among processes."""

    processes: int
    threads: int
    gpus: tuple[str, ...] = ()

    @classmethod
    def of(cls, jobs: int, wanted: int | None = None) -> "Crew":
        """`jobs` counts finished ones too: sums round by the number of threads, which a resumed run must keep."""
        count = torch.cuda.device_count()
        gpus = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")[:count]
        threads = _threads()
        processes = max(1, min(jobs, wanted or count or min(threads, _room())))
        return cls(processes, max(1, threads // processes), tuple(gpus))


def _threads() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    # Unlike the standard library's count, this one knows of a container's limit.
    return int(asked) if asked.isdecimal() and int(asked) else cpu_count()


def _room() -> int:
    """The workers that memory holds."""
    if sys.platform == "win32":
        return sys.maxsize
    return int(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / BYTES_PER_WORKER)


@contextmanager
def limited(threads: int) -> Iterator[None]:
    """Keep torch, BLAS and OpenMP to `threads`, and the garbage collector to the objects that are made inside."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    gc.freeze()
    try:
        with threadpool_limits(threads):
            yield
    finally:
        gc.unfreeze()
        torch.set_num_threads(before)


def spread(work: Work, count: int, crew: Crew, tick: Callable[[], object] = tuple) -> Iterator[tuple[int, str]]:
    """Do `work` for each number below `count`, yielding numbers and outcomes as they come. `tick` is called between."""
    if crew.processes == 1:
        with limited(crew.threads):
            yield from ((number, work(number)) for number in range(count))
        return
    waiting, workers = deque(range(count)), [_Worker(work, crew, place) for place in range(crew.processes)]
    try:
        while True:
            for worker in workers:
                if worker.number is None and waiting:
                    worker.begin(waiting.popleft())
            if not (busy := {worker.pipe: worker for worker in workers if worker.number is not None}):
                return
            ready = wait([*busy, *(worker.process.sentinel for worker in busy.values())], TICK_SECONDS)
            yield from [w.outcome() for pipe, w in busy.items() if pipe in ready or not w.process.is_alive()]
            tick()
    finally:
        for worker in workers:
            worker.stop()


class _Worker:
    """A process that starts with its first job, and again after it is killed."""

    def __init__(self, work: Work, crew: Crew, place: int) -> None:
        self.arguments = (work, crew.threads, crew.gpus[place % len(crew.gpus)] if crew.gpus else None)
        # A fork has nothing to import, but neither CUDA nor a pool of OpenMP threads survives one.
        self.forks = sys.platform == "linux" and crew.threads == 1 and not crew.gpus
        self.number: int | None = None
        self.started = False

    def begin(self, number: int) -> None:
        if not (self.started and self.process.is_alive()):
            context = multiprocessing.get_context("fork") if self.forks else multiprocessing.get_context("spawn")
            self.pipe, theirs = context.Pipe()
            self.process: multiprocessing.process.BaseProcess = context.Process(
                target=_serve, args=(theirs, *self.arguments)
            )
            self.process.start()
            self.started = True
            theirs.close()
        self.number = number
        self.pipe.send(number)

    def outcome(self) -> tuple[int, str]:
        assert self.number is not None
        number, self.number = self.number, None
        try:
            answer = self.pipe.recv() if self.pipe.poll() else self._death()
        except (EOFError, ConnectionError):
            answer = self._death()
        if isinstance(answer, Exception):
            raise answer
        return number, answer

    def _death(self) -> str:
        self.process.join()
        if self.process.exitcode == -9:
            return "Its process was killed, most likely for lack of memory. Lower --jobs or data.memory."
        return f"Its process ended with status {self.process.exitcode}. Run it with --jobs 1 to see why."

    def stop(self) -> None:
        if self.started:
            self.process.kill()
            self.process.join()


class _NoTerminal(io.TextIOWrapper):
    """Keeps a worker's progress bars from drawing over its parent's."""

    def isatty(self) -> bool:
        return False


def _serve(pipe: Connection, work: Work, threads: int, gpu: str | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.environ.update({"OMP_NUM_THREADS": str(threads)} | ({"CUDA_VISIBLE_DEVICES": gpu} if gpu else {}))
    sys.stderr = _NoTerminal(io.FileIO(2, "w", closefd=False), write_through=True)
    logging.getLogger("har").handlers = [logging.StreamHandler()]
    with limited(threads):
        while True:
            try:
                pipe.send(work(pipe.recv()))
            except EOFError:
                return
            except (OSError, HarError) as error:
                pipe.send(error)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
