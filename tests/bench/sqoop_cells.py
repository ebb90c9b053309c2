"""Runs each command line with Sqoop and with `orcaferry sqoop`, and compares every cell."""

import os
import secrets
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import peers, report, sqoop_tables
from bench.application import connect
from bench.job import Bench
from stack import failure, hbase, packages
from stack.failure import ToolError

Cells = dict[tuple[str, ...], str]
_KEY = "--hbase-row-key"


@dataclass(frozen=True)
class Case:
    """In `words` and `change`, {types}, {keyed} and {keyless} are the tables."""

    words: Sequence[str]
    # Flags that go first for Sqoop alone, and so win.
    sqoop_only: Sequence[str] = ()
    # Keys that two rows have. Sqoop keeps whichever it wrote last.
    shared: Sequence[str] = ()
    # Run after a first import, which a second one then goes over.
    change: str = ""


_QUERY = """SELECT t."Id" || '-' || p."Second" AS "Key", t."Amount", t."Code", t."Day", p."First"
FROM {types} t JOIN {keyed} p ON p."Id" = t."Id" WHERE t."Id" > 20 AND $CONDITIONS"""
_BOUNDS = 'SELECT 50, MIN("Id") + 98 FROM {types}'
CASES = {
    "types": Case(["--table", "{types}"]),
    "add-row-key": Case(["-D", "sqoop.hbase.add.row.key=true", "--table", "{types}", _KEY, "Id"]),
    "columns-where": Case(
        ["--table", "{types}", "--columns", "Id, Code,Chars,Stamp", "--where", '"Amount" > 0']
    ),
    # Sqoop quotes the split column for PostgreSQL, and not for Oracle.
    "boundaries": Case(
        ["--table", "{types}", _KEY, "Id", "--split-by", '("Id")', "--boundary-query", _BOUNDS],
        ["--split-by", "Id"],
    ),
    "composite": Case(["--table", "{keyed}", _KEY, "First,Second,Stamp", "--split-by", "Id"]),
    "collision": Case(["--table", "{keyed}", _KEY, "First,Second", "-m", "1"], shared=["a_b_c"]),
    "query": Case(["--query", _QUERY, _KEY, "Key", "-m", "1"]),
    "bulk-load": Case(["--table", "{types}", "--hbase-bulkload"]),
    # PostgreSQL has no ROWNUM. With one mapper Sqoop never names it, and loses no row.
    "rownum": Case(
        ["--table", "{keyless}", _KEY, "Stamp,Id", "--split-by", "rownum", "-m", "4"], ["-m", "1"]
    ),
    "again": Case(
        ["--table", "{types}"], change='UPDATE {types} SET "Name" = NULL, "Whole" = 7 * "Id"'
    ),
}


def _sql(statements: Iterable[str]) -> None:
    with closing(connect(os.environ["ORCAFERRY_TEST_STAND_IN"])) as session:
        cursor = session.cursor()
        for statement in statements:
            cursor.execute(statement)
        session.commit()


@contextmanager
def _tables(suffix: str) -> Iterator[dict[str, str]]:
    names = {name: f"{name}_{suffix}" for name in ("types", "keyed", "keyless")}
    _sql(sqoop_tables.every_type(names["types"]))
    _sql(sqoop_tables.pairs(names["keyed"], keyed=True))
    _sql(sqoop_tables.pairs(names["keyless"], keyed=False))
    try:
        yield names
    finally:
        _sql(f"DROP TABLE {name}" for name in names.values())


def _client(bench: Bench, *commands: str) -> list[str]:
    lines = "".join(f"{command}\n" for command in commands)
    output = subprocess.check_output(hbase.client(bench.stack), input=lines, text=True)
    if errors := [line for line in output.splitlines() if line.startswith("error")]:
        raise ToolError(f"HBase's client said: {errors[0]}")
    return [line for line in output.splitlines() if line != "ok"]


def _take(bench: Bench, table: str) -> Cells:
    """Drops the table, and gives its values by row, family and qualifier."""
    cells = map(str.split, _client(bench, f"dump {table}", f"drop {table}"))
    return {tuple(words[:3]): words[4] for words in cells}


