"""One suite for every store: local disk, Azurite and an S3 server."""

import json
import os
import random
import secrets
import socket
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from pyarrow import fs

from lake.flaky import FlakyProxy
from lake.jobs import Job, assert_delta_shows
from lake.stores import DataLake, path_of

everywhere = pytest.mark.parametrize("job", ["disk", "azure", "s3"], indirect=True)
in_clouds = pytest.mark.parametrize("job", ["azure", "s3"], indirect=True)
on_azure = pytest.mark.parametrize("job", ["azure"], indirect=True)

COMMIT = r"^PUT .*/_commits/"
# scripts/compatibility sets it.
FULL_LENGTH = bool(os.environ.get("FULL_LENGTH"))


class StoreJob(Job):
    """Lands an incremental table, with Delta. A cloud store is reached through `proxy`."""

    def __init__(self, job, server, cleanup, proxy=FlakyProxy):
        super().__init__(job.landfall, job.source, job.sidecar)
        self.server, self.store, self.direct = server, fs.LocalFileSystem(), None
        if server:
            self.container = f"c{secrets.token_hex(6)}"
            self.store = server.files
            self.store.create_dir(self.container)
            self.proxy = cleanup.enter_context(proxy(server.port))
            self.landfall.to = f"{server.url(self.container)}/bronze/ln"
            self.landfall.env |= server.env(self.proxy.url)
            self.direct = server.env(f"http://127.0.0.1:{server.port}")
        self.delta = True
        self.incremental(cursor="id")
        self.source.execute("CREATE TABLE t (id int, data bytea)")

    def add(self, id, data=None):
        self.source.execute("INSERT INTO t VALUES (%s, %s)", [id, data])

    def read(self):
        parts = [pq.ParquetFile(self.store.open_input_file(path_of(f))) for f in self.files()]
        rows = pa.concat_tables([part.read() for part in parts], promote_options="default")
        assert_delta_shows(DeltaTable(f"{self.landfall.to}/t", storage_options=self.direct), rows)
        return rows

    def land_eight_tables(self, megabytes):
        """All at once, of bytes that cannot be compressed."""
        self.source.execute("DROP SCHEMA IF EXISTS eight CASCADE; CREATE SCHEMA eight")
        blobs = [random.Random(id).randbytes(100_000) for id in range(10 * megabytes)]
        for id, blob in enumerate(blobs):
            self.add(id, blob)
        names = [f"eight.t{number}" for number in range(8)]
        for name in names:
            self.source.execute(f"CREATE VIEW {name} AS TABLE t")
        run = self.landfall.start(self.sidecar, "--sessions=8", "--delta", *names)
        report = run.finish(600).ok()
        for name in names:
            assert (report.tables[name]["warnings"], report.tables[name]["retries"]) == ([], 0)
            (file,) = self.landfall.files(name)
            rows = pq.read_table(self.store.open_input_file(path_of(file))).sort_by("id")
            assert rows["data"].to_pylist() == blobs

    def objects(self, mark):
        found = self.store.get_file_info(fs.FileSelector(path_of(self.landfall.to), recursive=True))
        return sorted(info.path for info in found if info.is_file and mark in info.path)

    def assert_only_current_files_are_stored(self):
        assert self.objects("/part-") == sorted(map(path_of, self.files()))


@pytest.fixture
def job(request, pg, cleanup):
    server = None if request.param == "disk" else request.getfixturevalue(request.param)
    return StoreJob(pg, server, cleanup)


@everywhere
def test_a_table_lives_through_increments_drift_upkeep_and_a_refresh(job):
    for id in range(11):
        if id == 9:
            job.source.execute("ALTER TABLE t ALTER id TYPE bigint, ADD note text")
        job.add(id)
        report = job.land()
        assert (report["rows"], report["warnings"]) == (1, [])
    assert job.objects(".checkpoint.parquet")
    assert all(file.startswith(f"{job.landfall.to}/t/") for file in job.files())

    job.command("compact").ok()
    job.command("prune", "--retention=0s", "--dead-after=0s").ok()
    job.assert_only_current_files_are_stored()
    assert len(job.files()) == 2 and job.values("id") == list(range(11))
    assert "Delta" not in job.command("verify", "--deep", "--source").ok().stdout

    job.source.execute("DELETE FROM t WHERE id > 0")
    job.land("--full-refresh")
    assert job.values("id") == [0]
    assert len(job.objects("/_runs/")) == 12 and not job.objects("_probe")


@everywhere
def test_a_file_of_several_uploaded_parts_arrives_whole(job):
    blobs = [random.Random(id).randbytes(1 << 20) for id in range(12)]
    for id, blob in enumerate(blobs):
        job.add(id, blob)
    rules = []
    if job.server:
        part = r"^PUT .*(partNumber=|comp=block\b)"
        rules = [job.proxy.spoil(part, action) for action in (503, "drop", "lose the reply")]
    job.land()
    assert all(rule.hits for rule in rules)
    assert job.values("id", "data") == list(enumerate(blobs))


