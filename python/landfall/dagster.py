"""Assets for Dagster: one for each table, all landed by one run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import dagster as dg

from landfall.commands import Command, Failed, Report, Word

CHECK = "equals_source"


def landfall_assets(
    tables: Sequence[str],
    *,
    config: Word | None = None,
    env: Mapping[str, str] | None = None,
    key_prefix: Sequence[str] = ("landfall",),
    name: str = "landfall",
    verify: bool = False,
) -> dg.AssetsDefinition:
    """An asset for each table that is named, with its row count and the check `equals_source`.

    That check has a result when the run has made its own daily one, or when it is run by itself.
    With `verify`, every table is compared after every run, which costs a few queries each.
    """
    keys = {
        table: dg.AssetKey([*key_prefix, re.sub(r"\W", "_", table, flags=re.A)]) for table in tables
    }
    if len(set(keys.values())) < len(tables) or any("*" in table for table in tables):
        raise ValueError("name each table once and in full, and no two alike but for punctuation")

    @dg.multi_asset(
        name=name,
        specs=[dg.AssetSpec(key, kinds={"parquet"}, skippable=True) for key in keys.values()],
        check_specs=[dg.AssetCheckSpec(CHECK, asset=key) for key in keys.values()],
        can_subset=True,
    )
    def assets(context: dg.AssetExecutionContext) -> Iterator[Any]:
        def ask(*words: str) -> dict[str, Report]:
            """By the names in `tables`. What has landed counts, even if the command failed."""
            try:
                report = Command(*words, config=config, env=env, log=context.log.info).report()
            except Failed as failure:
                report = failure.report
                if words[0] == "run" or not report.get("tables"):
                    failures.append(failure)
            spelled = {table.lower(): table for table in keys}
            found = report.get("tables", [])
            return {
                t["name"] if t["name"] in keys else spelled[t["name"].lower()]: t for t in found
            }

        failures: list[Failed] = []
        to_land = [table for table, key in keys.items() if key in context.selected_asset_keys]
        checked_keys = {check.asset_key for check in context.selected_asset_check_keys}
        to_check = [table for table, key in keys.items() if key in checked_keys]

        entries = ask("run", *to_land) if to_land else {}
        landed = [table for table, entry in entries.items() if entry["status"] == "ok"]
        for table in landed:
            yield dg.MaterializeResult(asset_key=keys[table], metadata=_figures(entries[table]))

        checks = {table: entry["check"] for table, entry in entries.items() if entry["check"]}
        unchecked = [t for t in to_check if t not in checks]
        if owed := [t for t in unchecked if t not in to_land or (verify and t in landed)]:
            checks |= ask("verify", "--source", *owed)
        for table in (table for table in to_check if table in checks):
            yield _result(keys[table], checks[table])
        if failures:
            raise dg.Failure("\n".join(map(str, failures)), allow_retries=failures[0].code != 2)

    return assets


def _figures(entry: Report) -> dict[str, Any]:
    figures = {name: entry[name] for name in ("rows", "total_rows", "changed", "watermark")}
    rows = entry["current"]["rows"] if entry["current"] else entry["total_rows"]
    return figures | {"dagster/row_count": rows}


def _result(key: dg.AssetKey, check: Report) -> dg.AssetCheckResult:
    shown = "status", "depth", "records", "pending", "missing", "extra", "unequal", "error"
    return dg.AssetCheckResult(
        asset_key=key,
        check_name=CHECK,
        passed=check["status"] in ("equal", "repaired"),
        metadata={name: check[name] for name in shown if check[name] is not None},
    )
