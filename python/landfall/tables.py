"""Reading a landed table."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from landfall.commands import Command, Word

if TYPE_CHECKING:
    from pyarrow.dataset import Dataset
    from pyarrow.fs import FileSystem


def files(
    table: str,
    *,
    to: Word | None = None,
    at: str | None = None,
    config: Word | None = None,
    env: Mapping[str, str] | None = None,
) -> list[str]:
    """The table's files, newest first: the current ones, or those at a pin, a run or a time."""
    flags = [f"--{flag}={os.fspath(value)}" for flag, value in (("to", to), ("at", at)) if value]
    listing = Command("files", *flags, "--", table, config=config, env=env, log=lambda _: None)
    return listing.output().splitlines()


def dataset(
    table: str,
    *,
    to: Word | None = None,
    at: str | None = None,
    config: Word | None = None,
    env: Mapping[str, str] | None = None,
    filesystem: "FileSystem | None" = None,
) -> "Dataset":
    """Those files, with columns matched by name. One that an older file lacks is NULL there."""
    try:
        import pyarrow as pa
        import pyarrow.dataset as ds
    except ImportError as missing:
        raise ImportError("landfall.dataset needs pyarrow: pip install pyarrow") from missing

    locations = files(table, to=to, at=at, config=config, env=env)
    filesystem = filesystem or _filesystem(locations[0], {**os.environ, **(env or {})})
    found = ds.dataset(list(map(_path, locations)), filesystem=filesystem, format="parquet")
    schemas = [fragment.physical_schema for fragment in found.get_fragments()]
    return found.replace_schema(pa.unify_schemas(schemas))


def _path(location: str) -> str:
    """As pyarrow's file systems take it: the bucket or container, then the rest."""
    if location.startswith("/"):
        return location
    scheme, _, rest = location.partition("://")
    host, _, path = rest.partition("/")
    return path if scheme.startswith("http") else f"{host.partition('@')[0]}/{path}"


def _filesystem(location: str, variables: Mapping[str, str]) -> "FileSystem":
    from pyarrow import fs

    url = urlsplit(location)
    if not url.scheme:
        return fs.LocalFileSystem()
    if url.scheme.startswith("s3"):
        return fs.S3FileSystem(
            access_key=variables.get("AWS_ACCESS_KEY_ID"),
            secret_key=variables.get("AWS_SECRET_ACCESS_KEY"),
            session_token=variables.get("AWS_SESSION_TOKEN"),
            region=variables.get("AWS_REGION"),
            endpoint_override=variables.get("AWS_ENDPOINT_URL"),
        )
    host, _, domain = (url.hostname or "").partition(".")
    account = host if domain else variables.get("AZURE_STORAGE_ACCOUNT_NAME")
    if (
        not account
        or "AZURE_STORAGE_ENDPOINT" in variables
        or domain.partition(".")[2] not in ("", "core.windows.net")
    ):
        raise ValueError("pyarrow cannot tell how to reach this store; pass it as `filesystem`")
    key = variables.get("AZURE_STORAGE_ACCOUNT_KEY") or variables.get("AZURE_STORAGE_KEY")
    signature = None if key else variables.get("AZURE_STORAGE_SAS_TOKEN")
    return fs.AzureFileSystem(account, account_key=key, sas_token=signature)
