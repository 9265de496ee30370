"""`autofix run SCRIPT [-- ARGS]`"""

from __future__ import annotations

from typing import Any

import click

from autofix.cli.options import shared_options, to_options
from autofix.cli.output import check_patch_destination, emit


@click.command(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Exit status: 0 the script trains and nothing is left to do, 1 it stops or findings remain, 2 an error.",
)
@click.argument("script")
@click.argument("arguments", nargs=-1, metavar="[-- ARGS]")
@shared_options
@click.option("--verify/--no-verify", default=None, help="Also run each fix by itself.  [default: verify]")
@click.pass_context
def run(ctx: click.Context, /, script: str, arguments: tuple[str, ...], **flags: Any) -> None:
    """Rehearse a script or notebook in miniature on the CPU, up to its first optimizer step, fixing what stops it."""
    check_patch_destination(flags["patch"], flags["output_format"])

    from autofix.rehearsal.loop import rehearse
    from autofix.report.progress import progress_bar
    from autofix.report.rehearsal import headline

    applying = not flags["dry_run"] and flags["patch"] is None
    with progress_bar() as progress:
        report = rehearse(script, arguments, to_options(flags), write=applying, progress=progress)
    if report.rehearsal and flags["output_format"] in ("sarif", "github"):
        stop = report.rehearsal.stop
        report.notices.append(headline(report.rehearsal) + (f" {stop.error}" if stop else ""))
    emit(report, flags["output_format"], flags["patch"], applying, flags["verbose"])
    ctx.exit(report.exit_status)
