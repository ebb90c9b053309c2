"""The application: a session that writes trades to a new Oracle table."""

import importlib
import os
import secrets
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing
from decimal import Decimal
from typing import Any
from urllib.parse import urlsplit

from bench.workload import COLUMNS, Trade
from stack import oracle

PAID = "PAID"
_COLUMN_TYPES = """
  ID NUMBER(18) PRIMARY KEY, MOBILE VARCHAR2(11) NOT NULL, TRADE_TIME DATE NOT NULL,
  AMOUNT NUMBER(12,2), STATUS VARCHAR2(10), CHANNEL VARCHAR2(10), MERCHANT_ID NUMBER(10),
  CITY VARCHAR2(20), ORDER_NO VARCHAR2(32), REMARK VARCHAR2(100)"""


def connect(url: str) -> Any:  # noqa: ANN401
    # The stand-in's environment belongs to this interpreter, and its package has a client too.
    sys.path.extend(map(str, oracle.venv().glob("lib/*/site-packages")))
    address = urlsplit(url)
    return importlib.import_module("seerdb").connect(
        dsn=f"{address.hostname}:{address.port or 1521}{address.path}",
        user=address.username,
        password=os.environ["ORCAFERRY_TEST_ORACLE_PASSWORD"],
    )


class Application:
    """`insert` and `pay` are one transaction each, and return when it is committed."""

    def __init__(self, url: str) -> None:
        self._session = connect(url)
        self._cursor = self._session.cursor()
        self._table = f"TRADE_{secrets.token_hex(3).upper()}"
        self.url = url
        self.source = f"{urlsplit(url).username}.{self._table}".upper()
        self._cursor.execute(f"CREATE TABLE {self._table} ({_COLUMN_TYPES})")

    def insert(self, trades: Sequence[Trade]) -> None:
        binds = ", ".join(f":{place}" for place in range(1, len(COLUMNS) + 1))
        rows = [[*trade[:3], Decimal(trade.amount), *trade[4:]] for trade in trades]
        self._commit(f"INSERT INTO {self._table} ({', '.join(COLUMNS)}) VALUES ({binds})", rows)

    def pay(self, trades: Sequence[Trade]) -> None:
        rows = [[PAID, trade.id] for trade in trades]
        self._commit(f"UPDATE {self._table} SET STATUS = :1 WHERE ID = :2", rows)

    def pay_both(self, first: Trade, second: Trade) -> None:
        sql = f"UPDATE {self._table} SET STATUS = :1 WHERE ID IN (:2, :3)"
        self._commit(sql, [[PAID, first.id, second.id]])

    def close(self) -> None:
        with closing(self._session):
            self._session.rollback()
            self._cursor.execute(f"DROP TABLE {self._table}")

    def _commit(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        # A commit of its own is a second round trip, which the stand-in can ill afford.
        self._session.autocommit = len(rows) == 1
        if len(rows) == 1:
            self._cursor.execute(sql, rows[0])
        else:
            self._cursor.executemany(sql, rows)
            self._session.commit()


def application() -> AbstractContextManager[Application]:
    return closing(Application(os.environ["ORCAFERRY_TEST_ORACLE"]))


def batches(trades: Sequence[Trade], size: int) -> Iterator[Sequence[Trade]]:
    return (trades[start : start + size] for start in range(0, len(trades), size))
