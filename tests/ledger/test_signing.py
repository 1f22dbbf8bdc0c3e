from pathlib import Path

import pytest
from eth_account import Account
from eth_account.messages import encode_typed_data
from hedgerow.core.errors import StateError
from hedgerow.ledger.signing import Domain, Signer, read_key, rounded_up, signer_of, write_key
from hypothesis import given
from hypothesis import strategies as st
from support.records import flipped

SIGNER, DOMAIN = Signer(bytes(range(32))), Domain(1337, f"0x{'12' * 20}")
UPDATE = {"round": "uint256", "parent": "string", "update": "string", "microEpsilon": "uint256"}
HEAD = {"round": "uint256", "head": "bytes28", "configDigest": "bytes32"}
ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141


@pytest.mark.parametrize(
    ("digest", "kind", "fields", "values"),
    [
        (DOMAIN.update(3, "old", "new", 1.234567), "Update", UPDATE, (3, "old", "new", 1_234_567)),
        (DOMAIN.update(3, "old", "new", None), "Update", UPDATE, (3, "old", "new", 2**256 - 1)),
        (DOMAIN.head(3, b"h" * 28, b"c" * 32), "Head", HEAD, (3, b"h" * 28, b"c" * 32)),
        (DOMAIN.hello(2**64 - 1), "Hello", {"node": "uint256"}, (2**64 - 1,)),
    ],
    ids=["update", "update without privacy", "head", "hello"],
)
def test_signatures_are_those_of_eth_account(digest, kind, fields, values):
    message = encode_typed_data(
        {"name": "Hedgerow", "version": "1", "chainId": DOMAIN.chain_id, "verifyingContract": DOMAIN.contract},
        {kind: [{"name": name, "type": type_} for name, type_ in fields.items()]},
        dict(zip(fields, values, strict=True)),
    )
    signature = bytes(Account.sign_message(message, SIGNER.secret).signature).hex()
    assert SIGNER.sign(digest) == signature
    assert signer_of(digest, signature) == SIGNER.address == Account.from_key(SIGNER.secret).address.lower()


def test_a_signature_has_one_valid_form():
    raw = bytes.fromhex(SIGNER.sign(digest := DOMAIN.hello(1)))
    mirrored = raw[:32] + (ORDER - int.from_bytes(raw[32:64])).to_bytes(32) + bytes([55 - raw[64]])
    others = [mirrored, raw[:-1], raw + b"\0", bytes(64) + b"\x1b", *(flipped(raw, bit) for bit in range(520))]
    assert SIGNER.address not in {signer_of(digest, other.hex()) for other in others}


@given(st.floats(0, 1e6))
def test_a_signed_epsilon_is_whole_millionths_and_not_understated(epsilon):
    signed = rounded_up(epsilon)
    assert round(signed * 1e6) / 1e6 == signed
    assert epsilon * (1 - 1e-15) <= signed <= epsilon + 1.001e-6


def test_a_key_is_private_and_never_replaced():
    key = write_key(path := Path("keys/one"))
    assert write_key(path, bytes(32)) == read_key(path) == key
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


@pytest.mark.parametrize(("text", "words"), [("xyz", "not hexadecimal"), ("abcd", "it holds 4")])
def test_a_bad_key_file(text, words):
    Path("key").write_text(text)
    with pytest.raises(StateError, match=words):
        read_key(Path("key"))