def _sqoop(bench: Bench, case: Case, words: Sequence[str], table: str) -> None:
    """Oracle's JDBC driver cannot log in to the stand-in, so Sqoop reads the same rows where the
    stand-in keeps them. The JVM's zone is the one that Sqoop sets when it connects to Oracle."""
    driver = packages.jars(Path(__file__).with_name("postgresql.pom.xml")) / "*"
    url = f"jdbc:postgresql://127.0.0.1:{bench.stack.port('postgres')}/oracle?currentSchema=app"
    command = ["env", "TZ=GMT", *peers.sqoop_program(bench.stack, bench.scratch, driver), "import"]
    command += ["-Dmapreduce.client.completion.pollinterval=100", *case.sqoop_only, *words]
    command += ["--connect", url, "--username", "postgres", "--hbase-table", table]
    command += ["--outdir", str(bench.scratch), "--bindir", str(bench.scratch), "--skip-dist-cache"]
    failure.run([*command, "--target-dir", f"/tmp/sqoop_{secrets.token_hex(4)}"], bench.scratch)


def _ours(bench: Bench, case: Case, words: Sequence[str], table: str) -> None:
    user, address = os.environ["ORCAFERRY_TEST_STAND_IN"].removeprefix("oracle://").split("@")
    command = [str(bench.binary), "sqoop", "import", *words, "--hbase-table", table, "-P"]
    done = subprocess.run(
        [*command, "--connect", f"jdbc:oracle:thin:@//{address}", "--username", user],
        input=os.environ["ORCAFERRY_TEST_ORACLE_PASSWORD"],
        env=os.environ | {"HBASE_CONF_DIR": str(bench.stack.conf)},
        capture_output=True,
        text=True,
        check=False,
    )
    reported = done.returncode, done.stdout.count("key_taken")
    if reported != (int(bool(case.shared)), len(case.shared)) or "by puts" in done.stderr:
        raise ToolError(f"orcaferry ended with {done.returncode}:\n{done.stdout}{done.stderr}")


def _compare(bench: Bench, name: str, tables: dict[str, str], suffix: str) -> dict[str, str]:
    case = CASES[name]
    words = [*(word.format(**tables) for word in case.words), "--column-family", "f"]
    targets = {f"{tool.__name__[1:]}_{name}_{suffix}": tool for tool in (_sqoop, _ours)}
    # Sqoop's client for HBase 1 cannot administer HBase 2.
    _client(bench, *(f"create {table} f" for table in targets))
    try:
        for changes in ([], [case.change]) if case.change else ([],):
            _sql(change.format(**tables) for change in changes)
            for table, tool in targets.items():
                tool(bench, case, words, table)
    finally:
        theirs, ours = (_take(bench, table) for table in targets)
    shared = {key.encode().hex() for key in case.shared}
    differing = sorted(
        cell
        for cell in theirs.keys() | ours.keys()
        if theirs.get(cell) != ours.get(cell) and not (cell[0] in shared and cell in ours)
    )
    for cell in differing[:10]:
        parts = (cell[0], cell[2], theirs.get(cell), ours.get(cell))
        shown = [part and bytes.fromhex(part.strip("-")).decode(errors="replace") for part in parts]
        report.line(name, dict(zip(("row", "column", "sqoop", "orcaferry"), shown, strict=True)))
    figures = {"rows": len({cell[0] for cell in theirs}), "cells": len(theirs)}
    figures["differing"] = len(differing)
    report.line(name, figures)
    return {"case": name} | {heading: f"{figure:,}" for heading, figure in figures.items()}


def run(bench: Bench, names: Sequence[str]) -> bool:
    """Gives whether each case wrote cells, and the same with both."""
    if not os.environ["ORCAFERRY_TEST_STAND_IN"]:
        raise ToolError("this comparison needs the stand-in: unset ORCAFERRY_TEST_ORACLE")
    suffix = secrets.token_hex(3)
    with _tables(suffix) as tables:
        summary = [_compare(bench, name, tables, suffix) for name in names]
    if summary:
        report.table(summary)
    return all(row["differing"] == "0" and row["cells"] != "0" for row in summary)
