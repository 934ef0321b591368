"""The generated part of docs/performance.md, and its chart."""

from .chart import chart
from .commands import ROOT, Failed
from .report import report
from .samples import Samples
from .verdicts import verdicts

PAGE = ROOT / "docs/performance.md"
CHART = PAGE.with_suffix(".svg")
BEGIN, END = "<!-- begin generated -->", "<!-- end generated -->"


def written_parts() -> tuple[str, str]:
    """The text before and after the generated part."""
    blank = f"# Performance\n\n{BEGIN}\n{END}\n"
    before, _, rest = (PAGE.read_text("utf-8") if PAGE.exists() else blank).partition(BEGIN)
    _, end, after = rest.partition(END)
    if not end:
        raise Failed(f"{PAGE} needs the line {BEGIN} and, after it, {END}")
    return before, after


def rewrite(samples: Samples) -> None:
    before, after = written_parts()
    picture = f"![phaseloop's cost over each peer's, for each target below]({CHART.name})"
    PAGE.parent.mkdir(exist_ok=True)
    CHART.write_text(chart(verdicts(samples)), "utf-8")
    PAGE.write_text(f"{before}{BEGIN}\n\n{picture}\n\n{report(samples)}\n\n{END}{after}", "utf-8")
