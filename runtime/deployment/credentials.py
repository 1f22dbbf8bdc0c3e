"""TLS certificates, Flower node keys, and the consortium's key wrapped for one site."""

import datetime
import ipaddress
from collections.abc import Iterable
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.x509.oid import ExtendedKeyUsageOID

from ...core.errors import SettingError, StateError
from ...core.files import write_atomically

_PEM = serialization.Encoding.PEM
_AUTHORITY_DAYS, _SERVER_DAYS = 3650, 825
_NONCE = bytes(12)  # Each wrapping has a key of its own.


def private_key(path: Path, *, create: bool = False) -> ec.EllipticCurvePrivateKey:
    """The P-384 key in `path`. An existing key is never replaced."""
    if create and not path.exists():
        form = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        write_atomically(path, ec.generate_private_key(ec.SECP384R1()).private_bytes(_PEM, *form), private=True)
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), None)
    except OSError, ValueError, TypeError:
        key = None
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise StateError(f"The key file {path} is missing or damaged. Restore it from a backup.")
    return key


def public_text(key: ec.EllipticCurvePublicKey) -> str:
    return key.public_bytes(_PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()


def public_key(text: str) -> ec.EllipticCurvePublicKey:
    key = serialization.load_pem_public_key(text.encode())
    if not isinstance(key, ec.EllipticCurvePublicKey) or not isinstance(key.curve, ec.SECP384R1):
        raise ValueError("it is not a P-384 key")
    return key


def _cipher(own: ec.EllipticCurvePrivateKey, other: ec.EllipticCurvePublicKey) -> AESGCM:
    return AESGCM(HKDF(hashes.SHA256(), 32, None, b"hedgerow-wrap-1").derive(own.exchange(ec.ECDH(), other)))


def wrap(secret: bytes, recipient: str) -> tuple[str, str]:
    """A one-time public key and a ciphertext, from which only the holder of `recipient` gets `secret`."""
    once = ec.generate_private_key(ec.SECP384R1())
    return public_text(once.public_key()), _cipher(once, public_key(recipient)).encrypt(_NONCE, secret, None).hex()


def unwrap(wrapped: tuple[str, str], key: ec.EllipticCurvePrivateKey) -> bytes:
    try:
        return _cipher(key, public_key(wrapped[0])).decrypt(_NONCE, bytes.fromhex(wrapped[1]), None)
    except InvalidTag, ValueError:
        raise SettingError("The charter was not made for this site's key. Send the coordinator its card.") from None


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def _draft(subject: str, key: ec.EllipticCurvePrivateKey, days: int, *, authority: bool) -> x509.CertificateBuilder:
    now = datetime.datetime.now(datetime.UTC)
    usage = x509.KeyUsage(True, False, False, False, False, authority, authority, False, False)
    return (
        x509.CertificateBuilder()
        .subject_name(_name(subject))
        .issuer_name(_name("Hedgerow consortium"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(days=1))
        .not_valid_after(now + datetime.timedelta(days=days))
        .add_extension(x509.BasicConstraints(authority, 0 if authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _alternative(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def certify(folder: Path, authority_key: Path, hosts: Iterable[str]) -> None:
    """Write `server.key` and a fresh `server.pem` for `hosts`, under the authority `ca.pem`, made if need be."""
    signer = private_key(authority_key, create=not (folder / "ca.pem").exists())
    if not (folder / "ca.pem").exists():
        root = _draft("Hedgerow consortium", signer, _AUTHORITY_DAYS, authority=True).sign(signer, hashes.SHA384())
        write_atomically(folder / "ca.pem", root.public_bytes(_PEM))
    server = (
        _draft("Hedgerow coordinator", private_key(folder / "server.key", create=True), _SERVER_DAYS, authority=False)
        .add_extension(x509.SubjectAlternativeName(map(_alternative, sorted(set(hosts)))), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )
    write_atomically(folder / "server.pem", server.sign(signer, hashes.SHA384()).public_bytes(_PEM))


def days_left(certificate: bytes) -> int:
    end = x509.load_pem_x509_certificate(certificate).not_valid_after_utc
    return (end - datetime.datetime.now(datetime.UTC)).days
