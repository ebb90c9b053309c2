"""tests/lint [LANGUAGE...]: lints rust, python, shell, java, javascript, yaml and helm."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

from stack import cache, jvm, packages, system
from stack.failure import Command, ToolError, exit_with, run
from stack.programs import PROGRAMS

_HERE = Path(__file__).parent
_REPOSITORY = _HERE.parents[2]


def _files(*suffixes: str) -> list[Path]:
    """Includes files that are not committed yet. The suffix "" selects those with none."""
    names = run(["git", "ls-files", "-z", "-co", "--exclude-standard", "--exclude=/target"])
    files = map(Path, names.split("\0"))
    return sorted(file for file in files if file.suffix in suffixes and file.is_file())


def _scripts(*interpreters: str) -> list[Path]:
    def is_script(file: Path) -> bool:
        first = file.read_text(errors="replace").partition("\n")[0]
        return first.startswith("#!") and first.endswith(interpreters)

    return list(filter(is_script, _files("")))


def _rust() -> Iterator[Command]:
    system.program("cc", "build-essential")
    yield ["scripts/licences"]
    yield ["cargo", "fmt", "--all", "--check"]
    yield ["cargo", "clippy", "--workspace", "--all-targets", "--locked", "--", "-D", "warnings"]


def _python() -> Iterator[Command]:
    tools = packages.venv(_HERE / "python.requirements.txt") / "bin"
    modules, scripts = _files(".py"), _scripts("python3")
    yield [tools / "ruff", "check", "--quiet", "--no-cache", *modules, *scripts]
    yield [tools / "ruff", "format", "--check", "--no-cache", *modules, *scripts]
    mypy: Command = [tools / "mypy", "--no-error-summary", "--cache-dir", cache.root() / "mypy"]
    yield [*mypy, *modules]
    # One at a time, since every script is the module __main__.
    for script in scripts:
        yield [*mypy, script]


def _shell() -> Iterator[Command]:
    system.program("shellcheck", "shellcheck")
    yield ["shellcheck", *_files(".sh"), *_scripts("sh")]


def _java() -> Iterator[Command]:
    sources = _files(".java")
    # The others need Flink's jars, which only their benchmark fetches.
    compiled = [source for source in sources if source.parent.name != "stream"]
    with tempfile.TemporaryDirectory() as output:
        # HBase's jars name manifest paths and annotation classes that are not shipped with them.
        yield jvm.javac(compiled, Path(output), "-Xlint:all,-path,-classfile", "-Werror")
    checkstyle = packages.jars(_HERE / "checkstyle.pom.xml") / "*"
    main = ["com.puppycrawl.tools.checkstyle.Main", "-c", "checkstyle.xml"]
    yield ["java", *jvm.QUICK_START, "-cp", checkstyle, *main, *sources]


def _javascript() -> Iterator[Command]:
    project = packages.node_project(_HERE / "eslint")
    options: Command = ["--max-warnings=0", "--config", project / "eslint.config.mjs"]
    yield [project / "node_modules/.bin/eslint", *options, *_files(".js", ".mjs")]


def _yaml() -> Iterator[Command]:
    files = [file for file in _files(".yaml") if file.parent.name != "templates"]
    yield [packages.venv(_HERE / "python.requirements.txt") / "bin/yamllint", "--strict", *files]


def _helm() -> Iterator[Command]:
    for values in sorted(Path("helm/ci").iterdir()):
        yield [*PROGRAMS["helm"](), "lint", "--strict", "--quiet", "helm", "--values", values]


_LANGUAGES: dict[str, Callable[[], Iterator[Command]]] = {
    "python": _python,
    "shell": _shell,
    "java": _java,
    "javascript": _javascript,
    "yaml": _yaml,
    "helm": _helm,
    "rust": _rust,
}


def _lint(names: list[str]) -> int:
    if not set(names) <= set(_LANGUAGES):
        print(__doc__)
        return 0 if names in (["-h"], ["--help"]) else 2
    os.chdir(_REPOSITORY)
    failed = []
    for name in names or _LANGUAGES:
        print(f"linting {name}", flush=True)
        statuses = [subprocess.call(command) for command in _LANGUAGES[name]()]
        if any(statuses):
            failed.append(name)
    if failed:
        raise ToolError(f"there are findings in: {' '.join(failed)}")
    return 0


def main() -> NoReturn:
    exit_with("tests/lint", lambda: _lint(sys.argv[1:]))
