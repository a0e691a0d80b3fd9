"""This takes a minute, nearly all of it idle."""


def test_compass_gets_at_most_100_queries_a_minute_over_all_sidecars(
    tenant, start_sidecar, landfall
):
    tenant.set(queries_per_minute=100)
    tenant.seed_many(104, rows=1, columns=12)
    # With no source given, nothing tells them of the limit.
    flags = [*tenant.sidecar_flags, "--attached-only"]
    sidecars = [start_sidecar(None, *flags, wait=False) for _ in range(2)]
    result = landfall.start(sidecars, "--sessions", 4).finish(timeout=200).ok()

    assert tenant.events("throttled") == []
    assert len(tenant.events("query")) == 105
    assert {query["pid"] for query in tenant.events("query")} == {s.pid for s in sidecars}
    assert (result.totals["retries"], result.totals["fallbacks"]) == (0, 0)
