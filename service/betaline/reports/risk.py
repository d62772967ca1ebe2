"""Betas or loadings as a page: the current assets in order, those that are set apart, and some assets' charts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.risk.calendars import day_name
from betaline.engine.risk.estimation import Estimates
from betaline.engine.risk.regressions import Status
from betaline.errors import Notice
from betaline.reports.formats import counted, figure, level
from betaline.reports.page import PageTable, Section, render_page, warnings_section
from betaline.reports.risk_plots import RiskPlots, both_ends
from betaline.reports.words import in_words, words

_TABLE_ASSETS = 500
_CHARTED_ASSETS = 8
_RANKINGS = 6
_CODED_CONVENTIONS = ("risk_free_unit", "estimator", "covariance")


@np.errstate(all="ignore")
def risk_report(
    found: Estimates,
    conventions: Mapping[str, object],
    notices: Sequence[Notice],
    charted: Sequence[str],
    ranked_by: str,
) -> str:
    """`charted` are the assets that the reader chose, if any. `ranked_by` is a factor, or the market."""
    panel = found.panel
    page = _Sections(RiskPlots(found), panel.factor_names.index(ranked_by))
    sections = [
        *warnings_section(notices),
        *page.current(),
        *page.set_apart(),
        *page.by_asset([panel.names.index(name) for name in charted]),
        recipe_section(conventions),
    ]
    title = "Factor loadings" if found.options.of_factors else f"Betas against {panel.factor_names[0]}"
    sizes = f"{counted(len(panel.names), 'asset')}, {counted(len(found.regressions.windows), 'window')}"
    return render_page(title, f"{sizes}, {panel.date(0)} to {panel.date(-1)}", sections)


def recipe_section(conventions: Mapping[str, object]) -> Section:
    levels = {key: level(value) for key in ("confidence", "level") if isinstance(value := conventions.get(key), float)}
    return Section("Conventions", facts=in_words({**conventions, **levels}, _CODED_CONVENTIONS))


class _Sections:
    def __init__(self, plots: RiskPlots, factor: int) -> None:
        self._plots = plots
        self._factor = factor
        self._found = plots.found
        self._panel = plots.found.panel
        self._latest = plots.latest
        self._measure = plots.measure(factor)
        self._ranked = plots.ranked(factor)
        stale = np.flatnonzero(plots.latest.stale)
        self._stale = stale[np.argsort(-plots.latest.as_of[stale], kind="stable")]

    def current(self) -> Iterator[Section]:
        if not len(self._ranked):
            yield Section("Across assets", "No asset has a current figure.")
            return
        shown = both_ends(self._ranked, _TABLE_ASSETS)
        caption = (
            f"From the highest {self._measure} down. A figure is as of the asset's last return in its window, and ± is "
            f"half its {level(self._found.options.confidence)} interval."
        )
        if len(shown) < len(self._ranked):
            caption += f" Of {len(self._ranked):,} assets, only the {len(shown) // 2} at each end are shown."
        section = Section("Across assets", self._coverage(), tables=[PageTable(self._rows(shown), caption)])
        yield self._with_rankings(section) if len(self._ranked) > 1 else section

    def _coverage(self) -> str:
        count = len(self._panel.names)
        text = "Each asset's latest window."
        if len(self._ranked) < count:
            text = f"The {len(self._ranked):,} of {count:,} assets that have a current figure. The rest follow below."
        later = len(self._panel.days) - self._found.regressions.windows.stops[self._latest.windows[self._ranked[0]]]
        if later:
            text += f" The data goes on for {counted(later, 'return')}, to {self._panel.date(-1)}."
            text += " For a window that ends there, ask with `as_of=latest`."
        return text

    def _with_rankings(self, section: Section) -> Section:
        """The reader can switch between the factors' rankings without asking again."""
        names = self._panel.factor_names
        if len(names) == 1:
            return replace(section, charts=[self._plots.ranking(0)])
        factors = [self._factor, *(other for other in range(len(names)) if other != self._factor)][:_RANKINGS]
        text = f"{section.text} `report_factor` chooses the factor that orders the table and the charts."
        if len(factors) < len(names):
            text += f" Only {len(factors)} of the {len(names)} factors have a ranking here."
        choices = {f"Rank by {names[factor]}": self._plots.ranking(factor) for factor in factors}
        return replace(section, text=text, choices=choices)

    def set_apart(self) -> Iterator[Section]:
        if len(self._stale):
            shown = self._stale[:_TABLE_ASSETS]
            rows = [row | {"Why": self._why_stale(asset)} for asset, row in zip(shown, self._rows(shown), strict=True)]
            text = "These are not ranked, as their last figures are not current. The most recent come first."
            yield Section("Stale assets", text, tables=[PageTable(rows, total=len(self._stale))])
        unfitted = [
            {"Asset": self._panel.names[asset], "Last return": self._last_return(asset), "Why": self._why_unfit(asset)}
            for asset in np.flatnonzero(~self._latest.fitted).tolist()
        ]
        if unfitted:
            tables = [PageTable.first(_TABLE_ASSETS, unfitted)]
            yield Section("Assets without a figure", "None of their windows could be fitted.", tables=tables)

    def _last_return(self, asset: int) -> str:
        last = self._latest.last_returns[asset]
        return "none" if last < 0 else str(self._panel.date(last))

    def _why_unfit(self, asset: int) -> str:
        return words(Status(self._found.fits.status[asset, -1]).name)

    def _why_stale(self, asset: int) -> str:
        latest = self._latest
        if (day := self._found.sample.stale.get(self._panel.names[asset])) is not None:
            return f"no return since {day_name(day, dated=self._panel.dated)}"
        if latest.stopped[asset]:
            return f"no return since {self._last_return(asset)}"
        if latest.frozen[asset]:
            moved = latest.last_moves[asset]
            return "its price never moves" if moved < 0 else f"no move since {self._panel.date(moved)}"
        return f"{self._why_unfit(asset)} in the latest window"

    def _rows(self, assets: Ints) -> list[dict[str, object]]:
        found = self._found
        starts = found.regressions.windows.starts[self._latest.windows]
        figures = self._figures()
        counts = self._plots.at_latest(found.fits.counts)
        return [
            {
                "Asset": self._panel.names[asset],
                "As of": str(self._panel.date(self._latest.as_of[asset])),
                **{name: float(values[asset]) for name, values in figures.items()},
                "Window start": str(self._panel.date(starts[asset])),
                "Returns": int(counts[asset]),
            }
            for asset in assets.tolist()
        ]

    def _figures(self) -> dict[str, Floats]:
        """By heading, with a value for each asset. The factor that they are ranked by comes first."""
        found = self._found
        plots = self._plots
        of_factors = found.options.of_factors
        figures: dict[str, Floats] = {}
        for factor in sorted(range(len(plots.slopes)), key=lambda factor: factor != self._factor):
            name = self._panel.factor_names[factor] if of_factors else "Beta"
            # The space keeps a factor from replacing another column.
            figures |= {f"{name} ": plots.slopes[factor], f"± {name}": plots.margins[factor]}
        if found.shrinkage:
            name = f"Adjusted {self._measure}"
            figures[name] = plots.at_latest(found.shrinkage.slopes[self._factor])
        if not of_factors and len(found.regressions.windows) > 1:
            betas = np.where(self._latest.fitted[:, None], found.fits.estimates[0], 0)  # the rest are not shown
            figures["Median of windows"] = np.nanmedian(betas, axis=1)
        if found.options.intercept:
            figures["Alpha"] = plots.at_latest(found.fits.estimates[-1])
        return figures | {"R²": plots.at_latest(found.fits.r_squared)}

    def by_asset(self, chosen: Sequence[int]) -> Iterator[Section]:
        assets = list(chosen) or both_ends(self._ranked, _CHARTED_ASSETS).tolist()
        if chosen:
            which = "The assets of `report_assets` are charted, in that order"
        elif len(assets) < len(self._ranked):
            which = f"Only the {len(assets) // 2} highest and the {len(assets) // 2} lowest of the "
            which += f"{len(self._ranked):,} current assets are charted, from the highest {self._measure} down"
        else:
            which = f"Every current asset is charted, from the highest {self._measure} down"
        names = ", ".join(self._panel.names[asset] for asset in assets) or "there is none"
        advice = "" if chosen else " Name others in `report_assets`."
        yield Section("Charted assets", f"{which}: {names}.{advice}")
        yield from map(self._of_asset, assets)

    def _of_asset(self, asset: int) -> Section:
        name = self._panel.names[asset]
        if not self._latest.fitted[asset]:
            return Section(name, f"No window could be fitted: {self._why_unfit(asset)}.")
        slope = figure(float(self._plots.slopes[self._factor, asset]))
        text = f"Its {self._measure} is {slope} as of {self._panel.date(self._latest.as_of[asset])}."
        text += f" It is stale: {self._why_stale(asset)}." if self._latest.stale[asset] else ""
        return Section(name, text, charts=list(self._plots.of_asset(asset, self._factor)))
