"""The `edgewhale` program: finds the commands and turns failures into one line."""

import importlib
import os
import pkgutil
import sys
from typing import Annotated

import typer

from edgewhale.cli import commands
from edgewhale.errors import EdgewhaleError

EXTRA_OF_MODULE = {
    "torch": "train",
    "torchvision": "train",
    "onnx": "train",
    "pycocotools": "train",
    "matplotlib": "plot",
    "dask": "cluster",
    "distributed": "cluster",
    "starlette": "console",
    "uvicorn": "console",
}


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"edgewhale {version('edgewhale')}")
        raise typer.Exit


def build_app() -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )

    @app.callback()
    def about(
        version: Annotated[
            bool, typer.Option("--version", callback=_print_version, help="Print the release.")
        ] = False,
    ) -> None:
        """Detect right, fin, sei and blue whales' calls, live or in recordings."""

    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        app.command(found.name)(module.command)
    return app


def main() -> None:
    # Work is spread over channels and files; BLAS's own threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        build_app()()
    except EdgewhaleError as error:
        print(f"edgewhale: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except ModuleNotFoundError as error:
        extra = EXTRA_OF_MODULE.get(error.name or "")
        if extra is None:
            raise
        remedy = f"from a clone, run pip install -e '.[{extra}]'"
        print(f"edgewhale: {error.name} is not installed; {remedy}", file=sys.stderr)
        sys.exit(2)
