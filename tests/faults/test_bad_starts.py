"""Each common mistake gives one clear message and the right exit code."""

import pytest

from harness import free_port


def assert_refused(result, code, *words):
    assert result.code == code, result.stderr
    complaints = [line for line in result.stderr.splitlines() if " INFO " not in line]
    assert len(complaints) == 1, result.stderr
    for word in words:
        assert word in complaints[0]
    assert result.stdout == ""


def test_an_unknown_table(source, sidecar, landfall):
    source.seed("ln_tdpur401")
    result = landfall.run(sidecar, "ln_tdpru401")
    assert_refused(result, 2, "no table `ln_tdpru401`", "did you mean `ln_tdpur401`")


def test_an_unknown_table_beside_a_good_one_fails_alone(source, sidecar, landfall):
    result = landfall.run(sidecar, source.seed("ln_good"), "nowhere")
    assert result.code == 1
    assert result.tables["ln_good"]["status"] == "ok"
    assert "no table `nowhere`" in result.tables["nowhere"]["error"]


def test_a_glob_that_matches_nothing(source, sidecar, landfall):
    source.seed("ln_good")
    assert_refused(landfall.run(sidecar, "m3_*"), 2, "no table matches `m3_*`")


@pytest.mark.parametrize(
    ("size", "cure"),
    [("lots", '"512MiB"'), ("512", "from 32MiB"), ("99999999999TiB", "to 1TiB")],
)
def test_a_memory_budget_that_cannot_be_meant(sidecar, landfall, size, cure):
    flagged = landfall.run(sidecar, "--memory", size)
    for result in flagged, landfall.run(sidecar, config=f'memory = "{size}"'):
        assert result.code == 2
        assert cure in result.stderr


def test_a_sidecar_that_is_down(landfall):
    url = f"grpc://127.0.0.1:{free_port()}"
    assert_refused(landfall.run(url, "--sidecar-wait", "100ms"), 3, url, "start landfall-sidecar")


def test_a_missing_driver(start_sidecar, landfall, tmp_path):
    missing = tmp_path / "no-driver"
    sidecar = start_sidecar(None, "--jdbc-url", "jdbc:h2:mem:", "--driver-dir", missing)
    assert_refused(
        landfall.run(sidecar, "--sidecar-wait", "100ms"), 3, str(missing), "--driver-dir"
    )


def test_an_unwritable_destination(source, sidecar, landfall, tmp_path):
    source.seed("ln_good")
    # Permissions would not stop root.
    (tmp_path / "file").touch()
    landfall.to = tmp_path / "file" / "lake"
    assert_refused(landfall.run(sidecar), 3, str(landfall.to))
    assert source.events("query") == []
