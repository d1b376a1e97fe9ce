"""Sidewise as an operator runs it: real commands and processes, with real PostgreSQL and Redis."""

import csv
import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import boto3
import psycopg
import redis
import requests
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support import forking

COMMAND = Path(sys.executable).with_name("sidewise")
# Runs a command, which gets a signal at the moment that it would call a function.
_STOPPED_AT = """
import importlib, signal, sys
from sidewise_site import cli, startup
startup.load_django()
module, name = sys.argv.pop(1).split(":")
number = int(sys.argv.pop(1))
signal.signal(signal.SIGINT, signal.default_int_handler)
setattr(importlib.import_module(module), name, lambda *_: signal.raise_signal(number))
cli.main()
"""


def program(name):
    found = shutil.which(name, path=Path(sys.prefix, "tools", "bin")) or shutil.which(name)
    assert found, f"These tests need {name}. .ci/install-programs installs it."
    return found


def free_ports(count):
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


def free_port():
    return free_ports(1)[0]


def wait_for(check, what, seconds=120, expected=(OSError,)):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if found := check():
                return found
        except expected:
            pass
        time.sleep(0.2)
    raise AssertionError(f"Gave up waiting for {what}")


class Postgres:
    def __init__(self, options=""):
        self.options = options
        found = [
            *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True),
            shutil.which("initdb"),
        ]
        assert found[0], "These tests need PostgreSQL's initdb on the PATH."
        self.bin, self.port = Path(found[0]).parent, free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="sidewise-postgres-"))
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--username=sidewise", "--auth=trust", "--encoding=UTF8", "--no-sync")
        self.start()

    def _run(self, program, *arguments):
        command = [self.bin / program, "-D", self.folder, *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} {self.options}"
        self._run("pg_ctl", "-o", options, "-l", self.folder / "log", "start")

    def stop(self):
        self._run("pg_ctl", "-m", "immediate", "stop")

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def new_database(self):
        server, name = f"postgresql://sidewise@127.0.0.1:{self.port}", f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"


class Redis:
    def __init__(self):
        assert shutil.which("redis-server"), "These tests need redis-server on the PATH."
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.start()

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_for(redis.Redis.from_url(self.url).ping, "Redis", expected=(redis.ConnectionError,))

    def stop(self):
        self.process.kill()
        self.process.wait()


class S3:
    """SeaweedFS, with one private bucket."""

    def __init__(self, folder):
        key, secret, self.bucket = uuid.uuid4().hex, uuid.uuid4().hex, "sidewise"
        identity = {"name": "test", "credentials": [{"accessKey": key, "secretKey": secret}]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity | {"actions": ["Admin"]}]}))
        names = [
            f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
        ]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        command = [
            *(program("weed"), "-logtostderr", "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=."),
            *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"),
            *("-master.volumeSizeLimitMB=64", "-volume.max=30", "-master.peers=none"),
            *("-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
            *(f"-{name}={port}" for name, port in ports.items()),
        ]
        with (folder / "log.txt").open("w") as log:
            self.process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        self.url = f"http://127.0.0.1:{ports['s3.port']}"
        self.environment = {
            "SIDEWISE_S3_BUCKET": self.bucket,
            "SIDEWISE_S3_ENDPOINT": self.url,
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_EC2_METADATA_DISABLED": "true",
            "no_proxy": "127.0.0.1",
        }
        self.client = boto3.client(
            "s3",
            endpoint_url=self.url,
            region_name="us-east-1",
            aws_access_key_id=key,
            aws_secret_access_key=secret,
            config=Config(proxies={}, retries={"total_max_attempts": 1}, defaults_mode="legacy"),
        )

    def wait(self):
        failures = (BotoCoreError, ClientError)
        wait_for(lambda: self.client.create_bucket(Bucket=self.bucket), "S3", expected=failures)

    def names(self):
        return [each["Key"] for each in self.client.list_objects_v2(Bucket=self.bucket).get("Contents", ())]

    def stop(self):
        self.process.kill()
        self.process.wait()


class Installation:
    def __init__(self, folder, command=COMMAND, **environment):
        self.folder, self.command, self.processes = Path(folder), command, []
        self.folder.mkdir(parents=True, exist_ok=True)
        dropped = ("DJANGO_SETTINGS_MODULE", "PYTHONDONTWRITEBYTECODE")  # or every command compiles afresh
        inherited = {name: value for name, value in os.environ.items() if name not in dropped}
        self.environment = inherited | {"SIDEWISE_HOME": str(self.folder / "home"), **environment}
        self.log = self.folder / "log.txt"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in list(self.processes):
            self.kill(process)

    def run(self, *arguments, status=0):
        words = list(map(str, arguments))
        if self.command == COMMAND:
            done = forking.run(words, self.environment, self.folder)
        else:
            command = [self.command, *words]
            done = subprocess.run(
                command, env=self.environment, cwd=self.folder, capture_output=True, text=True
            )
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def exported(self, study):
        return list(csv.DictReader(io.StringIO(self.run("export", study).stdout)))

    def start(self, *arguments, command=None, **environment):
        with self.log.open("a") as log:
            process = subprocess.Popen(
                [command or self.command, *map(str, arguments)],
                env=self.environment | environment,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.processes.append(process)
        return process

    def stop_at(self, function, *arguments, by=signal.SIGKILL):
        """Run a command until it calls `module:function`, and there kill it or press Ctrl-C."""
        process = self.start("-c", _STOPPED_AT, function, int(by), *arguments, command=sys.executable)
        assert process.wait() == (1 if by == signal.SIGINT else -by), self.log.read_text()

    def kill(self, process):
        with suppress(ProcessLookupError):  # its children may outlive it
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        self.processes.remove(process)

    def serve(self, command="serve", port=None, options=()):
        self.port = port or free_port()
        self.server, self.url = (
            self.start(command, "--port", self.port, *options),
            f"http://127.0.0.1:{self.port}",
        )

        def is_up():
            assert self.server.poll() is None, self.log.read_text()
            return requests.get(f"{self.url}/healthz", timeout=5, proxies={"http": ""}).ok

        wait_for(is_up, "the server")
        return self.url
