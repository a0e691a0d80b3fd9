import pytest
import trustme
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from harness import Tenant


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    """A simulated tenant that the tests of one module share."""
    return Tenant(tmp_path_factory.mktemp("clients") / "tenant")


@pytest.fixture(scope="module")
def erp(postgres):
    """A PostgreSQL database that the tests of one module share."""
    with postgres.database() as database:
        database.execute(
            """
            CREATE TABLE orders (
                company int, id bigint, amount numeric(20, 4), note text, placed timestamp,
                PRIMARY KEY (id, company));
            INSERT INTO orders
            SELECT 100, n, n * 1.0001, 'note ' || n, timestamp '2026-01-01' + n * interval '1 hour'
            FROM generate_series(1, 1000) n;
            CREATE TABLE order_lines (
                company int, order_id bigint, CONSTRAINT of_order
                FOREIGN KEY (order_id, company) REFERENCES orders (id, company));
            CREATE VIEW big_orders AS SELECT id FROM orders WHERE amount > 900;
            CREATE SCHEMA orders_old;
            CREATE TABLE orders_old.salaries AS SELECT 1 AS id, 'secret' AS name;
            """
        )
        yield database


@pytest.fixture
def tls_flags(tmp_path):
    """A certificate for 127.0.0.1, whose authority is in ca.pem."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    issued.private_key_pem.write_to_path(tmp_path / "traditional-key.pem")
    key = load_pem_private_key(issued.private_key_pem.bytes(), None)
    pkcs8 = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (tmp_path / "key.pem").write_bytes(pkcs8)
    return ["--tls-cert", tmp_path / "cert.pem", "--tls-key", tmp_path / "key.pem"]
