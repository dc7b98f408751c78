"""What the generated parts of the documentation's pages have in common."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import vecshap

ROOT = Path(__file__).parents[2]


def fill(parts: dict[str, str], *pages: str) -> None:
    """Replaces what lies between `<!-- generated: NAME -->` and `<!-- end -->`."""
    pattern = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
    for page in (ROOT / name for name in pages):
        page.write_text(pattern.sub(lambda m: f"{m[1]}\n{parts[m[2]]}\n\n{m[3]}", page.read_text()))


def setting(program: str, versions: dict[str, str]) -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    listed = ", ".join(f"{name} {version}" for name, version in versions.items())
    return (
        f"- Command: `python bench/{program}`\n"
        f"- Hardware: {processor[1] if processor else platform.machine()}, {os.cpu_count()} CPUs, "
        f"{platform.system()}; instruction set {vecshap.build_info()['isa']}\n"
        f"- Versions: Python {platform.python_version()}, vecshap {vecshap.__version__}, {listed}"
    )


def figure(number: float) -> str:
    """Three significant digits, with no exponent."""
    return f"{float(f'{number:.3g}'):,.10g}"


def verdict(is_met: bool) -> str:
    return "yes" if is_met else "**no**"


def table(columns: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(c)} |" for c in (columns, ["---"] * len(columns), *lines))
