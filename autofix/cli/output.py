"""Prints a report in the chosen format: results on stdout, notices on stderr."""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from autofix.errors import AutofixError
from autofix.report.plain import printable
from autofix.report.summary import caveats
from autofix.results import Report

if TYPE_CHECKING:
    from autofix.report.rule_doc import RuleDoc


def check_patch_destination(patch: str | None, output_format: str) -> None:
    """Refuse before the work is done, and never let `--patch train.py` overwrite a script."""
    if patch == "-" and output_format != "text":
        raise AutofixError(f"--patch - and --format {output_format} would both write to stdout. Give --patch a file.")
    if patch in (None, "-"):
        return
    path = Path(str(patch))
    if path.is_dir() or not path.absolute().parent.is_dir():
        raise AutofixError(f"--patch needs the name of a file in an existing folder, or -, and was given {patch}.")
    if path.is_file() and path.stat().st_size and path.suffix not in (".patch", ".diff"):
        with path.open("rb") as existing:
            if not existing.read(5).startswith((b"diff ", b"--- ")):
                raise AutofixError(f"--patch would overwrite {patch}, which is not a patch.")


def emit(report: Report, output_format: str, patch: str | None, applying: bool, verbose: bool = False) -> None:
    has_summary = output_format in ("text", "json")
    for notice in (*report.notices, *(() if has_summary else caveats(report))):
        click.echo(printable(notice), err=True)
    if patch is not None:
        _write_patch(report, patch)
    with contextlib.redirect_stdout(sys.stderr) if patch == "-" else contextlib.nullcontext():
        _print(report, output_format, applying, verbose)


def _write_patch(report: Report, destination: str) -> None:
    from autofix.report import patch

    data = patch.render(report.changes, report.root)
    if destination == "-":
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
    else:
        Path(destination).write_bytes(data)
    base = patch.base_folder(report.changes, report.root)
    if data and not os.path.samefile(base, os.curdir):
        click.echo(printable(f"Apply the patch in {base}."), err=True)


def _print(report: Report, output_format: str, applying: bool, verbose: bool) -> None:
    if output_format == "json":
        from autofix.report import json_report

        click.echo(json_report.render(report).rstrip("\n"))
    elif output_format == "sarif":
        from autofix.report import sarif

        click.echo(sarif.render(report, _rule_docs()).rstrip("\n"))
    elif output_format == "github":
        from autofix.report import annotations

        click.echo(annotations.render(report), nl=False)
    else:
        from autofix.report import text

        text.print_report(report, applying=applying, verbose=verbose)


def _rule_docs() -> dict[str, RuleDoc]:
    from autofix.engine.registry import all_rules
    from autofix.report.rule_doc import RuleDoc

    return {
        name: RuleDoc(name, rule.summary, rule.documentation, rule.group, rule.default)
        for name, rule in all_rules().items()
    }
