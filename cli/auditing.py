"""`hedgerow verify`."""

import json
from argparse import Namespace
from dataclasses import asdict

from ..audit.verify import verify as audit
from ..core.errors import SettingError, StateError, UnavailableError
from .records import source_of
from .text import printable, spans


def verify(options: Namespace) -> int:
    try:
        findings = audit(source_of(options), expect=options.expect, parts=options.parts)
    except (UnavailableError, StateError) as error:
        # Exit code 1 accuses the record. A node that is down, or an unreadable key, says nothing about it.
        raise SettingError(str(error)) from None
    if options.json:
        print(json.dumps({"verdict": findings.verdict} | asdict(findings), indent=1))
        return findings.exit_code
    if findings.failure:
        place = "" if findings.failed_round is None else f" at round {findings.failed_round}"
        print(f"FAILED{place}: {printable(findings.failure)}")
        return findings.exit_code
    verdict = "PARTLY CHECKED" if findings.unchecked else "VERIFIED"
    print(f"{verdict}: {findings.replayed} of {findings.rounds} rounds replayed")
    for what, rounds in findings.unchecked.items():
        print(f"Not checked: {printable(what)}" + (f" (rounds {spans(rounds)})" if rounds else ""))
    for status, sites in findings.absent.items():
        for site, rounds in sites.items():
            print(f"{status.capitalize()}: {site} in rounds {spans(rounds)}")
    for change in findings.roster_changes:
        print(f"Roster: {change}")
    if findings.epsilon is not None:
        print(f"ε of the worst site: {findings.epsilon:g}")
    print(f"Contract {findings.contract} on chain {findings.chain_id}, coordinator {findings.coordinator}")
    print(f"Head: {findings.head}")
    return findings.exit_code
