"""A throwaway PostgreSQL server from the installed binaries.

`python -m tests.support.postgres COMMAND…` runs a command with EVALPLATFORM_TEST_DATABASE_URL pointing at one.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest


def binaries():
    """The folder that holds pg_ctl, or None. Debian keeps it off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), key=lambda path: float(path.parts[-3]))
    found = shutil.which("pg_ctl") or (debian and debian[-1])
    return Path(found).parent if found else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    """Use it in a `with`, which starts it and afterwards removes it."""

    def __init__(self):
        if not binaries():
            pytest.skip("PostgreSQL is not installed")
        self.port = free_port()
        self.url = self._url("postgres")
        self.folder = Path(tempfile.mkdtemp(prefix="evalplatform-postgres-"))
        self.owner = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if self.owner:
            shutil.chown(self.folder, self.owner)
        self._run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        if (self.folder / "data/postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")

    def stop(self, mode="fast"):
        """The mode "immediate" is a crash: the next start recovers from the log."""
        self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def new_database(self):
        """The URL of an empty database."""
        name = f"db_{uuid.uuid4().hex}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database):
        return f"postgres://postgres@127.0.0.1:{self.port}/{database}"

    def _run(self, program, *arguments):
        command = [binaries() / program, "--pgdata=data", *arguments]
        done = subprocess.run(command, cwd=self.folder, user=self.owner, capture_output=True, text=True)
        log = self.folder / "log"
        assert done.returncode == 0, done.stderr + (log.read_text() if log.exists() else "")


@pytest.fixture(scope="session")
def postgres():
    """One server for the whole session. A test that stops or restarts a server makes a Postgres of its own."""
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_url(postgres):
    """One database for the whole session. `postgres.new_database()` gives an empty one."""
    return postgres.new_database()


if __name__ == "__main__":
    with Postgres() as server:
        status = subprocess.call(sys.argv[1:], env={**os.environ, "EVALPLATFORM_TEST_DATABASE_URL": server.url})
    sys.exit(status)
