"""A site's own certificate authority, for its broker, its collector and its devices."""

import ipaddress
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

PEM = serialization.Encoding.PEM
_LIFE = timedelta(days=3650)
_SKEW = timedelta(days=1)


@dataclass(frozen=True)
class Identity:
    key: ec.EllipticCurvePrivateKey
    certificate: x509.Certificate

    @classmethod
    def authority(cls) -> Identity:
        key, name = ec.generate_private_key(ec.SECP256R1()), "Hedgerow site"
        usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)  # Signs certificates, CRLs.
        draft = _draft(name, key).issuer_name(_named(name)).add_extension(x509.BasicConstraints(True, 0), True)
        return cls(key, draft.add_extension(usage, True).sign(key, hashes.SHA256()))

    @classmethod
    def decode(cls, pem: bytes) -> Identity:
        key = serialization.load_pem_private_key(pem, None)
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise ValueError("not an elliptic-curve key")
        return cls(key, x509.load_pem_x509_certificate(pem))

    def encode(self) -> bytes:
        key = self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        return self.certificate.public_bytes(PEM) + key

    def issue(self, name: str, hosts: Sequence[str] = ()) -> Identity:
        """A client; or, with `hosts`, a server. Neither can pass for the other."""
        key = ec.generate_private_key(ec.SECP256R1())
        purpose = ExtendedKeyUsageOID.SERVER_AUTH if hosts else ExtendedKeyUsageOID.CLIENT_AUTH
        draft = (
            _draft(name, key)
            .issuer_name(self.certificate.subject)
            .add_extension(x509.BasicConstraints(False, None), True)
            .add_extension(x509.ExtendedKeyUsage([purpose]), False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()), False)
        )
        if hosts:
            draft = draft.add_extension(x509.SubjectAlternativeName(map(_address, hosts)), False)
        return Identity(key, draft.sign(self.key, hashes.SHA256()))

    def revocations(self, serials: Iterable[int]) -> bytes:
        since = datetime.now(UTC) - _SKEW
        draft = x509.CertificateRevocationListBuilder().issuer_name(self.certificate.subject)
        for serial in serials:
            entry = x509.RevokedCertificateBuilder().serial_number(serial).revocation_date(since)
            draft = draft.add_revoked_certificate(entry.build())
        return draft.last_update(since).next_update(since + _LIFE).sign(self.key, hashes.SHA256()).public_bytes(PEM)


def _named(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _draft(name: str, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    since = datetime.now(UTC) - _SKEW
    return (
        x509.CertificateBuilder()
        .subject_name(_named(name))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(since)
        .not_valid_after(since + _LIFE)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
    )


def _address(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
