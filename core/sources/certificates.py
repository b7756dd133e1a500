"""X.509 certificates, always as PEM text: a setting never names a file."""

import socket
import ssl
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from plantwatch.core.errors import InputError

CLIENT_URI = "urn:plantwatch:client"


@dataclass(frozen=True)
class Certificate:
    """What a user needs to decide whether to trust a certificate."""

    pem: str
    fingerprint: str
    """SHA-256, as hexadecimal pairs with colons between them."""
    thumbprint: str
    """SHA-1, which is all that many OPC UA servers display."""
    subject: str
    expires: str

    @classmethod
    def of(cls, certificate: x509.Certificate) -> "Certificate":
        return cls(
            certificate.public_bytes(Encoding.PEM).decode(),
            certificate.fingerprint(hashes.SHA256()).hex(":").upper(),
            certificate.fingerprint(hashes.SHA1()).hex(":").upper(),
            certificate.subject.rfc4514_string(),
            certificate.not_valid_after_utc.date().isoformat(),
        )


def read_certificates(pem: str) -> list[Certificate]:
    """The certificates in PEM text. Anything else in it, such as a private key, is left behind."""
    try:
        return [Certificate.of(found) for found in x509.load_pem_x509_certificates(pem.encode())]
    except ValueError:
        raise InputError("The certificate must be PEM text, from -----BEGIN CERTIFICATE----- on.") from None


def trusting(authority: str) -> ssl.SSLContext:
    """For a TLS client that trusts this authority, or else those of the system."""
    context = ssl.create_default_context(cadata=authority or None)
    if authority:
        # Python 3.13 began to demand extensions that a plant's own authority often lacks. The chain, the
        # dates and the host name are checked all the same.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def new_identity(name: str, uri: str, host: str | None = None) -> tuple[str, str]:
    """A self-signed application certificate for OPC UA, good for ten years, and its private key."""
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    subject = x509.Name(
        [
            x509.NameAttribute(NameOID.COMMON_NAME, name),
            x509.NameAttribute(NameOID.ORGANIZATION_NAME, "Plantwatch"),
        ]
    )
    host = (host or socket.gethostname()).encode("idna").decode()
    usage = x509.KeyUsage(
        digital_signature=True,
        content_commitment=True,
        key_encipherment=True,
        data_encipherment=True,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    builder = x509.CertificateBuilder(
        issuer_name=subject,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=datetime.now(UTC) - timedelta(days=2),  # the other side's clock may be behind
        not_valid_after=datetime.now(UTC) + timedelta(days=3650),
    ).add_extension(usage, critical=True)
    for extension in (
        x509.SubjectAlternativeName([x509.UniformResourceIdentifier(uri), x509.DNSName(host)]),
        x509.BasicConstraints(ca=False, path_length=None),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()),
    ):
        builder = builder.add_extension(extension, critical=False)
    return (
        builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM).decode(),
        key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode(),
    )
