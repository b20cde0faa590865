"""`simple-rl diff`: why does my PPO not match that one?"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from simple_rl_envs.commands.common import Commands
from simple_rl_envs.commands.output_file import has_signature, output_file
from simple_rl_envs.envs.errors import InvalidValueError

if TYPE_CHECKING:
    from simple_rl_envs.checks.trainer.intent.rules import Rule


def add_parser(commands: Commands) -> None:
    summary = "show two update rules side by side, differences first"
    parser = commands.add_parser(
        "diff",
        help=summary,
        description=summary,
        epilog="Exit codes: 0 no difference was seen, 1 they differ, 2 could not run",
    )
    parser.set_defaults(run=run)
    kinds = "what `simple-rl check` saved by --json, --record or --update-baseline"
    parser.add_argument("first", metavar="A", type=Path, help=kinds)
    parser.add_argument("second", metavar="B", type=Path, help="another, of any of those kinds")
    parser.add_argument("--html", metavar="PATH", type=Path, help="also write a page")


def run(arguments: argparse.Namespace) -> int:
    from simple_rl_envs.checks.trainer.intent.difference import side_by_side
    from simple_rl_envs.checks.trainer.reports import difference

    signature = f"<title>{difference.TITLE}".encode()
    page = output_file("--html", arguments.html, kind="a page of two rules", signature=signature)
    paths = arguments.first, arguments.second
    names, rows = [str(path) for path in paths], side_by_side(*map(_rule_in, paths))
    print(difference.difference_text(names, rows))
    if page is not None:
        html = difference.difference_page(names, rows)
        page.write_text(html, encoding="utf-8", errors="backslashreplace")
    return int(any(row.agreement == "differs" for row in rows))


def _rule_in(path: Path) -> Rule:
    from simple_rl_envs.checks import Report
    from simple_rl_envs.checks.trainer.intent import baseline_file
    from simple_rl_envs.checks.trainer.intent.rules import rule_of
    from simple_rl_envs.checks.trainer.reports.recorded import judge_recording
    from simple_rl_envs.checks.trainer.trace.storage import DOCUMENT

    if not path.is_file():
        raise InvalidValueError(f"There is no file {path}.")
    if path.suffix == ".toml" or has_signature(path, baseline_file.FORMAT.encode()):
        return baseline_file.read_baseline(path)
    if has_signature(path, DOCUMENT.encode()):
        report = judge_recording(path, None)
    else:
        try:
            report = Report.from_json(path.read_bytes())
        except InvalidValueError as error:
            raise InvalidValueError(
                f"{path} is no report, recording or baseline. {error}"
            ) from error
    if report.trace is None or not report.trace.rule:
        raise InvalidValueError(f"{path} has no rule, since no trace of it read one.")
    return rule_of(report.trace)
