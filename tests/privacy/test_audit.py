"""Canary audits through the real ClientApp. `python -m benchmarks.audit` runs the larger form."""

import pytest

from benchmarks.audit import BUGS, audit


def test_the_audit_stays_under_the_reported_epsilon():
    reported, bound = audit(trials=250)
    assert bound < reported <= 1


@pytest.mark.parametrize("bug", BUGS)
def test_the_audit_catches_a_planted_bug(bug):
    reported, bound = audit(trials=250, bug=bug)
    assert bound > reported
