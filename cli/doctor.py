"""`hedgerow doctor`."""

from argparse import Namespace

from ..runtime.deployment.doctor import examine
from .text import printable


def doctor(options: Namespace) -> int:
    failed = False
    for finding in examine(options.path):
        print(f"{'ok' if finding.passed else 'FIX':<4}{finding.subject:<11}{printable(finding.text)}", flush=True)
        failed |= not finding.passed
    return int(failed)
