"""Every function, event and error, on py-evm and on Ganache."""

import secrets
from pathlib import Path

import pytest
from eth_abi import encode
from eth_utils import keccak
from hedgerow.core.errors import RecordError
from hedgerow.ledger.cid import cid_of
from hedgerow.ledger.contract import COMPILED, Contract, calldata, creation, explain
from hedgerow.ledger.embedded import EmbeddedNode
from hedgerow.ledger.links import Entry, first_head, next_head
from hedgerow.ledger.node import RevertedError
from hedgerow.ledger.rpc import RpcNode
from hedgerow.ledger.signing import Domain, Signer
from hedgerow.ledger.transactions import Sender, created_address

DIGEST = bytes(range(32))
ENTRY = Entry(cid_of(b"model"), cid_of(b"manifest"))
A, B, C = (f"0x{digit * 40}" for digit in "abc")
REVERTS = [
    (("record", 0, *ENTRY), "WrongRound(0, 1)"),
    (("record", 2, *ENTRY), "WrongRound(2, 1)"),
    (("record", 1, "", ENTRY.manifest), "EmptyCid()"),
    (("record", 1, ENTRY.model, ""), "EmptyCid()"),
    (("enrol", [B, A]), f"AlreadyEnrolled({A})"),
    (("enrol", [B, B]), f"AlreadyEnrolled({B})"),
    (("revoke", C), f"NotEnrolled({C})"),
]


class Deployed(Contract):
    def __init__(self, node, signer):
        self.signer, self._sender = signer, Sender(node, signer, Path("ledger"), 0)
        super().__init__(node, created_address(signer.address, self._sender.send(None, creation(DIGEST))[0]))

    def send(self, *call):
        return self._sender.send(self.address, calldata(*call))[1]

    def events(self):
        return list(self.node.logs(self.address, self.read("deployedAt")))


@pytest.fixture(params=["embedded", "ganache"])
def contract(request):
    signer = Signer(secrets.token_bytes(32))
    embedded = request.param == "embedded"
    return Deployed(
        EmbeddedNode(signer.address) if embedded else RpcNode(request.getfixturevalue("ganache").url), signer
    )


def test_deployment(contract):
    assert contract.coordinator() == contract.signer.address
    assert (contract.read("configDigest"), contract.read("nextRound")) == (DIGEST, 0)
    assert contract.read("head") == first_head(Domain(contract.node.chain_id, contract.address), DIGEST)


def test_the_roster_and_its_events(contract):
    contract.send("enrol", [A, B])
    contract.send("revoke", A)
    assert [contract.read("isEnrolled", site) for site in (A, B, C)] == [False, True, False]
    contract.send("enrol", [A])
    expected = [("SiteEnrolled", A), ("SiteEnrolled", B), ("SiteRevoked", A), ("SiteEnrolled", A)]
    assert contract.events() == [
        ([keccak(text=f"{name}(address)"), encode(["address"], [site])], b"") for name, site in expected
    ]
    assert contract.history().enrolled == {A, B}


def test_rounds_and_their_events(contract):
    head, entries = contract.read("head"), [ENTRY, Entry(*reversed(ENTRY))]
    for number, entry in enumerate(entries):
        contract.send("record", number, *entry)
        assert (contract.read("head"), contract.read("nextRound")) == (head := next_head(head, entry), number + 1)
    assert contract.events() == [
        ([keccak(text="RoundRecorded(uint32,string,string)"), number.to_bytes(32)], encode(["string", "string"], entry))
        for number, entry in enumerate(entries)
    ]
    assert contract.history().entries == entries


@pytest.mark.parametrize("sites", [10, 100])
def test_a_round_costs_at_most_35000_gas(contract, sites):
    contract.send("enrol", [f"0x{number + 1:040x}" for number in range(sites)])
    assert all(21_000 < contract.send("record", number, *ENTRY) <= 35_000 for number in range(2))


def test_reverts(contract):
    contract.send("enrol", [A])
    contract.send("record", 0, *ENTRY)
    before = contract.history()
    for call, error in REVERTS:
        with pytest.raises(RecordError) as caught:
            contract.send(*call)
        assert str(caught.value).endswith(error)
    assert contract.history() == before


def test_only_the_coordinator_writes(contract):
    contract.send("enrol", [A])
    for call in [("record", 0, *ENTRY), ("enrol", [B]), ("revoke", A)]:
        with pytest.raises(RevertedError) as caught:
            contract.node.fees(A, contract.address, calldata(*call))
        assert explain(caught.value.data) == f"NotCoordinator({A})"


def test_a_transaction_that_is_mined_and_reverts_is_an_error(contract, monkeypatch):
    fees = contract.node.fees(contract.signer.address, contract.address, calldata("record", 0, *ENTRY))
    monkeypatch.setattr(contract.node, "fees", lambda *call: fees)
    cause = (
        r"WrongRound\(5, 0\)" if isinstance(contract.node, EmbeddedNode) else "mined and failed|refused a transaction"
    )
    with pytest.raises(RecordError, match=cause):
        contract.send("record", 5, *ENTRY)
    assert contract.read("nextRound") == 0


def test_an_address_without_code(contract):
    with pytest.raises(RecordError, match="there is no contract"):
        Contract(contract.node, C).history()


def test_no_error_of_the_contract_is_left_out():
    tested = {error.partition("(")[0] for _, error in REVERTS} | {"NotCoordinator"}
    assert tested == {item["name"] for item in COMPILED["abi"] if item["type"] == "error"}