@everywhere
def test_compactions_that_race_a_run_lose_and_double_nothing(job):
    for id in range(3):
        job.add(id)
        job.land()
    job.add(3)
    run = job.start()
    compactions = [job.landfall.spawn("compact", "--to", job.landfall.to) for _ in range(3)]
    assert run.finish().ok().tables["t"]["rows"] == 1
    assert 0 in [compaction.finish().code for compaction in compactions]
    job.command("prune", "--retention=0s", "--dead-after=0s").ok()
    assert job.values("id") == [0, 1, 2, 3]
    job.assert_only_current_files_are_stored()


@in_clouds
@pytest.mark.parametrize("action", [503, "drop", "lose the reply"])
def test_every_kind_of_request_may_fail_once(job, action):
    job.add(1)
    job.land()
    job.add(2)
    kinds = [
        r"^PUT .*/_probe",
        r"^PUT .*/_runs/",
        r"^GET .*/_latest_commit",
        r"^GET .*prefix=.*/_commits/",
        r"^GET .*/_commits/",
        r"^GET .*/part-",
        r"^PUT .*/part-",
        COMMIT,
        r"^GET .*prefix=.*_delta_log",
        r"^PUT .*/_delta_log/",
    ]
    rules = [job.proxy.spoil(kind, action) for kind in kinds]
    report = job.land()
    assert [rule.pattern for rule in rules if not rule.hits] == []
    assert (report["rows"], report["warnings"]) == (1, [])
    assert job.values("id") == [1, 2]
    assert len(job.objects("/_commits/")) == len(job.objects("/_delta_log/")) == 2
    job.assert_only_current_files_are_stored()


@in_clouds
def test_a_download_that_is_cut_short_doubles_nothing(job):
    job.add(1)
    job.land()
    kinds = ["/_commits/", "/part-", "prefix=.*_delta_log"]
    rules = [job.proxy.spoil(f"^GET .*{kind}", "cut the reply") for kind in kinds]
    job.add(2)
    report = job.land()
    assert (report["rows"], report["warnings"]) == (1, [])
    assert all(rule.hits for rule in rules)


@pytest.mark.timeout(900)
@pytest.mark.parametrize("job", ["azure", "s3"] if FULL_LENGTH else ["azure"], indirect=True)
def test_eight_tables_land_over_20_megabits_a_second(job):
    job.proxy.uplink = 20e6
    job.land_eight_tables(megabytes=24 if FULL_LENGTH else 2)


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("job", "action"),
    [("azure", "drop"), ("s3", 503)] + FULL_LENGTH * [("azure", "hang"), ("s3", "drop")],
    indirect=["job"],
)
def test_eight_tables_land_through_an_outage(job, action):
    seconds = 60 if FULL_LENGTH else 6
    rule = job.proxy.spoil("^PUT .*/part-", lambda: job.proxy.go_down(seconds, action))
    job.land_eight_tables(megabytes=48 if FULL_LENGTH else 1)
    assert rule.hits


@on_azure
def test_a_store_that_never_answers_stops_the_run_without_a_long_wait(job):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        job.landfall.env |= job.server.env(f"http://127.0.0.1:{deaf.getsockname()[1]}")
        result = job.start().finish(timeout=60)
    assert result.code == 3 and "refused" in result.stderr


@everywhere
@pytest.mark.parametrize("name", ["my%20lake", "a b#c%ZZ é+[1]"])
def test_the_delta_log_stays_with_its_table_whatever_the_path_holds(job, name):
    root = path_of(job.landfall.to)
    job.landfall.to = f"{job.landfall.to}/{quote(name) if job.server else name}"
    for id in range(2):
        job.add(id)
        assert job.land()["warnings"] == []
    assert "Delta" not in job.command("verify").ok().stdout
    stored = [info.path for info in job.store.get_file_info(fs.FileSelector(root, recursive=True))]
    assert all(path.startswith(f"{root}/{name}") for path in stored)
    assert f"{root}/{name}/t/_delta_log/{1:020}.json" in stored


def test_pruning_a_data_lake_needs_no_batch_and_leaves_no_directory(pg, azure, cleanup):
    job = StoreJob(pg, azure, cleanup, DataLake)
    table = f"/{azure.account}/{job.container}/bronze/ln/t"
    job.proxy.directories |= {f"{table}/20200101T000000.000Z-0000", f"{table}/notes"}
    for id in range(3):
        job.add(id)
        job.land()
    job.command("compact").ok()
    job.command("prune", "--retention=0s", "--dead-after=0s").ok()
    job.assert_only_current_files_are_stored()
    assert job.proxy.empty_directories() == {f"{table}/notes"}
    assert job.values("id") == [0, 1, 2] and not job.objects("_probe")

    job.command("drop", "--yes", "t").ok()
    assert not job.proxy.empty_directories() and not job.objects("/t/")


