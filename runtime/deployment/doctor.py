"""`hedgerow doctor`: try each thing that a site or a coordinator depends on. It trains on no data and spends no ε."""

import socket
import ssl
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import DeclinedError, HedgerowError, SettingError, UnavailableError
from ...data.records import Dataset
from ...ledger.contract import creation
from ...ledger.kubo import KuboStore
from ...ledger.manifest import Terms
from ...ledger.rpc import RpcNode
from ...ledger.signing import Domain, Signer, read_key
from ..configure import configure
from ..consortium import Consortium
from ..forecast import Forecast, estimate_seconds
from ..run import make_transition
from .credentials import days_left
from .hospital import Hospital
from .hosting import admit, superlink_of
from .hub import Hub

_SECONDS = 10
_FEWEST_DAYS = 30
Checks = dict[str, Callable[[], str]]


@dataclass(frozen=True)
class Finding:
    subject: str
    passed: bool
    text: str
    """What was found, or else the cause and the remedy."""


def examine(path: Path) -> Iterator[Finding]:
    """`path` is a site's file or a coordinator's folder. A cause that fails several checks is given once."""
    causes = set()
    for subject, check in (_hub_checks(Hub(path)) if path.is_dir() else _site_checks(Hospital(path))).items():
        try:
            yield Finding(subject, True, check())
        except HedgerowError as error:
            yield Finding(subject, False, "The same cause as above." if str(error) in causes else str(error))
            causes.add(str(error))


def _certificate(address: str, authority: str, remedy: str) -> str:
    host, _, port = address.rpartition(":")
    context = ssl.create_default_context(cadata=authority)
    try:
        with (
            socket.create_connection((host, int(port)), _SECONDS) as plain,
            context.wrap_socket(plain, server_hostname=host) as secured,
        ):
            days = days_left(ssl.DER_cert_to_PEM_cert(secured.getpeercert(True) or b"").encode())
    except ssl.SSLCertVerificationError as error:
        raise UnavailableError(f"The certificate of {address} is refused: {error.verify_message}. {remedy}") from None
    except OSError as error:
        raise UnavailableError(f"{address} does not answer ({error.strerror or error}). {remedy}") from None
    if days < _FEWEST_DAYS:
        raise UnavailableError(f"The certificate of {address} expires in {days} days. {remedy}")
    return f"{address} has a certificate of the consortium's, good for {days} days"


def _site_checks(hospital: Hospital) -> Checks:
    def data() -> str:
        spec, records, held_out = hospital.data
        return f"{len(records)} records to train on and {len(held_out)} held out, of shape {list(spec.shape)}"

    def step() -> str:
        own, (spec, records, held_out) = hospital.settings, hospital.data
        overrides = [f"data={own.data.name}"] if own.data else []
        settings = configure([*overrides, "privacy=record", f"device={own.device}"], hospital.catalogue)
        terms = Terms(task=settings.task, spec=spec, roster=(hospital.member(),), keep=settings.ledger.keep)
        forecast = Forecast.of(make_transition(terms, None, hospital.catalogue))
        alone = Consortium(Dataset(spec, records), {own.name: (records, held_out)}, [])
        estimate_seconds(forecast, alone, settings, hospital.catalogue)
        return f"DP-SGD ran on made-up records, with model={settings.model.name} and device={own.device}"

    def gateway() -> str:
        remedy = "Check the firewall and this machine's clock, and ask the coordinator to run `hedgerow doctor`."
        return _certificate(hospital.charter.address, hospital.charter.authority, remedy)

    def enrolment() -> str:
        hospital.node().check()
        return f"the SuperLink accepts this site's key; the charter's fingerprint is {hospital.charter.fingerprint}"

    def contracts() -> str:
        chain, runs = hospital.chain, hospital.runs()
        try:
            number = chain.chain_id
        except UnavailableError:
            remedy = f"Check rpc in {hospital.file}." if hospital.settings.rpc else "Tell the coordinator."
            raise UnavailableError(f"The chain cannot be read at {chain.url}. {remedy}") from None
        for run in runs:
            chain_id, _, contract = run.partition("-")
            try:
                if chain(Domain(int(chain_id), contract))[0] != hospital.charter.coordinator:
                    raise DeclinedError("its contract is not the coordinator's")
            except DeclinedError as error:
                raise SettingError(f"Run {run} cannot be checked: {error}. Ask which chain holds it.") from None
        return f"chain {number} answers, and holds Hedgerow's contract for the site's runs so far ({len(runs)})"

    return {
        "data": data,
        "account": hospital.spending,
        "DP step": step,
        "gateway": gateway,
        "enrolment": enrolment,
        "contract": contracts,
    }


def _hub_checks(hub: Hub) -> Checks:
    settings = hub.settings

    def roster() -> str:
        return f"{len(hub.roster()[0])} sites are enrolled, with one schema"

    def gateway() -> str:
        remedy = f"Check the addresses in {hub.file}, and start `hedgerow consortium serve` anew."
        return _certificate(settings.address, (hub.tls / "ca.pem").read_text(), remedy)

    def sites() -> str:
        online = admit(hub, superlink_of(hub))
        if absent := sorted(hub.cards().keys() - set(online)):
            raise UnavailableError(f"Not online: {', '.join(absent)}. Ask for `hedgerow site start` there.")
        return f"online: {', '.join(online) or 'none'}"

    def contract() -> str:
        node, account = RpcNode(settings.rpc), Signer(read_key(hub.account)).address
        gas = node.fees(account, None, creation(bytes(32)))["gas"]
        return f"chain {node.chain_id} can deploy the contract; {account} pays for at most {gas:,} gas"

    def store() -> str:
        kubo = KuboStore(settings.ipfs)
        return f"Kubo at {kubo.url} answers, and is {'public' if kubo.is_public() else 'private'}"

    return {"roster": roster, "gateway": gateway, "sites": sites, "contract": contract, "store": store}
