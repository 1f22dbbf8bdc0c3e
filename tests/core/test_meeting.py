import random
import time

import pytest
from hedgerow.core.meeting import together
from hedgerow.runtime.crews import Crews


def company(jobs):
    return [(job, tuple(jobs)) for job in jobs]


@pytest.fixture
def crews():
    yield (crews := Crews(2, 3, lambda: None))
    crews.close()


def test_a_job_without_a_seat_goes_alone():
    assert together(company, "a") == ("a", ("a",))


@pytest.mark.parametrize("seed", range(5))
def test_timing_does_not_decide_which_jobs_go_together(crews, seed):
    def site(steps):
        pauses, results = random.Random(10 * seed + steps), []
        for _ in range(steps):
            time.sleep(pauses.random() / 200)
            results.append(together(company, steps))
        return results

    assert crews.map(site, [2, 0, 1, 1, 2]) == [
        [(2, (2, 1)), (2, (2,))],
        [],
        [(1, (2, 1))],
        [(1, (1, 2))],
        [(2, (1, 2)), (2, (2,))],
    ]


def test_only_jobs_of_a_kind_go_together(crews):
    assert crews.map(lambda job: together(company, job, job % 2)[1], [1, 2, 3]) == [(1, 3), (2,), (1, 3)]


@pytest.mark.parametrize("failing", range(3))
def test_a_seat_that_fails_holds_up_nobody(crews, failing):
    done = []
    with pytest.raises(ZeroDivisionError):
        crews.map(lambda seat: (1 / (seat - failing), done.append(together(company, seat)[0])), range(3))
    crews.close()
    assert {*done, failing} == {0, 1, 2}


def test_work_that_fails_fails_for_each_of_its_jobs(crews):
    def site(job):
        with pytest.raises(TypeError):
            together(sum, job)
        return together(company, job)[1]

    assert crews.map(site, "abc") == [("a", "b", "c")] * 3
