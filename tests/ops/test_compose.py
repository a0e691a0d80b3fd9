import json
import re
import shutil
from fnmatch import fnmatch
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from harness import ROOT, wait_until
from ops.containers import Network, entrypoint
from ops.tools import COMPOSE, Served, tool


def project(*files):
    flags = [word for file in files for word in ("--file", file)]
    return json.loads(tool("docker-compose", *flags, "config", "--format", "json"))


def up(project, network):
    """Starts each service once what it depends on is as it asks."""
    started = {}

    def start(name):
        if name not in started:
            service = project["services"][name]
            for other, need in service.get("depends_on", {}).items():
                start(other)
                if need["condition"] == "service_completed_successfully":
                    assert started[other].wait() == 0, started[other].stderr
            mounts = {v["target"]: v["source"] for v in service["volumes"] if v["type"] == "bind"}
            for secret in service.get("secrets", []):
                mounts[secret["target"]] = project["secrets"][secret["source"]]["file"]
            command = entrypoint(ROOT / service["build"]["dockerfile"])
            command += service.get("command") or []
            started[name] = network.start(name, command, service["environment"], mounts)

    for name in project["services"]:
        start(name)
    return started


def test_as_it_stands_it_lands_the_simulated_tenant_in_azurite(tmp_path, cleanup):
    demo = project(COMPOSE / "compose.yaml")
    network = Network(tmp_path, cleanup)
    served = Served(up(demo, network)["landfall"])
    served.process.wait_for(r"Landed \d+ of|could not start")
    run = wait_until(lambda: served.runs("ok") + served.runs("failed") and served.status(), "it")
    assert (run["run"]["status"], run["run"]["totals"]["landed"]) == ("ok", 24)

    env = demo["services"]["landfall"]["environment"]
    authority = network.url("azurite", 10000).removeprefix("http://")
    store = fs.AzureFileSystem(
        env["AZURE_STORAGE_ACCOUNT_NAME"],
        account_key=env["AZURE_STORAGE_ACCOUNT_KEY"],
        blob_storage_authority=authority,
        dfs_storage_authority=authority,
        blob_storage_scheme="http",
        dfs_storage_scheme="http",
    )
    folder = f"bronze/ln/ln_tdpur406/{run['run']['run_id']}"
    assert pq.read_table(folder, filesystem=store).num_rows == 45104

    published = [port for service in demo["services"].values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in published} == {"127.0.0.1"}


def test_with_tenant_yaml_it_uses_the_mounted_driver_and_secrets(tenant, tmp_path, cleanup):
    compose = Path(shutil.copytree(COMPOSE, tmp_path / "compose", ignore=lambda *_: ["tenant"]))
    mine = compose / "tenant"
    (mine / "driver").mkdir(parents=True)
    shutil.copy(tenant.driver_dir / "landfall-simulator.jar", mine / "driver")
    shutil.copy(tenant.ionapi, mine / "credentials.ionapi")
    (mine / "token").write_text("0123456789abcdef0123456789abcdef\n")
    (mine / "store.env").write_text("LANDFALL_RUN_AT_START=true\n")
    (mine / "landfall.toml").write_text(f'to = "{tmp_path}/lake"\nschedule = "@yearly"\n')
    tenant.seed("ln_t")

    real = project(compose / "compose.yaml", compose / "tenant.yaml")
    assert set(real["services"]) == {"sidecar", "landfall"}
    assert real["services"]["sidecar"]["build"]["target"] == "sidecar"
    served = Served(up(real, Network(tmp_path, cleanup))["landfall"])
    assert served.process.wait_for(r"Landed \d+ of \d+|could not start")[0] == "Landed 1 of 1"


@pytest.mark.parametrize("name", ["coordinator", "sidecar", "azurite"])
def test_an_image_is_built_from_sources_alone_and_is_not_root(name):
    text = (COMPOSE / f"{name}.Dockerfile").read_text()
    assert re.search(r"^USER [1-9]\d*:", text, re.M)
    ignored = (ROOT / ".dockerignore").read_text().splitlines()
    assert {"*", "**/*.jar", "**/*.ionapi"} <= set(ignored)
    for sources in re.findall(r"^COPY (?!--)(.*) \S+$", text, re.M):
        for source in sources.split():
            assert (ROOT / source).exists()
            assert any(fnmatch(f"!{source}", line) for line in ignored if line.startswith("!"))
    for built in re.findall(r"^COPY --from=build /src/(\S+)", text, re.M):
        assert (ROOT / built).exists()
