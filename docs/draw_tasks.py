"""Redraws the pictures in tasks.md. Needs the `render` extra."""

from pathlib import Path

from simple_rl_envs.catalogue import entries
from simple_rl_envs.cli import main

PAGE = Path(__file__).with_name("tasks.md")
ARGUMENTS = {"group": ["--set", "cue_steps=3", "--seed", "1"]}

for entry in entries():
    name = entry.name.rpartition("-")[0].lower()
    if f"images/{name}.gif" in PAGE.read_text(encoding="utf-8"):
        path = PAGE.parent / "images" / f"{name}.gif"
        main(["show", entry.id, "--gif", str(path), "--overwrite", *ARGUMENTS.get(name, [])])
