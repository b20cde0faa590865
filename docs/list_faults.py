"""Rewrites the table in faults.md from the faults' records: python docs/list_faults.py"""

import re
from pathlib import Path

from simple_rl_envs.checks import FAULTS


def table() -> str:
    lines = ["| fault | the bug | look for | trace | probe |", "|---|---|---|---|---|"]
    for fault in FAULTS.values():
        probe = fault.probe.name if fault.probe else "any" if fault.learner else ""
        cells = [
            f"`{fault.id}`",
            fault.summary,
            f"{fault.cause} {fault.in_a_function}".strip(),
            "yes" if fault.find or not fault.learner else "",
            probe,
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    page = Path(__file__).with_name("faults.md")
    text = re.sub(r"(?m)(^\|.*\n)+", lambda _: table(), page.read_text(encoding="utf-8"), count=1)
    page.write_text(text, encoding="utf-8")
