"""One interface to the databases in which the tests run exported SQL."""

import contextlib
import datetime
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pyarrow as pa

POSTGRESQL_TYPES = {
    str: "text",
    bool: "boolean",
    int: "bigint",
    float: "double precision",
    datetime.datetime: "timestamp",
}


def quote_name(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    def __init__(self, name, connection):
        self.name = name
        self.execute = connection.execute
        self.connection = connection

    def create_table(self, table, columns, column_types=None):
        """Replace `table` by `columns`, lists of values by name. `column_types` overrides the inferred SQL types."""
        table = quote_name(table)
        column_types = {name: self._infer_type(values) for name, values in columns.items()} | (column_types or {})
        definitions = ", ".join(f"{quote_name(name)} {column_types[name]}" for name in columns)
        self.execute(f"DROP TABLE IF EXISTS {table}")
        self.execute(f"CREATE TABLE {table} ({definitions})")
        rows = zip(*columns.values(), strict=True)
        if self.name == "duckdb":
            self.connection.register("incoming", pa.table(columns))
            self.execute(f"INSERT INTO {table} SELECT * FROM incoming")
        elif self.name == "sqlite":
            rows = [[str(value) if isinstance(value, datetime.date) else value for value in row] for row in rows]
            self.connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", rows)
        else:
            with self.connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)

    def _infer_type(self, values):
        value_types = set(map(type, values)) - {type(None)}
        return "" if self.name == "sqlite" else POSTGRESQL_TYPES[float if float in value_types else value_types.pop()]


def find_postgresql_directory():
    """Return the directory of the server's programs, or None. Debian keeps them off PATH."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return initdb and Path(initdb).resolve().parent


@contextlib.contextmanager
def start_postgresql(binary_directory):
    """Run a temporary server on the loopback address, and yield its connection parameters."""
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL does not run as root.
    password = os.urandom(16).hex()
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "password").write_text(password)
        if user:
            shutil.chown(directory, user)
            shutil.chown(Path(directory, "password"), user)

        def run_program(name, *arguments):
            subprocess.run([binary_directory / name, "-D", "data", *arguments], cwd=directory, user=user, check=True)

        authentication = ["--username=treekit", "--pwfile=password", "--auth=scram-sha-256"]
        run_program("initdb", *authentication, "--encoding=UTF8", "--locale=C", "--no-sync")
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        options = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off"
        run_program("pg_ctl", "start", "--wait", "--log=server.log", "-o", options)
        try:
            yield {"host": "127.0.0.1", "port": port, "user": "treekit", "password": password, "dbname": "postgres"}
        finally:
            run_program("pg_ctl", "stop", "--wait", "--mode=immediate")
