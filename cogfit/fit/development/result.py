"""What `fit_development` returns."""

from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cogfit.arrays import Array
from cogfit.errors import InputError
from cogfit.fit.development.comparison import MODELS
from cogfit.fit.development.estimates import Evidence, parameter_table
from cogfit.fit.development.free_modes import FreeModes
from cogfit.fit.development.series import Data, Series, rebuilt
from cogfit.fit.development.structure import Structure, structure


class DevelopmentFit:
    """The fitted course of learning. A parameter that the data do not hold is NaN, and `notes` says why."""

    def __init__(self, evidence: Evidence, geometry: Evidence) -> None:
        """`geometry` gives the rank, the strengths and the modes, if these come from another fit."""
        self.evidence, self._geometry = evidence, geometry
        self.table, self.refits = parameter_table(evidence), len(geometry.refits)
        if geometry is not evidence:
            still, structural = parameter_table(geometry), r"rank|s_\d+"
            kept = self.table[~self.table.index.str.fullmatch(structural)]
            self.table = pd.concat([kept, still[still.index.str.fullmatch(structural)]])

    @property
    def params(self) -> pd.Series:
        return self.table["estimate"].copy()

    @property
    def identified(self) -> pd.Series:
        return self.table["identified"].copy()

    @property
    def notes(self) -> pd.Series:
        return self.table["note"].copy()

    def conf_int(self, method: Literal["profile", "bootstrap"] | None = None) -> pd.DataFrame:
        """95% intervals: by default the profile's where there is one, and otherwise the bootstrap's."""
        if method not in (None, "profile", "bootstrap"):
            raise InputError(f'method is {method!r}. Choose "profile" or "bootstrap".')
        ends = self.table[[f"{method or 'ci'}_low", f"{method or 'ci'}_high"]].set_axis(
            ["ci_low", "ci_high"], axis=1
        )
        return ends.where(self.identified, axis=0) if method == "bootstrap" else ends

    @property
    def scores(self) -> pd.DataFrame:
        """Held-out correlations, noise ceilings, AIC and BIC."""
        return self.evidence.contest.scores.copy()

    @property
    def comparisons(self) -> pd.DataFrame:
        """The deep model's held-out correlation minus each rival's."""
        return self.evidence.contest.comparisons.copy()

    @property
    def deep_wins(self) -> bool:
        """Whether the deep model beats both rivals, which takes more than one time."""
        return len(self.evidence.design.times) > 1 and not self.evidence.contest.unbeaten

    @property
    def sharing_p(self) -> float:
        """In a joint fit, the p-value of the test that the data sets share their parameters."""
        return self.evidence.sharing.p if self.evidence.sharing else np.nan

    @cached_property
    def structure(self) -> Structure | None:
        surface = self._geometry.surface
        return structure(self._geometry, surface) if isinstance(surface, FreeModes) else None

    @property
    def modes(self) -> pd.DataFrame:
        """V, items × modes, strongest first: the feature table's, or else the centred estimates."""
        if self.structure:
            return self.structure.loadings.pivot_table("loading", "item", "mode", sort=False)
        world = max((each.world for each in self.evidence.design.readings), key=lambda one: one.modes.s[0])
        return pd.DataFrame(world.modes.v.copy(), list(world.table.items), 1 + np.arange(world.modes.rank))

    def summary(self) -> str:
        design, sampling = self.evidence.design, self.evidence.sampling
        shown = self.table[["estimate", "ci_low", "ci_high", "note"]]
        lines = [
            f"Deep linear development of {', '.join(design.names)}"
            + f" ({design.group})" * bool(design.group),
            f"{len(design.times)} times; 95% intervals over {sampling.count} {sampling.unit}; "
            f"modes {'from features' if design.readings else 'estimated, with s_1 = 1'}",
            shown.to_string(float_format="{:.4g}".format, na_rep="-", index_names=False),
            self.comparisons.to_string(float_format="{:.3g}".format, index=False),
            "deep beats both rivals." if self.deep_wins else "deep does not beat both rivals.",
        ]
        if self.evidence.sharing:
            lines.append(f"Test that the data sets share their parameters: p = {self.sharing_p:.3g}")
        return "\n\n".join(lines)

    def __repr__(self) -> str:
        return self.summary()

    def predict(self, times: ArrayLike | None = None) -> pd.DataFrame:
        """The deep model's prediction for each cell at each time, before anyone's scale and offset.

        It comes from the best fit even where parameters are withheld. Between and beyond the observed times,
        other fits that are as good may then differ from it.
        """
        asked = None if times is None else np.atleast_1d(np.asarray(times, dtype=float))
        if asked is not None and (asked.ndim != 1 or np.isnan(asked).any()):
            raise InputError("times must be a number or a list of numbers; inf is the end of learning.")
        frames = []
        for index, series in enumerate(self.evidence.design.series):
            at = np.unique(series.times) if asked is None else asked
            frames += [
                series.cells.assign(data=series.name, block=series.block, time=time, predicted=row)
                for time, row in zip(at, self._deep(index, at), strict=True)
            ]
        return pd.concat(frames, ignore_index=True)

    def simulate(self, seed: int | np.random.Generator = 0, model: str = "deep") -> list[Data]:
        """New data of the same design from a fitted model, with each response's own scale, offset and noise.

        There is an entry for each block of RDMs and for each other data set, ready to be fitted again.
        """
        if model not in MODELS:
            raise InputError(f"model is {model!r}. Choose from {', '.join(MODELS)}.")
        rng, design, values = np.random.default_rng(seed), self.evidence.design, []
        for index, series in enumerate(design.series):
            rivals = self.evidence.contest.geometries
            f = self._deep(index, series.times) if model == "deep" else rivals[model][index]
            expected, noise = _regressed(series, f)
            values.append(expected + noise * rng.normal(size=expected.shape))
        return rebuilt(design.series, values, design.group)

    def ratio(self, other: "DevelopmentFit", parameter: str = "tau") -> tuple[float, float, float]:
        """This group's parameter over an independent group's, and a 95% interval. NaN unless both hold it.

        The two intervals are combined in logarithms, side by side (Zou & Donner 2008).
        """
        logs = []
        for fit in (self, other):
            if parameter not in fit.table.index:
                raise InputError(f"{parameter!r} is not among the parameters {list(fit.table.index)}.")
            ends = fit.table.loc[parameter, ["estimate", "ci_low", "ci_high"]].to_numpy(dtype=float)
            if not ends[0] > 0:
                return np.nan, np.nan, np.nan
            logs.append(np.log(np.maximum(ends, 1e-300)))
        (mine, my_low, my_high), (theirs, their_low, their_high) = logs
        below, above = (
            np.hypot(mine - my_low, their_high - theirs),
            np.hypot(my_high - mine, theirs - their_low),
        )
        estimate, low, high = np.exp(mine - theirs + np.array([0, -below, above]))
        return float(estimate), float(low), float(high)

    def _deep(self, index: int, times: Array) -> Array:
        surface = self.evidence.surface
        at = times if self.evidence.has_clock else np.full(len(times), np.inf)
        return surface.responses[index].in_cells(surface.predictions(self.evidence.x[None], index, at)[0])


def _regressed(series: Series, predictions: Array) -> tuple[Array, Array]:
    """c + g f for each response, and the SD (responses, 1) of what is left."""
    y = series.values
    f = np.where(np.isfinite(y), predictions, np.nan)
    f, offset = f - np.nanmean(f, axis=1, keepdims=True), np.nanmean(y, axis=1, keepdims=True)
    gain = np.nansum(f * (y - offset), axis=1, keepdims=True) / (
        np.nansum(f**2, axis=1, keepdims=True) + 1e-300
    )
    expected = offset + np.maximum(gain, 0) * f
    return expected, np.nanstd(y - expected, axis=1, ddof=2, keepdims=True)
