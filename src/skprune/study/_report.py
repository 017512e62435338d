"""A study's HTML report."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from skprune.reporting import html as _html
from skprune.reporting.html import Html, element
from skprune.study._charts import rank_chart, sweep_chart
from skprune.study._published import LABELS, published_table
from skprune.study._results import Study
from skprune.study._statistics import LEVEL, compare_means

_STYLE = Html(
    "<style>body { max-width: 78rem; } p, figcaption { max-width: 54rem; } "
    "th, td { padding: .25rem .4rem; font-size: .8rem; vertical-align: top; } "
    "th, td { white-space: nowrap; }"
    " td p { white-space: normal; text-align: left; margin: 0; } "
    "td small { display: block; color: #8a5a1c; font-size: inherit; }</style>"
)
_MARKS = {1: "● ", 0: "", -1: "○ "}


@dataclass(frozen=True)
class _Measure:
    column: str
    title: str
    published: str
    decimals: int
    published_decimals: int


_MEASURES = (
    _Measure("test_error", "Test error", "error", 4, 3),
    _Measure("size", "Size", "size", 1, 1),
)


def write_report(study: Study, path: Path) -> None:
    parts = [_STYLE, *_introduction(study), *_failures(study)]
    measures = [measure for measure in _MEASURES if not study.compare(measure.column).empty]
    for measure in measures:
        parts += _main_table(study, measure)
    if measures:
        parts += [*_ranks(study, measures), *_sweep(study, measures)]
        parts += _beside_the_paper(study, measures)
    _html.save(_html.page("Ensemble pruning study", *parts, *_settings(study)), path)


def _label(method: str) -> str:
    return LABELS.get(method, method)


def _introduction(study: Study) -> Iterator[Html]:
    settings = study.settings
    yield element(
        "p",
        f"Each data set was split at random into thirds, {settings['repeats']} times. A pool of "
        f"{settings['members']} members ({settings['pool']} of {settings['learner']}) was grown on "
        "the first third. Every method chose from that pool on the second, and was tested on the "
        "third.",
    )


def _failures(study: Study) -> Iterator[Html]:
    if study.failures.empty:
        return
    yield element("h2", "Failures")
    yield element(
        "p",
        "These are missing from the tables. The comparisons use only the repeats that every "
        "method finished. Running the study again retries them.",
        kind="warning",
    )
    rows = [
        [
            name,
            own["repeat"].nunique() or "all",
            element("p", ", ".join(own["method"].dropna().unique()) or "all"),
            element("p", error),
        ]
        for (name, error), own in study.failures.groupby(["dataset", "error"])
    ]
    yield _html.table(["Data set", "Repeats", "Methods", "Error"], rows)


def _published(study: Study, measure: _Measure, statistic: str = "mean") -> pd.DataFrame:
    """The paper's figures for this study's methods, and its two-class sets of the same name."""
    column = f"{measure.published}_{statistic}"
    paper = published_table().dropna(subset=column)
    paper = paper.pivot(index="dataset", columns="method", values=column)
    ours, datasets = study.table(measure.column).dropna(), study.settings["datasets"]
    names = [name for name in ours.index if name in paper.index and datasets[name]["classes"] == 2]
    return paper.loc[names, [method for method in ours.columns if method in paper.columns]]


def _main_table(study: Study, measure: _Measure) -> Iterator[Html]:
    summary, verdicts = study.compare(measure.column), study.t_tests(measure.column)
    methods, reference = list(summary.index), _label(summary["wins"].isna().idxmax())
    means, spreads = study.table(measure.column)[methods], study.table(measure.column, "std")
    paper, paper_spreads = _published(study, measure), _published(study, measure, "std")

    def cell(name: str, method: str) -> Any:
        mean = means.at[name, method]
        if pd.isna(mean):
            return "failed"
        text: Any = _plus_minus(mean, spreads.at[name, method], measure.decimals)
        if mean <= means.loc[name].min() + 1e-12:
            text = element("b", text)
        parts = [_MARKS[verdicts[method].get(name, 0)], text]
        if method in paper.columns and name in paper.index:
            figures = paper.at[name, method], paper_spreads.at[name, method]
            parts.append(element("small", _plus_minus(*figures, measure.published_decimals)))
        return element("span", *parts)

    footer = {
        "Mean": lambda own: f"{own['mean']:.{measure.decimals}f}",
        "Times best": lambda own: f"{own['best']:g}",
        f"{reference}'s wins": _wins,
        "● / ○": lambda own: (
            "" if pd.isna(own["better"]) else f"{own['better']:g} / {own['worse']:g}"
        ),
        "Summed rank": lambda own: f"{own['rank_sum']:g}",
    }
    rows = [[name, *(cell(name, method) for method in methods)] for name in means.index]
    for title, show in footer.items():
        rows.append([element("b", title), *(show(own) for _, own in summary.iterrows())])
    yield element("h2", measure.title)
    yield element(
        "p",
        f"Mean ± standard deviation over the repeats; the lowest is bold. ● means that {reference} "
        f"is better, and ○ that it is worse, by a paired t-test at {LEVEL}. A tie is half a direct "
        f"win, and * means that the sign test is significant at {LEVEL}. ",
        "" if paper.empty else "Each second line is the published figure.",
        kind="note",
    )
    yield _html.table(["Data set", *map(_label, methods)], rows)


def _plus_minus(mean: float, spread: float, decimals: int) -> str:
    return f"{mean:.{decimals}f}" + ("" if pd.isna(spread) else f" ±{spread:.{min(decimals, 3)}f}")


def _wins(own: pd.Series) -> str:
    return "" if pd.isna(own["wins"]) else f"{own['wins']:g}{'*' * bool(own['sign_p'] < LEVEL)}"


def _ranks(study: Study, measures: list[_Measure]) -> Iterator[Html]:
    panels = {}
    for measure in measures:
        ranks = study.compare(measure.column)[["rank_sum"]].set_axis(["This study"], axis=1)
        paper = _published(study, measure)
        if paper.shape == (len(study.settings["datasets"]), len(ranks)):
            ranks["Published"] = paper.rank(axis=1).sum()
        panels[measure.title] = ranks.rename(index=_label)
    yield element("h2", "Ranks")
    yield _html.figure(rank_chart(panels), "Ranks on each data set, summed. Lower is better.")


def _sweep(study: Study, measures: list[_Measure]) -> Iterator[Html]:
    yield element("h2", "Pool-size sweep")
    if len(study.settings["sizes"]) == 1:
        yield element("p", "Only one pool size was run. Add --sweep to compare several.")
        return
    panels, tables = {}, []
    for measure in measures:
        by_size = {n: study.compare(measure.column, members=n) for n in study.settings["sizes"]}
        by_size = {n: own.rename(index=_label) for n, own in by_size.items() if not own.empty}
        ranks = pd.DataFrame({n: own["rank_sum"] for n, own in by_size.items()}).T
        means = pd.DataFrame({n: own["mean"] for n, own in by_size.items()}).T
        panels[measure.title] = ranks
        rows = [
            [n, *(f"{means.at[n, m]:.{measure.decimals}f} ({ranks.at[n, m]:g})" for m in ranks)]
            for n in ranks.index
        ]
        tables.append(element("h3", f"{measure.title}: mean (summed rank)"))
        tables.append(_html.table(["Members", *ranks.columns], rows))
    yield _html.figure(
        sweep_chart(panels),
        "Summed ranks by the size of the pool. The paper reports that PEP's is the lowest, in both "
        "error and size, for pools of 60 to 140.",
    )
    yield from tables


def _beside_the_paper(study: Study, measures: list[_Measure]) -> Iterator[Html]:
    papers = {measure: _published(study, measure) for measure in measures}
    papers = {measure: paper for measure, paper in papers.items() if not paper.empty}
    if not papers:
        return
    yield element("h2", "Beside the paper")
    yield element(
        "p",
        "The published figures are from C. Qian, Y. Yu and Z.-H. Zhou, “Pareto Ensemble Pruning”, "
        "AAAI 2015, Table 1: 30 repeats with 100 bagged C4.5 trees. Two-class sets are matched to "
        "it by name alone. These tables use only the sets and methods that both have, and count "
        "after rounding the means as the paper does. Each second line is the paper's.",
    )
    for measure, paper in papers.items():
        means = study.table(measure.column).loc[paper.index, paper.columns]
        reference = "pep" if "pep" in paper.columns else paper.columns[0]
        ours = compare_means(means.round(measure.published_decimals), reference)
        sides = [ours.assign(mean=means.mean()), compare_means(paper, reference)]
        lines = {
            "Mean": [side["mean"].map(f"{{:.{measure.decimals}f}}".format) for side in sides],
            "Times best": [side["best"] for side in sides],
            f"{_label(reference)}'s direct wins": [side.apply(_wins, axis=1) for side in sides],
            "Summed rank": [side["rank_sum"].map("{:g}".format) for side in sides],
        }
        rows = [
            [title, *(element("span", here[m], element("small", there[m])) for m in paper.columns)]
            for title, (here, there) in lines.items()
        ]
        yield _html.table([measure.title, *map(_label, paper.columns)], rows)


def _settings(study: Study) -> Iterator[Html]:
    settings = study.settings
    yield element("h2", "Methods")
    seconds = study.results.groupby("method")["seconds"].median()
    yield _html.table(
        ["Label", "Name", "Median seconds", "Settings"],
        [
            [_label(name), name, f"{seconds.get(name, 0):.3f}", element("p", own or "whole pool")]
            for name, own in settings["methods"].items()
        ],
    )
    yield element("h2", "Data sets")
    facts = ["rows", "features", "classes", "unlabelled_rows"]
    yield _html.table(
        ["Data set", "Rows", "Features", "Classes", "Unlabelled rows left out"],
        [[name, *(f"{own[f]:,}" for f in facts)] for name, own in settings["datasets"].items()],
    )
    versions = ", ".join(f"{name} {version}" for name, version in settings["versions"].items())
    yield element("p", f"Seed {settings['random_state']}; {versions}.", kind="note")
