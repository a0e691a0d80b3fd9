"""Reading what the commands print."""

import json


def printed(landfall, *args, code=0, **options):
    """The JSON that a command prints, once it has ended with this exit code."""
    result = landfall.command(*args, "--json", **options)
    assert result.code == code, result.stdout + result.stderr
    return json.loads(result.stdout)


def checks(landfall, *args, **options):
    """Doctor's checks by name."""
    found = printed(landfall, "doctor", *args, **options)
    assert found["ok"] == (options.get("code", 0) == 0)
    for check in found["checks"]:
        assert bool(check["cure"]) == (check["status"] == "failed"), check
    return {check["name"]: check for check in found["checks"]}


def with_status(status, found):
    return [name for name, check in found.items() if check["status"] == status]


def configure(landfall, text):
    (landfall.folder / "landfall.toml").write_text(text)
