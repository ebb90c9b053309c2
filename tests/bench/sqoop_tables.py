"""The tables that Sqoop and orcaferry both import.

Their columns have names in mixed case, which PostgreSQL and Oracle spell alike.
"""

import random
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta

ROWS = 600
_TEXTS = ["plain", " both ends ", "it''s", "北京", "文😀", "a,b\tc", "null", "x_y"]


def _time(draw: random.Random, digits: int) -> str:
    time = datetime(1950, 1, 1) + timedelta(seconds=draw.randrange(120 * 365 * 86400))
    fraction = f".{draw.randrange(10**digits):0{digits}}" if digits else ""
    return f"{time}{fraction}"


def _decimal(draw: random.Random) -> str:
    """Ends in no zero after the point, which Oracle would drop and PostgreSQL keeps."""
    whole = draw.choice([0, 1000, draw.randrange(10**20)])
    fraction = draw.choice(["", ".5", ".00000001", f".{draw.randrange(10**12)}7"])
    return f"{draw.choice(['', '-'])}{whole}{fraction}"


def _float(draw: random.Random, digits: int) -> str:
    return f"{draw.uniform(-10, 10):.{draw.randrange(digits)}f}E{draw.randrange(-12, 13)}"


def _text(draw: random.Random) -> str:
    return f"'{draw.choice(_TEXTS)}'"


def _bytes(draw: random.Random) -> str:
    return f"HEXTORAW('{draw.randbytes(draw.randrange(1, 9)).hex()}')"


_TYPES: dict[str, tuple[str, Callable[[random.Random], str]]] = {
    "Amount": ("NUMBER", _decimal),
    "Whole": ("NUMBER(18)", lambda draw: str(draw.randrange(-(10**17), 10**17))),
    "Single": ("BINARY_FLOAT", lambda draw: _float(draw, 5)),
    "Twice": ("BINARY_DOUBLE", lambda draw: _float(draw, 14)),
    "Day": ("DATE", lambda draw: f"TIMESTAMP '{_time(draw, 0)}'"),
    "Stamp": ("TIMESTAMP(6)", lambda draw: f"TIMESTAMP '{_time(draw, draw.randrange(7))}'"),
    "Local": (
        "TIMESTAMP WITH LOCAL TIME ZONE",
        lambda draw: f"TIMESTAMP '{_time(draw, 3)} +08:00'",
    ),
    "Code": ("CHAR(6)", lambda draw: f"'{draw.choice(['a', ' b', 'abcdef', ' '])}'"),
    "Chars": ("CHAR(12 CHAR)", _text),
    "National": ("NCHAR(4)", lambda draw: f"'{draw.choice(['中', 'ab'])}'"),
    "Name": ("VARCHAR2(40)", _text),
    "Wide": ("NVARCHAR2(20)", _text),
    "Bytes": ("RAW(8)", _bytes),
    "Story": ("CLOB", _text),
    "Image": ("BLOB", _bytes),
}


def every_type(table: str) -> Iterator[str]:
    """A fifth of the values are NULL, and in the first row all are."""
    draw = random.Random(1)
    columns = "".join(f', "{name}" {declared}' for name, (declared, _) in _TYPES.items())
    yield f'CREATE TABLE {table} ("Id" NUMBER(10) PRIMARY KEY{columns})'
    yield f'INSERT INTO {table} ("Id") VALUES (1)'
    for number in range(2, ROWS + 1):
        values = ("NULL" if draw.random() < 0.2 else value(draw) for _, value in _TYPES.values())
        yield f"INSERT INTO {table} VALUES ({number}, {', '.join(values)})"


def pairs(table: str, *, keyed: bool) -> Iterator[str]:
    """With "Stamp" every key is unique. Without, ('a_b', 'c') and ('a', 'b_c') collide."""
    draw = random.Random(2)
    key = ', PRIMARY KEY ("First", "Second")' if keyed else ""
    columns = '"First" VARCHAR2(9) NOT NULL, "Second" VARCHAR2(9) NOT NULL, "Stamp" DATE'
    yield f'CREATE TABLE {table} ({columns}, "Id" NUMBER(10){key})'
    parts = [("a_b", "c"), ("a", "b_c"), *((f"p_{n % 7}", f"{n}_q") for n in range(ROWS - 2))]
    for number, (first, second) in enumerate(parts):
        time = f"TIMESTAMP '{_time(draw, 0)}'"
        yield f"INSERT INTO {table} VALUES ('{first}', '{second}', {time}, {number})"
