import functools
import json
import shutil
import signal
from pathlib import Path
from urllib.error import URLError

import kubernetes_validate
import pyarrow.parquet as pq
import pytest
import yaml
from pyarrow import flight

from harness import ROOT, Landfall, driver_dir, wait_until
from lake.stores import Azurite, path_of
from ops.containers import Network, entrypoint
from ops.tools import COMPOSE, Served, fetch, tool

KUBERNETES = COMPOSE / "kubernetes"
OLDEST_VERSION = "1.30"
DOCKERFILES = {"landfall": "coordinator.Dockerfile", "landfall-sidecar": "sidecar.Dockerfile"}


@functools.cache
def build(overlay):
    return list(yaml.safe_load_all(tool("kustomize", "build", KUBERNETES / overlay)))


def find(resources, kind, name):
    [found] = [r for r in resources if (r["kind"], r["metadata"]["name"]) == (kind, name)]
    return found


def containers_of(pod):
    return pod.get("initContainers", []) + pod["containers"]


def pod_of(resource):
    spec = resource.get("spec", {})
    return spec.get("jobTemplate", {}).get("spec", spec).get("template")


@pytest.mark.parametrize(
    "overlay", ["serve", "cronjob", "serve-several", "cronjob-several", "shards"]
)
def test_the_manifests_fit_the_schema_and_confine_each_pod(overlay, landfall):
    resources = build(overlay)
    for resource in resources:
        kubernetes_validate.validate(resource, OLDEST_VERSION, strict=True)

    version = landfall.command("--version").stdout.split()[1]
    policies = [r["spec"] for r in resources if r["kind"] == "NetworkPolicy"]
    pods = [pod for pod in map(pod_of, resources) if pod]
    assert len(pods) >= (1 if overlay == "shards" else 2)
    for pod in pods:
        assert pod["metadata"]["labels"] in [p["podSelector"]["matchLabels"] for p in policies]
        assert pod["spec"]["securityContext"]["runAsNonRoot"]
        for container in containers_of(pod["spec"]):
            assert container["resources"]["limits"]["memory"]
            assert container["image"].endswith(f":{version}")


def test_no_job_can_hold_up_its_schedule_for_good_or_in_silence():
    cronjobs = [r["spec"] for r in build("cronjob") if r["kind"] == "CronJob"]
    assert [job["jobTemplate"]["spec"]["activeDeadlineSeconds"] > 0 for job in cronjobs] == [
        True
    ] * 2
    tool("promtool", "test", "rules", Path(__file__).with_name("cronjob_alerts_test.yaml"))


def test_the_workflow_passes_actionlint():
    workflow = ROOT / ".github/workflows/release.yml"
    assert tool("actionlint", "-shellcheck", shutil.which("shellcheck"), workflow) == ""


def test_the_schema_check_passes_the_upload_pod_and_catches_a_mistake():
    pod = yaml.safe_load((KUBERNETES / "driver-upload.yaml").read_text())
    kubernetes_validate.validate(pod, OLDEST_VERSION, strict=True)
    pod["spec"]["containers"][0]["volumeMount"] = []
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(pod, OLDEST_VERSION, strict=True)


class Cluster(Network):
    """Holds the secrets and the volume that docs/deployment.md has the user make."""

    def __init__(self, overlay, tenant, azurite, folder, cleanup):
        super().__init__(folder, cleanup)
        self.resources = build(overlay)
        self.hosts.add("127.0.0.1")
        self.ports["127.0.0.1", azurite.port] = azurite.port
        self.driver = folder / "landfall-driver"
        self.driver.mkdir()
        self.data = {
            "landfall-ionapi": {"credentials.ionapi": tenant.ionapi_text()},
            "landfall-token": {"token": "0123456789abcdef0123456789abcdef"},
            "landfall-store": azurite.env(f"http://127.0.0.1:{azurite.port}"),
        }
        maps = [resource for resource in self.resources if resource["kind"] == "ConfigMap"]
        self.data |= {found["metadata"]["name"]: found["data"] for found in maps}

    def volume(self, spec):
        if claim := spec.get("persistentVolumeClaim"):
            find(self.resources, "PersistentVolumeClaim", claim["claimName"])
            return self.folder / claim["claimName"]
        name = spec.get("secret", {}).get("secretName") or spec.get("configMap", {}).get("name")
        folder = self.folder / f"volume-{name}"
        if not folder.exists():
            folder.mkdir()
            for file, text in (self.data[name] if name else {}).items():
                (folder / file).write_text(text)
        return folder

    def run(self, kind, name, host=None, index=None):
        """The processes of a pod's containers."""
        pod = pod_of(find(self.resources, kind, name))["spec"]
        volumes = {volume["name"]: self.volume(volume) for volume in pod["volumes"]}
        processes = []
        for container in containers_of(pod):
            env = {}
            for source in container.get("envFrom", []):
                env |= self.data[(source.get("configMapRef") or source["secretRef"])["name"]]
            env |= {entry["name"]: entry.get("value", index) for entry in container.get("env", [])}
            mounts = {m["mountPath"]: volumes[m["name"]] for m in container["volumeMounts"]}
            command = entrypoint(COMPOSE / DOCKERFILES[container["image"].split(":")[0]])
            command += [
                word.replace("$(SHARD)", str(env.get("SHARD")))
                for word in container.get("args", [])
            ]
            processes.append(self.start(host or name, command, env, mounts))
        return processes

    def run_sidecars(self):
        spec = find(self.resources, "StatefulSet", "landfall-sidecar")["spec"]
        hosts = [f"landfall-sidecar-{n}.{spec['serviceName']}" for n in range(spec["replicas"])]
        for host in hosts:
            self.run("StatefulSet", "landfall-sidecar", host)
        return hosts

    def probe(self, kind, name, which, host=None):
        """The HTTP status, or None while nothing listens."""
        [container] = pod_of(find(self.resources, kind, name))["spec"]["containers"]
        asked = container[f"{which}Probe"]["httpGet"]
        [port] = [p["containerPort"] for p in container["ports"] if p["name"] == asked["port"]]
        try:
            return fetch(self.url(host or name, port) + asked["path"])[0]
        except URLError:
            return None


