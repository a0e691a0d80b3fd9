"""Starts the command and environment of a container as a plain process on loopback.

Only addresses and paths change: each host becomes 127.0.0.1, each port a free one, and each mount
the folder that stands for it.
"""

import json
import re
from collections import defaultdict

from harness import CACHE, DIST, Process, free_port
from harness.sidecar import JAVA_OPTS
from ops.tools import COMPOSE

IN_IMAGES = {
    "/opt/landfall": DIST,
    "/opt/demo": COMPOSE,
    "azurite-blob": CACHE / "azurite/node_modules/.bin/azurite-blob",
}


def entrypoint(dockerfile):
    found = re.findall(r"^ENTRYPOINT (.*)$", dockerfile.read_text(), re.M)
    return json.loads(found[-1]) if found else []


class Network:
    def __init__(self, folder, cleanup):
        self.folder, self.cleanup = folder, cleanup
        self.ports = defaultdict(free_port)
        self.hosts = set()

    def url(self, host, port):
        return f"http://127.0.0.1:{self.ports[host, port]}"

    def start(self, host, command, env, mounts):
        """Others can name `host` from now on."""
        self.hosts.add(host)
        scratch = self.folder / host
        scratch.mkdir(exist_ok=True)
        paths = IN_IMAGES | mounts

        def address(found):
            name = host if found[1] == "0.0.0.0" else found[1]
            assert name in self.hosts, f"{host} names {name}, which is not there"
            return f"127.0.0.1:{self.ports[name, int(found[2])]}"

        def translate(word):
            for inside, outside in paths.items():
                if word == inside or word.startswith(f"{inside}/"):
                    return f"{outside}{word.removeprefix(inside)}"
            assert not word.startswith("/"), f"{host} names {word}, which nothing provides"
            if word.startswith("--blobPort="):
                return f"--blobPort={self.ports[host, int(word.partition('=')[2])]}"
            return re.sub(r"([\w.-]+):(\d{4,5})\b", address, word).replace("0.0.0.0", "127.0.0.1")

        env = {name: translate(str(value)) for name, value in env.items()}
        if "AZURE_STORAGE_ENDPOINT" in env:
            # Should the key go missing, the store must not turn to the metadata address.
            env["AZURE_MSI_ENDPOINT"] = env["AZURE_STORAGE_ENDPOINT"]
        env |= {"TMPDIR": scratch, "JAVA_OPTS": f"{JAVA_OPTS} -Djava.io.tmpdir={scratch}"}
        process = Process([translate(word) for word in command], env, cwd=scratch)
        return self.cleanup.enter_context(process)
