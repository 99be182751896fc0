"""A real S3 server on loopback: SeaweedFS, which scripts/test installs."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote

from tests.support.daemons import PATIENCE, free_ports, process_group, wait_until
from tests.support.paths import ROOT

KEY_ID, SECRET = "HEADRACETESTKEY", "not/really+a/secret"
BUCKET, PUBLIC_BUCKET = "data", "public"

IDENTITIES = [
    {
        "name": "tester",
        "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List"],
    },
    {"name": "anonymous", "actions": [f"Read:{PUBLIC_BUCKET}", f"List:{PUBLIC_BUCKET}"]},
]
SETTINGS = ("AWS_", "S3_", "GS_", "GOOGLE_", "CLOUDSDK_", "STORAGE_", "CURL_", "SSL_CERT_")


def storage_environment(endpoint: str) -> dict[str, str]:
    """Sends every service to `endpoint`, and blanks a developer's own credentials and proxies."""
    blanks = {
        name: ""
        for name in os.environ
        if name.startswith(SETTINGS) or name.lower().endswith("_proxy")
    }
    services = ("S3_ENDPOINT", "AWS_ENDPOINT_URL_STS", "STORAGE_EMULATOR_HOST")
    return blanks | {"HOME": "/nonexistent"} | dict.fromkeys(services, endpoint)


KEYS = {
    "AWS_ACCESS_KEY_ID": KEY_ID,
    "AWS_SECRET_ACCESS_KEY": SECRET,
    "GS_ACCESS_KEY_ID": KEY_ID,
    "GS_SECRET_ACCESS_KEY": SECRET,
}


def _program() -> str:
    found = shutil.which("weed", path=ROOT / ".cache/seaweedfs/bin") or shutil.which("weed")
    assert found, "SeaweedFS is missing: scripts/test pytest installs it"
    return found


class Seaweed(ExitStack):
    """It takes 15 idle seconds to start, so share one.

    `put`, `get` and `names` go through its filer, and so owe nothing to S3 or to signatures.
    """

    def __init__(self) -> None:
        super().__init__()
        with ExitStack() as on_failure:
            on_failure.push(self)
            self._start(Path(self.enter_context(tempfile.TemporaryDirectory(prefix="seaweed-"))))
            wait_until(self._is_ready, "SeaweedFS to start")
            on_failure.pop_all()

    def _start(self, folder: Path) -> None:
        parts = [f"{part}.port" for part in ("master", "volume", "filer", "s3")]
        names = parts + [f"{part}.grpc" for part in parts]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.port, self._filer_port = ports["s3.port"], ports["filer.port"]
        (folder / "s3.json").write_text(json.dumps({"identities": IDENTITIES}))
        flags = ports | {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",  # so it holds no election
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 100,
            "volume.minFreeSpace": 0,
            "filer.localSocket": folder / "filer.sock",
            "s3": "true",
            "s3.config": folder / "s3.json",
            "s3.localSocket": folder / "s3.sock",
            "s3.port.iceberg": 0,
        }
        self._log = folder / "log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [_program(), "server", *(f"-{name}={value}" for name, value in flags.items())],
                cwd=folder,
                env={"HOME": str(folder), "TMPDIR": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=process_group(),
            )
        for name, port in ports.items():  # It has no flag for where these go.
            socket = Path(f"/tmp/seaweedfs-{name.partition('.')[0]}-grpc-{port}.sock")
            self.callback(socket.unlink, missing_ok=True)
        self.callback(self.process.wait)
        self.callback(self.process.kill)

    def _ask(self, port: int, method: str, path: str, body: bytes | None = None) -> bytes | None:
        connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        try:
            headers = {"Accept": "application/json", "Content-Type": "application/octet-stream"}
            connection.request(method, path, body, headers)
            reply = connection.getresponse()
            return reply.read() if reply.status < 300 else None
        finally:
            connection.close()

    def _is_ready(self) -> bool:
        assert self.process.poll() is None, f"SeaweedFS ended:\n{self._log.read_text()}"
        try:
            return self._ask(self.port, "GET", "/status") is not None and all(
                self._ask(self._filer_port, "PUT", f"/buckets/{bucket}/ready", b"yes")
                for bucket in (BUCKET, PUBLIC_BUCKET)
            )
        except ConnectionError:
            return False

    @property
    def endpoint(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def put(self, key: str, contents: bytes, bucket: str = BUCKET) -> str:
        """Returns the object's URL."""
        path = quote(f"/buckets/{bucket}/{key}")
        assert self._ask(self._filer_port, "PUT", path, contents) is not None
        return f"s3://{bucket}/{key}"

    def get(self, key: str) -> bytes | None:
        return self._ask(self._filer_port, "GET", quote(f"/buckets/{BUCKET}/{key}"))

    def names(self, folder: str) -> list[str]:
        listing = self.get(f"{folder}/")
        entries = (json.loads(listing)["Entries"] or []) if listing else []
        return sorted(entry["FullPath"].rpartition("/")[2] for entry in entries)
