"""Azurite and an S3 server on loopback.

Every address that a client could fall back on, the metadata service included, is set to loopback.
"""

import base64
import secrets
import sys
from urllib.parse import urlsplit

from pyarrow import fs

from harness import CACHE, Process


class Azurite:
    account = "landfall"

    def __init__(self):
        self.secret = base64.b64encode(secrets.token_bytes(32)).decode()
        program = CACHE / "azurite/node_modules/.bin/azurite-blob"
        flags = "--disableTelemetry --inMemoryPersistence --skipApiVersionCheck --silent"
        self.process = Process(
            [program, "--blobHost", "127.0.0.1", "--blobPort", 0, *flags.split()],
            {"AZURITE_ACCOUNTS": f"{self.account}:{self.secret}"},
            cwd=CACHE / "azurite",
        )
        self.port = int(self.process.wait_for(r"listens on http://127.0.0.1:(\d+)")[1])
        self.files = fs.AzureFileSystem(
            self.account,
            account_key=self.secret,
            blob_storage_authority=f"127.0.0.1:{self.port}",
            dfs_storage_authority=f"127.0.0.1:{self.port}",
            blob_storage_scheme="http",
            dfs_storage_scheme="http",
        )

    def url(self, container):
        return f"az://{container}"

    def addresses(self, endpoint):
        return {
            "AZURE_STORAGE_ENDPOINT": f"{endpoint}/{self.account}",
            "AZURE_MSI_ENDPOINT": f"{endpoint}/identity",
            "AZURE_AUTHORITY_HOST": f"{endpoint}/authority",
            "AZURE_ALLOW_HTTP": "true",
        }

    def env(self, endpoint):
        return self.addresses(endpoint) | {
            "AZURE_STORAGE_ACCOUNT_NAME": self.account,
            "AZURE_STORAGE_ACCOUNT_KEY": self.secret,
        }


class S3:
    def __init__(self):
        self.secret = secrets.token_hex(20)
        self.process = Process([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", 0])
        self.port = int(self.process.wait_for(r"Running on http://127.0.0.1:(\d+)")[1])
        self.files = fs.S3FileSystem(
            access_key="landfall",
            secret_key=self.secret,
            region="us-east-1",
            endpoint_override=f"127.0.0.1:{self.port}",
            scheme="http",
            allow_bucket_creation=True,
        )

    def url(self, bucket):
        return f"s3://{bucket}"

    def env(self, endpoint):
        return {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_METADATA_ENDPOINT": endpoint,
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "landfall",
            "AWS_SECRET_ACCESS_KEY": self.secret,
        }


def path_of(location):
    """The path that pyarrow's file systems take for a URL of Landfall's."""
    url = urlsplit(str(location))
    return (url.username or url.netloc) + url.path
