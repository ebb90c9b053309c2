"""Measures orcaferry on real servers, with the WAL on.

It starts a stack of its own, unless $ORCAFERRY_STACK names a running one. There it replaces the
HBase table `trade`, and leaves behind the state and the change tables of its jobs, and its topics,
which the next run uses again.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from bench import (
    bulk,
    changes,
    driver,
    extremes,
    peers,
    reach,
    read,
    shapes,
    snapshot,
    sqoop_cells,
    stream,
    stream_peers,
    sweep,
    topics,
)
from bench.job import Bench
from stack import services
from stack.failure import ToolError, exit_with, run
from stack.state import Stack, temp_root


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = [name for name in text.split(",") if name]
        if not set(names) <= set(known):
            raise argparse.ArgumentTypeError(f"choose among {','.join(known)}")
        return names

    return parse


def _add_contenders(command: argparse.ArgumentParser, known: Collection[str]) -> None:
    def exception(text: str) -> tuple[str, int]:
        name, _, count = text.partition("=")
        if name not in known:
            choices = ",".join(known)
            raise argparse.ArgumentTypeError(f"expected PEER=N, with a peer among {choices}")
        return name, _positive(count)

    add = command.add_argument
    add("--runs", type=_positive, default=3, help="runs of each contender")
    add("--peers", type=_some_of(known), default=",".join(known), help="'' for none")
    add("--peer-runs", type=exception, nargs="+", default=[], metavar="PEER=N", help="exceptions")


def _peer_runs(options: argparse.Namespace) -> dict[str, int]:
    return {name: dict(options.peer_runs).get(name, options.runs) for name in options.peers}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str | None) -> argparse.ArgumentParser:
        style = argparse.ArgumentDefaultsHelpFormatter
        sub = commands.add_parser(name, help=purpose, description=purpose, formatter_class=style)
        sub.add_argument("--binary", type=Path, help="measure this, and build nothing")
        return sub

    sub = command("snapshot", snapshot.__doc__)
    sub.add_argument("--rows", type=_positive, default=1_000_000, help="the size of the table")
    _add_contenders(sub, peers.PEERS)
    sub = command("bulk", bulk.__doc__)
    add, known = sub.add_argument, shapes.SHAPES
    add("--shapes", type=_some_of(known), default=",".join(known), help="the tables")
    add("--scale", type=_positive, default=1, help="times the usual number of rows")
    _add_contenders(sub, bulk.PEERS)
    add = command("driver", driver.__doc__).add_argument
    add("--rows", type=_positive, default=200_000, help="the size of the table")
    add("--runs", type=_positive, default=3, help="how often to copy it")
    add = command("read", read.__doc__).add_argument
    add("--rows", type=_positive, default=1_000_000, help="the size of the table")
    add("--runs", type=_positive, default=3, help="runs of each command")
    add = command("reach", reach.__doc__).add_argument
    add("--ways", type=_some_of(reach.WAYS), default=",".join(reach.WAYS), help="the ways in")
    add("--rows", type=_positive, default=1_000_000, help="the size of the table")
    add("--runs", type=_positive, default=1, help="runs of each, after one that warms it")
    sub = command("stream", stream.__doc__)
    add, variants = sub.add_argument, stream.VARIANTS
    add("--events", type=_positive, default=1_000_000, help="the size of each topic")
    add("--topics", type=_some_of(topics.KINDS), default=",".join(topics.KINDS), help="the loads")
    add("--variants", type=_some_of(variants), default=",".join(variants), help="'' for none")
    _add_contenders(sub, stream_peers.PEERS)
    add = command("changes", changes.__doc__).add_argument
    add("--seconds", type=_positive, default=30, help="how long to measure the latency")
    add("--backlog", type=_positive, default=100_000, help="changes to drain")
    add("--only", type=_some_of(changes.PARTS), default=",".join(changes.PARTS), help="the parts")
    add, cases = command("sqoop", sqoop_cells.__doc__).add_argument, sqoop_cells.CASES
    add("--cases", type=_some_of(cases), default=",".join(cases), help="the command lines")
    add = command("sweep", sweep.__doc__).add_argument
    add("--cases", default=sweep.CASES, help="each SHAPE:ROWS:STORE")
    add, large = command("extremes", extremes.__doc__).add_argument, extremes.CASES
    add("--cases", type=_some_of(large), default=",".join(large), help="the jobs")
    return parser


def _build() -> Path:
    command = ["cargo", "build", "--release", "--locked", "--bin", "orcaferry"]
    output = run([*command, "--message-format=json-render-diagnostics"], Path(__file__).parents[2])
    executables = (json.loads(line).get("executable") for line in output.splitlines())
    return Path(next(filter(None, executables)))


@contextmanager
def _bench(binary: Path, servers: list[str]) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory(prefix="orcaferry-bench.", dir=temp_root()) as name:
        folder = Path(name)
        # PostgreSQL may run as another user.
        folder.chmod(0o711)
        (folder / "scratch").mkdir()
        private, given = Stack(folder / "stack"), Stack.from_environment()
        stack = given if os.environ.get("ORCAFERRY_STACK") and given.running() else private
        try:
            services.up(stack, servers)
            os.environ.update(services.environment(stack))
            yield Bench(stack, binary, folder / "scratch")
        finally:
            private.destroy()


def _measure() -> int:
    options = _parser().parse_args()
    binary = (options.binary or _build()).resolve()
    if not binary.is_file() or not os.access(binary, os.X_OK):
        raise ToolError(f"{binary} is not a program")
    if options.command == "snapshot":
        with _bench(binary, ["hbase"]) as bench:
            snapshot.run(bench, options.rows, options.runs, _peer_runs(options))
    elif options.command == "bulk":
        with _bench(binary, ["hbase"]) as bench:
            bulk.run(bench, options.shapes, options.scale, options.runs, _peer_runs(options))
    elif options.command == "driver":
        with _bench(binary, ["hbase", "oracle"]) as bench:
            driver.run(bench, options.rows, options.runs)
    elif options.command == "read":
        with _bench(binary, ["hbase"]) as bench:
            read.run(bench, options.rows, options.runs)
    elif options.command == "reach":
        with _bench(binary, ["hbase"]) as bench:
            reach.run(bench, options.ways, options.rows, options.runs)
    elif options.command == "sqoop":
        with _bench(binary, ["hbase", "oracle"]) as bench:
            return 0 if sqoop_cells.run(bench, options.cases) else 1
    elif options.command == "sweep":
        with _bench(binary, ["hbase", "kafka"]) as bench:
            sweep.run(bench, options.cases)
    elif options.command == "extremes":
        with _bench(binary, ["hbase"]) as bench:
            extremes.run(bench, options.cases)
    elif options.command == "stream":
        with _bench(binary, ["hbase", "kafka"]) as bench:
            loaded = [topics.load(bench, kind, options.events) for kind in options.topics]
            stream.run(bench, loaded, options.runs, _peer_runs(options), options.variants)
    else:
        with _bench(binary, ["hbase", "oracle"]) as bench:
            changes.run(bench, options.only, options.seconds, options.backlog)
    return 0


def main() -> NoReturn:
    exit_with("bench", _measure)
