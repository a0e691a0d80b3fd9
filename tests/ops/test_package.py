import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from harness import DIST, ROOT, Process
from harness.sidecar import JAVA_OPTS

# What any Unix has. No compiler or build tool is among them.
BASICS = "bash cat dirname mktemp readlink rm sleep tail touch java"


def test_the_tarball_runs_the_demo_anywhere_with_only_java(tmp_path):
    with Process([ROOT / "scripts/package", "--no-build", "out"], cwd=tmp_path) as packing:
        assert packing.wait() == 0, packing.stderr
    with tarfile.open(packing.stdout.strip()) as tarball:
        tarball.extractall(tmp_path / "my programs", filter="data")
    [top] = (tmp_path / "my programs").iterdir()
    assert "Apache License" in (top / "LICENSE").read_text()
    assert "serve" in (top / "completions/landfall.bash").read_text()

    path, elsewhere = tmp_path / "bin", tmp_path / "elsewhere"
    path.mkdir()
    elsewhere.mkdir()
    for name in BASICS.split():
        (path / name).symlink_to(shutil.which(name))
    env = {"PATH": path, "JAVA_HOME": "", "JAVA_OPTS": JAVA_OPTS, "TMPDIR": tmp_path}
    with Process([top / "scripts/demo"], env, cwd=elsewhere) as demo:
        assert demo.wait(220) == 0, demo.stderr
    assert "Landed 24 of 24 tables" in demo.stdout

    listing = [top / "dist/landfall", "files", "--to", elsewhere / "demo-lake", "ln_tdpur406"]
    files = subprocess.check_output(listing, text=True).splitlines()
    assert sum(pq.read_metadata(file).num_rows for file in files) == 45104


def test_bash_completes_commands_and_flags_whatever_the_config(landfall):
    (landfall.folder / "landfall.toml").write_text("broken")
    script = landfall.command("completions", "BASH").ok().stdout

    def complete(*words):
        asking = (
            f"COMP_WORDS=(landfall {' '.join(words)}); COMP_CWORD={len(words)}; "
            '_landfall landfall "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"'
        )
        return subprocess.check_output(["bash"], input=f"{script}\n{asking}", text=True).split()

    assert complete("ser") == ["serve"]
    assert complete("serve", "--sched") == ["--schedule"]


@pytest.mark.timeout(1800)
def test_cargo_install_from_git_gives_a_working_coordinator(tenant, tmp_path):
    repository = tmp_path / "repository"
    for folder in "coordinator", "proto":
        shutil.copytree(ROOT / folder, repository / folder)
    for file in "Cargo.toml", "Cargo.lock":
        shutil.copy(ROOT / file, repository)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@test.invalid"]
    for words in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Sources"]:
        subprocess.run([*git, *words], check=True, capture_output=True)

    # The checkout's compiled dependencies are reused, and the one crate left is not optimised.
    target = Path(ROOT, os.environ.get("CARGO_TARGET_DIR", "target"))
    install = ["cargo", "install", "--git", repository.as_uri(), "--locked", "landfall"]
    install += ["--root", tmp_path, "--target-dir", target]
    install += ["--config", "profile.release.package.landfall.opt-level=0"]
    with Process(install, cwd=tmp_path) as cargo:
        assert cargo.wait(1700) == 0, cargo.stderr

    tenant.seed("t")
    run = [tmp_path / "bin/landfall", "run", "--to", "lake", "--turn-dir", tmp_path]
    run += ["--sidecar-program", DIST / "landfall-sidecar", *tenant.sidecar_flags]
    with Process(run, {"JAVA_OPTS": JAVA_OPTS}, cwd=tmp_path) as installed:
        assert installed.wait() == 0, installed.stderr
    assert pq.read_table(*(tmp_path / "lake/t").glob("*/part-*.parquet")).num_rows == 100
