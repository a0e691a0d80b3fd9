"""Drivers that give a wrong value in silence."""

import pytest

from harness import driver_dir, free_port


@pytest.mark.parametrize(
    ("vendor", "artifact", "needed"),
    [
        ("postgresql", "org.postgresql:postgresql:42.3.0", "42.4"),
        ("mariadb", "org.mariadb.jdbc:mariadb-java-client:2.7.12", "3.1"),
        ("mysql", "mysql:mysql-connector-java:5.1.49", "8.0"),
    ],
)
def test_an_old_driver_is_refused_before_it_logs_in(
    start_sidecar, landfall, vendor, artifact, needed
):
    url = f"jdbc:{vendor}://127.0.0.1:{free_port()}/ledger"
    sidecar = start_sidecar(None, "--jdbc-url", url, "--driver-dir", driver_dir(artifact))
    result = landfall.run(sidecar, "--sidecar-wait", "100ms")
    assert result.code == 3
    assert f"Replace its jar with version {needed} or later" in result.stderr
    assert "login attempt" not in sidecar.log
