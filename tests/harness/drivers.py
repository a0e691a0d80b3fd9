"""Driver folders, fetched through Maven once and kept in .cache/."""

import fcntl
import subprocess
import tempfile
from pathlib import Path

from harness.process import CACHE

DRIVERS = {
    "postgresql": "org.postgresql:postgresql:42.7.8",
    "postgresql-newest": "org.postgresql:postgresql:42.7.15",
    "mariadb": "org.mariadb.jdbc:mariadb-java-client:3.5.6",
    "mariadb-newest": "org.mariadb.jdbc:mariadb-java-client:4.0.0",
    "mysql": "com.mysql:mysql-connector-j:9.7.0",
    "sqlite": "org.xerial:sqlite-jdbc:3.50.3.0",
    "duckdb": "org.duckdb:duckdb_jdbc:2.0.0.1",
    "firebird": "org.firebirdsql.jdbc:jaybird:6.0.3",
    "sqlserver": "com.microsoft.sqlserver:mssql-jdbc:13.6.2.jre11",
    "oracle": "com.oracle.database.jdbc:ojdbc11:23.26.4.0.0",
    "h2": "com.h2database:h2:2.3.232",
}


def driver_dir(name: str) -> Path:
    """A folder that holds one jar: a key of DRIVERS, or group:artifact:version."""
    artifact = DRIVERS.get(name, name)
    drivers = CACHE / "drivers"
    drivers.mkdir(parents=True, exist_ok=True)
    folder = drivers / artifact.replace(":", "-")
    with open(drivers / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = Path(tempfile.mkdtemp(dir=drivers))
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
            options = [f"-Dartifact={artifact}", f"-DoutputDirectory={partial}"]
            subprocess.run(["mvn", "-B", "-q", goal, *options], cwd=drivers, check=True)
            partial.rename(folder)
    return folder
