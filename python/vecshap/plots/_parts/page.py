"""Sets plots in an HTML page that loads nothing and runs nothing."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import NamedTuple

from vecshap.plots._parts.canvas import Drawing
from vecshap.plots._parts.svg import as_svg

_PIXELS_PER_INCH = 92
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_CSS = """
body { margin: 0 auto; padding: 2rem 1.25rem; max-width: 78rem; background: #fff; color: #1b1f24;
       font: 1rem/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0 0 1rem; font-size: 1.9rem; line-height: 1.2; }
h2 { margin: 0; font-size: 1.3rem; }
p { margin: .4rem 0 1rem; max-width: 46rem; color: #49525c; }
dl, nav { display: flex; flex-wrap: wrap; gap: .4rem 2.2rem; margin: 0 0 1.25rem; }
dt { font-size: .8rem; color: #66707c; }
dd { margin: 0; font-weight: 600; }
a { color: #1a5fb4; text-decoration: none; }
a:hover { text-decoration: underline; }
section { padding-top: 1.5rem; border-top: 1px solid #dde1e6; }
figure { margin: 0; break-inside: avoid; }
figcaption { font-weight: 600; }
svg { display: block; max-width: 100%; height: auto; }
main, .figures { display: grid; gap: 1.5rem 2rem;
                 grid-template-columns: repeat(auto-fill, minmax(min(34rem, 100%), 1fr)); }
section:has(.figures) { grid-column: 1 / -1; }
@media print { nav { display: none; } h2, p { break-after: avoid; } }
"""


class Section(NamedTuple):
    heading: str
    guide: str
    figures: str
    """HTML. The other two are plain text."""


def figure(drawing: Drawing, description: str, caption: str = "") -> str:
    content = as_svg(drawing).partition("<svg ")[2].partition(">")[2]
    opening = (
        f'<svg viewBox="0 0 {drawing.width * 72:.2f} {drawing.height * 72:.2f}" '
        f'width="{drawing.width * _PIXELS_PER_INCH:.0f}" role="figure" '
        f'aria-label="{escape(description)}">'
    )
    heading = f"<figcaption>{escape(caption)}</figcaption>" if caption else ""
    return f"<figure>{heading}{opening}{content}</figure>\n"


def figures(each: Iterable[str]) -> str:
    return f'<div class="figures">\n{"".join(each)}</div>\n'


def page(
    title: str, facts: Mapping[str, str], sections: Sequence[Section], links: Mapping[int, str]
) -> str:
    """`links` names the sections, by position, that the top of the page points to."""
    listed = "".join(
        f"<div><dt>{escape(name)}</dt><dd>{escape(fact)}</dd></div>" for name, fact in facts.items()
    )
    contents = "".join(f'<a href="#part-{k}">{escape(name)}</a>' for k, name in links.items())
    body = "".join(
        f'<section id="part-{k}">\n<h2>{escape(each.heading)}</h2>\n'
        f"<p>{escape(each.guide)}</p>\n{each.figures}</section>\n"
        for k, each in enumerate(sections)
    )
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{escape(title)}</title>
<style>{_CSS}</style>
</head>
<body>
<h1>{escape(title)}</h1>
<dl>{listed}</dl>
<p>A SHAP value is one feature's share of the gap between a row's output and the base value, which
is the model's average output. It shows what the model does with a feature,
not what causes what.</p>
<nav>{contents}</nav>
<main>
{body}</main>
</body>
</html>
"""
