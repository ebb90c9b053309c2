"""Real servers on free loopback ports, with their data and logs in $ORCAFERRY_STACK.

  stack up [NAME...]  installs what is missing and starts zookeeper, hdfs, hbase, oracle and kafka,
                      or the named ones. A killed process, such as regionserver, is revived by name
  stack kill NAME     kill -9 of one process; returns when it has gone
  stack status        lists the processes; exits 1 if there are none
  stack down          ends them all and deletes the folder
  stack env           prints the exports that the tests read: eval "$(stack env)"
  stack hbase         HBase's own client, a command on each line: see client/Client.java
  stack read FILE     runs a .java or a .py file that reads HBase
  stack parse-sql     checks a JSON array of Oracle statements on stdin with a PL/SQL parser
  stack gateway thrift|thrift2 PORT [FLAG...]    runs one of HBase's gateways
  stack oracle-tls PORT FOLDER                   runs the stand-in over TLS, with a new CA
  stack run NAME ARG  runs a program of programs.py, such as helm or promtool
  stack install       fetches all of the above, and a C compiler for the build, and starts nothing

For another kind of cluster, see variants.py, and append /variant-NAME to $ORCAFERRY_STACK.

To test on a real database in place of the stand-in, set ORCAFERRY_TEST_ORACLE and
ORCAFERRY_TEST_ORACLE_PASSWORD.
"""

import shlex
import sys
from pathlib import Path
from typing import NoReturn

from stack import certificates, hbase, kafka, oracle, packages, services, system
from stack.failure import ToolError, become, exit_with
from stack.programs import PROGRAMS
from stack.state import Stack

_PARSER = Path(__file__).parent / "parser"


def _dispatch(arguments: list[str]) -> int:
    stack = Stack.from_environment()
    match arguments:
        case ["up", *names]:
            services.up(stack, names or services.SERVICES)
        case ["kill", name]:
            stack.kill(name)
        case ["status"]:
            running = stack.running()
            for name in running:
                print(f"{name} pid {stack.pid(name)} port {stack.port(name)}")
            return 0 if running else 1
        case ["down"]:
            stack.destroy()
        case ["env"]:
            for name, value in services.environment(stack).items():
                print(f"export {name}={shlex.quote(value)}")
        case ["hbase"]:
            # Without this stack's settings the client would try HBase's default address.
            if not stack.pid("zookeeper"):
                raise ToolError(f"HBase is not running in {stack.folder}: run `stack up`")
            become(hbase.client(stack))
        case ["read", script] if stack.pid("zookeeper"):
            become(hbase.reader(stack, script))
        case ["gateway", scheme, port, *flags]:
            become(hbase.gateway(stack, scheme, port, flags))
        case ["oracle-tls", port, folder]:
            store = str(certificates.issue(Path(folder), "oracle"))
            become(oracle.command(stack, "oracle", port, "--tls-cert", store, "--tls-key", store))
        case ["parse-sql"]:
            become(["node", packages.node_project(_PARSER) / "parse.mjs"])
        case ["run", name, *rest] if name in PROGRAMS:
            become([*PROGRAMS[name](), *rest])
        case ["install", "sasl"]:
            system.cyrus_sasl()
        case ["install"]:
            system.program("cc", "build-essential")
            packages.node_project(_PARSER)
            hbase.client_classes()
            hbase.gateway_jars()
            oracle.install(stack)
            kafka.install()
            for install in PROGRAMS.values():
                install()
        case ["-h" | "--help"]:
            print(__doc__, end="")
        case _:
            print(__doc__, end="", file=sys.stderr)
            return 2
    return 0


def main() -> NoReturn:
    exit_with("stack", lambda: _dispatch(sys.argv[1:]))
