"""The code blocks of the README and the docs."""

import re
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS_JAX = re.compile(r"\bjax\b")
NEEDS_TORCH = re.compile(r"\b(torch|stable_baselines3|sb3_contrib|\w+_sb3|ppo_script)\b")


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


def commands(page):
    """The arguments of each `simple-rl` command in the page's shell blocks."""
    lines = "".join(blocks(page, "sh")).splitlines()
    found = (
        re.match(r"(?:simple-rl|python run\.py(?! test| lint)) ([^#]*)", line) for line in lines
    )
    return [match[1].strip() for match in found if match]


def over_pages(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


def run_blocks(page, sources, monkeypatch, folder):
    """Run the blocks as one module, in an empty folder."""
    monkeypatch.chdir(folder)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(folder))
    module = types.ModuleType(f"manual_{page.stem}")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for source in sources:
        if re.search(r"^import minari", source, re.MULTILINE):
            pytest.importorskip("minari")
        exec(compile(source, str(page), "exec", dont_inherit=True), vars(module))
