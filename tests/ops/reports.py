"""Stored reports of runs that would take too long to make for real."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

SECONDS = dict.fromkeys(["admission", "source", "conversion", "encoding", "upload"], 0)
SIDECAR = "grpc://127.0.0.1:47470"


class StoredRun:
    """Times are given in seconds before `now`, the moment of the report's last update."""

    def __init__(self, status="running", age=0, length=120, error=None):
        self.now = datetime.now(UTC) - timedelta(seconds=age)
        self.id = (self.now - timedelta(seconds=length)).strftime("%Y%m%dT%H%M%S.000Z-abcd")
        self.status, self.length, self.error = status, length, error
        self.tables = []

    def ago(self, seconds):
        return None if seconds is None else (self.now - timedelta(seconds=seconds)).isoformat()

    def table(self, name, status, rows=0, started=None, last_row=None, finished=None, **fields):
        times = {"started_at": self.ago(started), "finished_at": self.ago(finished)}
        stream = {"sidecar": SIDECAR, "path": "arrow", "rows": rows, **times}
        self.tables.append(
            {
                "name": name,
                "table": {"schema": "", "name": name},
                "status": status,
                "path": "arrow",
                "increment": False,
                "rows": rows if status == "ok" else 0,
                "rows_read": rows,
                **dict.fromkeys(["retries", "files", "bytes"], 0),
                **dict.fromkeys(["drift", "warnings"], []),
                **dict.fromkeys(["cut_times", "mended_texts"], {}),
                **times,
                "last_row_at": self.ago(last_row),
                "seconds": SECONDS,
                "streams": [] if started is None else [stream | {"error": fields.get("error")}],
                **fields,
            }
        )
        return self

    def at_every_pace(self):
        self.table("t_fast", "running", rows=600_000, started=60, last_row=0)
        self.table("t_slow", "running", rows=600, started=60, last_row=1)
        self.table("t_stuck", "running", rows=500_000, started=60, last_row=45)
        return self.table("t_waiting", "running", started=20)

    def write(self, lake):
        statuses = [table["status"] for table in self.tables]
        login = {"started_at": self.ago(self.length), "finished_at": self.ago(self.length - 2)}
        report = {
            "format_version": 1,
            "run_id": self.id,
            "status": self.status,
            "error": self.error,
            "destination": str(lake),
            "started_at": self.ago(self.length),
            "updated_at": self.ago(0),
            "finished_at": None if self.status == "running" else self.ago(0),
            "sessions": 8,
            "skipped_ticks": 0,
            "totals": {
                "tables": len(statuses),
                "landed": statuses.count("ok"),
                "failed": statuses.count("failed") + statuses.count("timed_out"),
                "fallbacks": sum("fallback" in table for table in self.tables),
                "rows": sum(table["rows"] for table in self.tables),
                **dict.fromkeys(["bytes", "retries", "login_retries"], 0),
                "logins": 1,
                "seconds": SECONDS,
            },
            "tables": self.tables,
            "logins": [{"sidecar": SIDECAR, "attempt": 1, **login}],
        }
        runs = Path(lake) / "_runs"
        runs.mkdir(parents=True, exist_ok=True)
        (runs / "partial").write_text(json.dumps(report))
        (runs / "partial").replace(runs / f"{self.id}.json")
        return self
