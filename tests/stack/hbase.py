"""ZooKeeper, HDFS and HBase, and HBase's own client.

The region server and the DataNode carry the load, so they keep the JVM's optimising compiler.
"""

from pathlib import Path

from stack import jvm, kerberos, packages, settings
from stack.failure import run
from stack.state import Stack

_NAMENODE = "org.apache.hadoop.hdfs.server.namenode.NameNode"
# Readiness is read from the logs.
_VERBOSE = "-Dlevel=INFO"


def url(stack: Stack) -> str:
    return f"hbase://127.0.0.1:{stack.port('zookeeper')}/hbase"


def hdfs_url(stack: Stack) -> str:
    return f"hdfs://127.0.0.1:{stack.port('namenode')}"


def up_zookeeper(stack: Stack) -> None:
    main = "org.apache.zookeeper.server.ZooKeeperServerMain"
    flags = [*jvm.QUICK_START, "-Xmx256m", _VERBOSE]
    if stack.variant() == "secure":
        flags.append(f"-Djava.security.auth.login.config={stack.conf}/jaas.conf")
    stack.start("zookeeper", jvm.command(stack, *flags, main, str(stack.conf / "zoo.cfg")))
    ready = "binding to port" if stack.variant() == "old" else "PrepRequestProcessor.* started"
    stack.wait(lambda: stack.logged("zookeeper", ready), "zookeeper")


def up_hdfs(stack: Stack) -> None:
    namenode = jvm.command(stack, *jvm.QUICK_START, "-Xmx512m", _VERBOSE, _NAMENODE)
    if not (stack.folder / "hadoop/dfs/name/current/VERSION").exists():
        run([*namenode, "-format", "-nonInteractive"], cwd=stack.folder)
    stack.start("namenode", namenode)
    datanode = "org.apache.hadoop.hdfs.server.datanode.DataNode"
    stack.start("datanode", jvm.command(stack, "-Xmx512m", datanode))
    stack.wait(lambda: stack.logged("namenode", "processReport.*blocks"), "namenode", "datanode")
    cache = stack.conf / "hdfs.cache"
    if stack.variant() == "secure" and not cache.exists():
        run(["kinit", "-c", cache, "-kt", stack.conf / "hdfs.keytab", kerberos.principal("hdfs")])
        shell = jvm.command(stack, *jvm.QUICK_START, "org.apache.hadoop.fs.FsShell")
        run(["env", f"KRB5CCNAME=FILE:{cache}", *shell, "-chmod", "1777", "/"])


def up_hbase(stack: Stack) -> None:
    """Starts whichever of the master and the region server is not running."""
    main = "org.apache.hadoop.hbase.master.HMaster"
    stack.start("master", jvm.command(stack, *jvm.QUICK_START, "-Xmx1g", _VERBOSE, main, "start"))
    main = "org.apache.hadoop.hbase.regionserver.HRegionServer"
    stack.start("regionserver", jvm.command(stack, "-Xmx6g", _VERBOSE, main, "start"))

    def ready() -> bool:
        registered = stack.logged("regionserver", "Serving as ")
        return registered and stack.logged("master", "Master has completed initialization")

    stack.wait(ready, "master", "regionserver")


def gateway_jars() -> Path:
    return packages.jars(jvm.HERE / "thrift.pom.xml") / "*"


def gateway(stack: Stack, scheme: str, port: str, flags: list[str]) -> list[str]:
    """`scheme` is thrift or thrift2. It takes no -DNAME=VALUE, so those go into a file for it."""
    given = dict(flag[2:].split("=", 1) for flag in flags if flag.startswith("-D"))
    given |= {"hbase.thrift.info.port": "-1", "hbase.regionserver.thrift.ipaddress": "127.0.0.1"}
    folder = stack.conf / f"gateway-{port}"
    folder.mkdir(exist_ok=True)
    shared = (stack.conf / "hbase-site.xml").read_text().removesuffix("</configuration>\n")
    own = settings.site(given).removeprefix("<configuration>\n")
    (folder / "hbase-site.xml").write_text(shared + own)
    main = [f"org.apache.hadoop.hbase.{scheme}.ThriftServer", "-b", "127.0.0.1", "-p", port]
    main += [*(flag for flag in flags if not flag.startswith("-D")), "start"]
    java = jvm.command(stack, "-XX:+UseParallelGC", "-Xmx1g", *main, classpath=[gateway_jars()])
    at = java.index("-cp") + 1
    return [*java[:at], f"{folder}:{java[at]}", *java[at + 1 :]]


def reader(stack: Stack, script: str) -> list[str]:
    """Runs an application's own file: Java, or Python with happybase."""
    if script.endswith(".py"):
        return [str(packages.venv(jvm.HERE / "happybase.requirements.txt") / "bin/python"), script]
    return jvm.command(stack, *jvm.QUICK_START, "-Dlevel=ERROR", script)


def client_classes() -> Path:
    return jvm.classes("client", jvm.HERE / "client")


def client(stack: Stack) -> list[str]:
    flags = [*jvm.QUICK_START, "-Xmx1g", "-Dlevel=ERROR"]
    return jvm.command(stack, *flags, "Client", classpath=[client_classes()])
