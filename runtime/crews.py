"""The threads on which simulated sites work."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from ..core.meeting import Meeting


class Crews:
    """`count` crews of `size` threads. A crew takes `size` consecutive jobs at a time, and seats them at a meeting."""

    def __init__(self, count: int, size: int, settle_in: Callable[[], None]) -> None:
        self._size, self._settle_in = size, settle_in
        self._leaders = ThreadPoolExecutor(count, "site", settle_in)
        self._others: dict[int, list[ThreadPoolExecutor]] = {}

    def map[Job, Result](self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        def seated(meeting: Meeting, seat: int, job: Job) -> Result:
            with meeting.seat(seat):
                return work(job)

        def lead(group: Sequence[Job]) -> list[Result]:
            meeting, crew = Meeting(len(group)), self._crew()
            others = [crew[seat - 1].submit(seated, meeting, seat, group[seat]) for seat in range(1, len(group))]
            return [seated(meeting, 0, group[0]), *(other.result() for other in others)]

        groups = (jobs[start : start + self._size] for start in range(0, len(jobs), self._size))
        return [result for results in self._leaders.map(lead, groups) for result in results]

    def _crew(self) -> list[ThreadPoolExecutor]:
        """A pool for each seat, since one pool may give two seats to the same thread."""
        if (leader := threading.get_ident()) not in self._others:
            self._others[leader] = [ThreadPoolExecutor(1, "site", self._settle_in) for _ in range(1, self._size)]
        return self._others[leader]

    def close(self) -> None:
        """Drop the groups that have not begun, and wait for the rest."""
        self._leaders.shutdown(cancel_futures=True)
        for crew in self._others.values():
            for pool in crew:
                pool.shutdown()
