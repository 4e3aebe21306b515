"""The `erstwhile` command. Each command parses, calls one library function and prints.

Library modules are imported inside the commands, so that `--help` answers at once.
"""

import io
import sys

from erstwhile.cli import (
    chat_data,
    core,
    corpus,
    era,
    evals,
    explore,
    export,
    fetch,
    finetune,
    models,
    recipes,
    research,
    synth,
    tokenizer,
    training,
)
from erstwhile.cli.options import group
from erstwhile.errors import UserError

app = group("Build language models that know nothing written after a year you choose.")
app.add_typer(recipes.app)
corpus.app.add_typer(explore.app)
app.add_typer(corpus.app, name="corpus")
app.add_typer(era.app)
app.add_typer(fetch.app, name="fetch")
app.add_typer(tokenizer.app, name="tokenizer")
app.add_typer(training.app)
app.add_typer(chat_data.extract_app, name="extract")
app.add_typer(chat_data.app, name="chat-data")
app.add_typer(synth.app, name="synth")
app.add_typer(finetune.app)
app.add_typer(models.app)
app.add_typer(evals.app)
app.add_typer(core.app, name="core")
app.add_typer(export.app)
app.add_typer(research.app, name="research")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Old books have letters that a legacy code page lacks.
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="erstwhile")
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error}. Mend that and run the command again; finished work is kept.")
