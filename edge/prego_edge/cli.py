"""The `prego-edge` command line, and the frame that `prego-export` shares."""

import atexit
import gc
import importlib
import io
import os
import pkgutil
import signal
import sys
from types import ModuleType
from typing import Annotated, NoReturn

import typer

from prego_edge import __version__, commands
from prego_edge.core.wording import printable
from prego_edge.errors import PregoError

EXTRAS = {"transformers": "paper", "amqtt": "demo"}


def main() -> None:
    # A station's pictures and matrices are too small to share, and idle pools spin. Both read this at import.
    for pool in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(pool, "1")
    run_program("prego-edge", "Watch a build, and publish its steps, mistakes and verdict.", commands)


def run_program(name: str, summary: str, package: ModuleType) -> None:
    """Run a program whose commands are the `command` functions of the modules in `package`."""
    app = typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )

    def show_version(asked: bool) -> None:
        if asked:
            print(name, __version__)
            raise typer.Exit

    option = typer.Option("--version", callback=show_version, is_eager=True, help="Print the version.")

    @app.callback()
    def _options(version: Annotated[bool, option] = False) -> None:
        pass

    for found in pkgutil.iter_modules(package.__path__):
        module = importlib.import_module(f"{package.__name__}.{found.name}")
        if hasattr(module, "command"):
            app.command(found.name.replace("_", "-"))(module.command)
    run_app(name, app)


def run_app(name: str, app: typer.Typer) -> None:
    """An error that a user can mend ends the program with one line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name need not be UTF-8
    # Unwind on SIGTERM as on Ctrl-C, so that half-written outputs are cleared away.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Python's last search for garbage takes a fifth of a short command's time, to free what the exit frees.
    atexit.register(gc.freeze)
    # FFmpeg's own complaints would bury the one line that names the cause, and can quote passwords.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    try:
        app(prog_name=name)
    except PregoError as error:
        _fail(name, str(error), error.exit_code)
    except OSError as error:
        _fail(name, f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ModuleNotFoundError as error:
        extra = EXTRAS.get(error.name or "", "llm" if name == "prego-edge" else name.removeprefix("prego-"))
        _fail(name, f"this needs the Python module '{error.name}'; install prego with its [{extra}] extra")


def _fail(program: str, message: str, exit_code: int = 1) -> NoReturn:
    print(f"{program}: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
    sys.exit(exit_code)
