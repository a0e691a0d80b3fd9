"""`landfall drop`."""

import os
import pty

import pytest

from lake.damage import snapshot
from lake.test_stores import in_clouds, job  # noqa: F401


def test_it_shows_what_goes_and_asks_first(ledger):
    ledger.delta = True
    ledger.grow(2)
    before = snapshot(ledger.folder)
    unasked = ledger.command("drop", "T")
    assert unasked.code == 2 and "--yes" in unasked.stderr
    assert f"t: 20 rows; {len(before)} files" in unasked.stdout
    assert ledger.command("drop", "--yes").code == 2
    assert ledger.command("drop", "--yes", "t", "mistyped").code == 2

    for answer, code in (b"\n", 2), (b"y\n", 0):
        assert snapshot(ledger.folder) == before
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        asked = ledger.landfall.command(
            "drop", "--to", ledger.landfall.to, "t", stdin=terminal, stderr=terminal
        )
        assert asked.code == code and b"Go ahead?" in os.read(keyboard, 4096)
        os.close(keyboard), os.close(terminal)
    assert not ledger.folder.exists()
    assert ledger.land()["rows"] == 20
    ledger.assert_whole()


def test_a_file_that_landfall_did_not_write_stays(ledger):
    ledger.grow()
    notes = ledger.folder / "notes.txt"
    notes.write_text("ours")
    assert "1 other file" in ledger.command("drop", "--yes", "t").ok().stdout
    assert list(ledger.folder.iterdir()) == [notes]
    assert ledger.land()["rows"] == 10


@in_clouds
@pytest.mark.parametrize("deletes", [0, 3, 8])
@pytest.mark.parametrize("finisher", ["drop", "run"])
def test_a_drop_that_was_killed_is_finished_by_the_next_command(job, deletes, finisher):  # noqa: F811
    for id in range(2):
        job.add(id)
        job.land()
    deleting = r"^(DELETE|POST) "
    job.proxy.spoil(deleting, lambda: None, times=deletes)
    job.proxy.spoil(deleting, lambda: drop.kill())
    drop = job.landfall.spawn("drop", "--yes", "--to", job.landfall.to, "t")
    assert drop.wait() < 0

    assert "`landfall drop` again" in job.command("files", "t").stderr
    if finisher == "drop":
        job.command("drop", "--yes", "t").ok()
        assert job.objects("/t/") == []
    assert job.land()["rows"] == 2
    assert job.values("id") == [0, 1]
    job.assert_only_current_files_are_stored()
