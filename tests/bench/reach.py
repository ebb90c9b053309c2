"""The snapshot by puts through each gateway, and with Kerberos and TLS, beside the native one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from bench import report, workload
from bench.job import Bench
from bench.measure import cost
from bench.trial import gateway
from stack import failure, hbase, services
from stack.state import Stack

WAYS = ("native", "thrift2", "thrift", "thrift-dated", "privacy", "tls")
_DATED = 'cell_time = "TRADE_TIME"'


@contextmanager
def _way(bench: Bench, way: str) -> Iterator[tuple[Stack, str]]:
    """Gives the stack, and the lines that replace the native url's."""
    stack = bench.stack
    if way == "native":
        yield stack, f'url = "{hbase.url(stack)}"'
    elif way.startswith("thrift"):
        with gateway(stack, way.removesuffix("-dated")) as url:
            yield stack, f'url = "{url}"'
    else:
        own = Stack(stack.folder / ("variant-tls" if way == "tls" else "variant-secure"))
        login = f'kerberos = {{ principal = "alice", keytab = "{own.conf}/alice.keytab" }}'
        tls = f'tls = {{ ca = "{own.conf}/hbase-ca.pem", certificate = "{own.conf}/hbase.pem" }}'
        try:
            services.up(own, ["hbase"])
            os.environ["KRB5CCNAME"] = str(own.conf / "none")
            yield own, f'conf_dir = "{own.conf}"\n{tls if way == "tls" else login}'
        finally:
            own.destroy()


def _once(bench: Bench, way: str, lines: str, database: Path, own: Stack) -> list[float]:
    job, native = bench.config(f"sqlite:{database}", "TRADE"), f'url = "{hbase.url(bench.stack)}"'
    text = job.config.read_text().replace("[hbase]", f'[hbase]\nnamespace = "{job.config.stem}"')
    text = "\n".join(line for line in text.splitlines() if not line.startswith("staging"))
    text = text.replace(_DATED, "") if way == "thrift" else text
    # Thrift 1 cannot make these tables.
    for url in (native if own == bench.stack else lines, lines):
        job.config.write_text(text.replace(native, url))
        failure.run(job.command("init"))
    return cost(own, job.command("snapshot"), bench.scratch)


def run(bench: Bench, ways: list[str], rows: int, runs: int) -> None:
    """Each way's first run warms its servers, and does not count."""
    table = []
    for way in ways:
        count = rows // 10 if way == "thrift-dated" else rows
        with _way(bench, way) as (own, lines):
            database = workload.sqlite_file(count)
            samples = [_once(bench, way, lines, database, own) for _ in range(runs + 1)][1:]
        wall, cpu, *_ = map(median, zip(*samples, strict=True))
        report.line(way, {"rows": count, "wall_s": wall, "cpu_s": cpu})
        row = {"Way": way, "Rows": f"{count:,}", "Rows/s": f"{count / wall:,.0f}"}
        table.append(row | {"Own CPU µs a row": f"{cpu * 1e6 / count:.1f}"})
    report.table(table)