@in_clouds
def test_a_commit_that_cannot_be_confirmed_is_found_by_the_next_run(job):
    job.add(1)
    job.proxy.spoil(COMMIT, "lose the reply")
    job.proxy.spoil(r"^GET .*/_commits/0", 403)
    assert "not confirmed" in job.fail()
    assert job.land()["rows"] == 0
    assert job.values("id") == [1]


@in_clouds
@pytest.mark.parametrize("moment", [COMMIT, r"^PUT .*/_delta_log/"])
def test_a_run_killed_as_it_commits_lands_its_rows_once(job, moment):
    job.add(1)
    job.land()
    job.add(2)
    job.proxy.spoil(moment, lambda: run.kill())
    run = job.start()
    assert run.wait() < 0
    job.land()
    assert job.values("id") == [1, 2]


@in_clouds
def test_of_two_runs_that_commit_at_once_the_second_fails_cleanly(job, start_sidecar):
    rival = Job(job.landfall, job.source, start_sidecar(job.source))
    rival.settings, rival.delta = job.settings, True
    job.add(1)
    job.proxy.spoil(COMMIT, rival.land)
    assert "another writer" in job.fail()
    assert job.values("id") == [1]
    job.assert_only_current_files_are_stored()


@in_clouds
def test_a_missing_container_stops_the_run_before_it_starts_and_shows_no_secret(job):
    job.landfall.to = f"{job.server.url('missing')}/ln"
    result = job.start().finish()
    assert result.code == 3 and "exists" in result.stderr
    assert job.server.secret not in result.stdout + result.stderr


@on_azure
def test_abfss_urls_and_connection_strings_work(job):
    account, secret = job.server.account, job.server.secret
    job.landfall.env = job.server.addresses(job.proxy.url)
    job.landfall.env["AZURE_STORAGE_CONNECTION_STRING"] = (
        f"DefaultEndpointsProtocol=http;AccountName={account};AccountKey={secret};"
    )
    job.landfall.to = f"abfss://{job.container}@{account}.dfs.core.windows.net/bronze/"
    job.add(1)
    assert job.land()["warnings"] == []
    assert job.files()[0].startswith(f"{job.landfall.to}t/")
    job.landfall.to = f"az://{job.container}/bronze"
    assert job.values("id") == [1]


@on_azure
def test_a_connection_string_with_only_a_signature_and_an_endpoint_works(job):
    env = job.server.addresses(job.proxy.url)
    endpoint, signature = env.pop("AZURE_STORAGE_ENDPOINT"), job.server.signature()
    string = f"BlobEndpoint={endpoint}/;SharedAccessSignature={signature}"
    job.landfall.env = env | {"AZURE_STORAGE_CONNECTION_STRING": string}
    job.add(1)
    assert job.land()["warnings"] == []
    assert job.values("id") == [1] and not job.objects("_probe")


@pytest.mark.parametrize("to", ["az:/bronze", "s3:bronze", "az//bronze"])
def test_a_mistyped_address_lands_in_no_folder(pg, to):
    config = pg.landfall.folder / "landfall.toml"
    config.write_text(f'to = "{to}"')
    for flags in ["--to", to], ["-c", config]:
        result = pg.landfall.command("run", "--sidecar", pg.sidecar.url, *flags, "*")
        assert result.code == 2 and "mistyped address" in result.stderr
    assert list(pg.landfall.folder.iterdir()) == [config]


@on_azure
def test_workload_identity_and_sas_tokens_reach_the_store_and_no_log(job, tmp_path):
    """Azurite takes bearer tokens only over TLS, so the proxy answers in its place."""
    token = secrets.token_hex(12)
    (tmp_path / "federated").write_text("assertion")
    job.proxy.spoil(
        "/authority/", (200, json.dumps({"access_token": token, "expires_in": 3600}).encode())
    )
    job.proxy.spoil("", 403, times=100)
    workload = {
        "AZURE_CLIENT_ID": "client",
        "AZURE_TENANT_ID": "tenant",
        "AZURE_FEDERATED_TOKEN_FILE": tmp_path / "federated",
    }
    for credentials in workload, {"AZURE_STORAGE_SAS_TOKEN": f"?sv=2024-11-04&sig={token}"}:
        job.landfall.env = job.server.addresses(job.proxy.url) | credentials
        job.landfall.env["AZURE_STORAGE_ACCOUNT_NAME"] = job.server.account
        job.proxy.seen.clear()
        result = job.start().finish()
        line, headers = job.proxy.seen[-1]
        assert token in f"{line} {headers['Authorization']}"
        assert result.code == 3 and token not in result.stdout + result.stderr
