"""The tools that orcaferry is compared with, each tuned for two cores."""

import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from bench import target
from bench.workload import COLUMNS
from stack import cache, packages
from stack.failure import ToolError, run
from stack.state import Stack


def java_puts(stack: Stack, database: Path, _scratch: Path) -> list[str]:
    return target.java(stack, "puts", str(database), flags=("-XX:+UseParallelGC", "-Xmx1g"))


def _java_8() -> Path:
    if home := os.environ.get("JAVA8_HOME"):
        return Path(home, "bin/java")

    def install(folder: Path) -> None:
        if not shutil.which("micromamba"):
            raise ToolError("Sqoop needs a JDK 8: set JAVA8_HOME, or install micromamba")
        run(["micromamba", "create", "-qy", "-p", folder / "jdk", "-c", "conda-forge", "openjdk=8"])

    return cache.entry("jdk8", ["openjdk=8"], install) / "jdk/bin/java"


def sqoop_program(stack: Stack, scratch: Path, *drivers: Path) -> list[str]:
    """Sqoop 1.4.7, on HBase's 1.x client. Its --bindir must be the scratch folder."""
    home = packages.jars(Path(__file__).with_name("sqoop.pom.xml"))
    classpath = ":".join(map(str, [stack.conf, *sorted(home.glob("*.jar")), *drivers, scratch]))
    java = [str(_java_8()), "-Xmx4g", "-cp", classpath]
    return ["env", f"HADOOP_MAPRED_HOME={home}", *java, "org.apache.sqoop.Sqoop"]


def sqoop(stack: Stack, database: Path, scratch: Path) -> list[str]:
    """It cannot set cell timestamps, so it does less."""
    phone = "||".join(f"substr(MOBILE,{place},1)" for place in range(11, 0, -1))
    key = f"{phone}||'_'||strftime('%Y%m%d%H%M%S',TRADE_TIME)||'_'||ID"
    settings = {
        "mapreduce.local.map.tasks.maximum": 2,
        "mapreduce.local.reduce.tasks.maximum": 2,
        "mapreduce.task.io.sort.mb": 512,
        "mapreduce.client.completion.pollinterval": 100,
        "hbase.client.write.buffer": 8 << 20,
    }
    options = {
        "--driver": "org.sqlite.JDBC",
        "--connect": f"jdbc:sqlite:{database}",
        "--query": f"SELECT {key} AS K, {','.join(COLUMNS)} FROM TRADE WHERE $CONDITIONS",
        "--split-by": "ID",
        "--num-mappers": "2",
        "--boundary-query": "SELECT 1, MAX(ID) FROM TRADE",
        "--map-column-java": ",".join(f"{column}=String" for column in ["K", *COLUMNS]),
        "--outdir": str(scratch),
        "--bindir": str(scratch),
        "--target-dir": f"/tmp/sqoop{time.time_ns()}",
        "--hbase-table": target.TABLE,
        "--column-family": "biz",
        "--hbase-row-key": "K",
    }
    return [
        *sqoop_program(stack, scratch),
        "import",
        *(f"-D{name}={value}" for name, value in settings.items()),
        "--skip-dist-cache",
        *(word for option in options.items() for word in option),
    ]


# Each gives the command that copies the SQLite file, and may leave files in the scratch folder.
PEERS: dict[str, Callable[[Stack, Path, Path], list[str]]] = {
    "java-puts": java_puts,
    "sqoop": sqoop,
}