@pytest.fixture
def azurite(cleanup):
    server = Azurite()
    cleanup.enter_context(server.process)
    server.files.create_dir("bronze")
    return server


def test_serve_becomes_ready_once_the_driver_is_uploaded(tenant, azurite, tmp_path, cleanup):
    tenant.seed("ln_t")
    cluster = Cluster("serve", tenant, azurite, tmp_path, cleanup)
    [host] = cluster.run_sidecars()
    # Otherwise as the manifests have it, which is to wait for five past the hour.
    cluster.data["landfall-store"]["LANDFALL_RUN_AT_START"] = "true"
    served = Served(*cluster.run("Deployment", "landfall"))
    sidecar = functools.partial(cluster.probe, "StatefulSet", "landfall-sidecar", host=host)
    coordinator = functools.partial(cluster.probe, "Deployment", "landfall")

    wait_until(lambda: sidecar("startup") == 200, "the sidecar to start")
    assert [sidecar("liveness"), sidecar("readiness")] == [200, 503]
    assert [coordinator("liveness"), coordinator("readiness")] == [200, 503]

    shutil.copy(tenant.driver_dir / "landfall-simulator.jar", cluster.driver)
    wait_until(lambda: sidecar("readiness") == coordinator("readiness") == 200, "readiness")
    wait_until(lambda: served.metric("rows_total") == 100, "the table to land")
    with (
        flight.connect(cluster.url(host, 47470).replace("http", "grpc")) as stranger,
        pytest.raises(flight.FlightUnauthenticatedError),
    ):
        list(stranger.do_action("info"))
    served.process.signal(signal.SIGTERM)
    assert served.process.wait() == 0


def test_the_cronjob_lands_through_several_sidecars(tenant, azurite, tmp_path, cleanup):
    tables = tenant.seed_many(4)
    cluster = Cluster("cronjob-several", tenant, azurite, tmp_path, cleanup)
    shutil.copy(tenant.driver_dir / "landfall-simulator.jar", cluster.driver)
    for host in cluster.run_sidecars():
        ready = functools.partial(
            cluster.probe, "StatefulSet", "landfall-sidecar", "readiness", host
        )
        wait_until(lambda ready=ready: ready() == 200, host)

    for name in "landfall", "landfall-upkeep":
        for process in cluster.run("CronJob", name):
            assert process.wait() == 0, process.stderr
            assert "--attached-only" not in process.stderr
    assert len({login["pid"] for login in tenant.events("login")}) == 2
    assert not tenant.collisions

    with Landfall(tmp_path / "reader", "az://bronze/ln") as reader:
        reader.env = cluster.data["landfall-store"]
        [file] = reader.files(tables[0])
    assert pq.read_table(path_of(file), filesystem=azurite.files).num_rows == 100


def test_the_indexed_job_lands_each_table_in_one_shard(
    tenant, database, azurite, tmp_path, cleanup
):
    names = [f"t{number}" for number in range(9)]
    for name in names:
        database.execute(f"CREATE TABLE {name} AS SELECT 1 id")
    job = find(build("shards"), "Job", "landfall-shards")["spec"]
    pods = []
    # Each pod has a loopback of its own.
    for index in range(job["completions"]):
        (tmp_path / str(index)).mkdir()
        cluster = Cluster("shards", tenant, azurite, tmp_path / str(index), cleanup)
        shutil.copytree(driver_dir("postgresql"), cluster.driver, dirs_exist_ok=True)
        cluster.ports["127.0.0.1", database.server.port] = database.server.port
        cluster.data["landfall-source"] = {"LANDFALL_JDBC_URL": database.jdbc_url}
        pods.append(cluster.run("Job", "landfall-shards", index=index))
    assert [coordinator.wait() for _, coordinator in pods] == [0] * job["parallelism"]

    with Landfall(tmp_path / "reader") as reader:
        reader.env = cluster.data["landfall-store"]
        shown = json.loads(reader.command("status", "--json", "--to", "az://bronze/erp").stdout)
    assert (shown["status"], sorted(t["name"] for t in shown["tables"])) == ("ok", names)
