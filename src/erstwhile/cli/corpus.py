"""`erstwhile corpus ...`"""

from erstwhile.cli.options import group

app = group("Build, inspect and export a dated corpus.")
