"""Threads that hand in like jobs at the same point of their work, so that one of them can do all at once."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

type Work[Job, Result] = Callable[[Sequence[Job]], Sequence[Result]]
_here = threading.local()


class Meeting:
    """Jobs are done when every seat has either handed one in or left, so timing never decides which go together.

    Each seat must be taken once, by a thread of its own, which holds no lock that another seat needs when it
    hands in a job.
    """

    def __init__(self, seats: int) -> None:
        self._present = seats
        self._lock = threading.Lock()
        self._waiting: dict[int, tuple[Work[Any, Any], Hashable, object, Future[Any]]] = {}

    @contextmanager
    def seat(self, number: int) -> Iterator[None]:
        """Within the block, this thread's calls of `together` go to this meeting."""
        _here.seat = self, number
        try:
            yield
        finally:
            _here.seat = None
            with self._lock:
                self._present -= 1
                self._work_if_complete()

    def _hand_in[Job, Result](self, seat: int, work: Work[Job, Result], kind: Hashable, job: Job) -> Result:
        result: Future[Result] = Future()
        with self._lock:
            self._waiting[seat] = work, kind, job, result
            self._work_if_complete()
        return result.result()

    def _work_if_complete(self) -> None:
        if len(self._waiting) < self._present:
            return
        groups = defaultdict(list)
        for seat in sorted(self._waiting):
            work, kind, job, result = self._waiting.pop(seat)
            groups[work, kind].append((job, result))
        for (work, _), group in groups.items():
            try:
                values = work([job for job, _ in group])
            except Exception as error:
                for _, result in group:
                    result.set_exception(error)
            else:
                for (_, result), value in zip(group, values, strict=True):
                    result.set_result(value)


def together[Job, Result](work: Work[Job, Result], job: Job, kind: Hashable = None) -> Result:
    """This job's result, from one call of `work` on all the jobs of its `kind`. Without a seat it goes alone."""
    if (taken := getattr(_here, "seat", None)) is None:
        return work([job])[0]
    meeting: Meeting = taken[0]
    return meeting._hand_in(taken[1], work, kind, job)
