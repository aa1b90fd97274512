"""How volumes agree over many cases: regression, and Bland and Altman's limits (Lancet 1986;327:307)."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import stats

from ..errors import InputError

_LIMIT_SDS = 1.96
_FEWEST = 3


@dataclass(frozen=True)
class VolumeAgreement:
    """Of the volume on the reference's, and of the volume less the reference's. NaN where the data give none."""

    slope: float
    intercept_ml: float
    r_squared: float
    p_value: float
    bias_ml: float
    lower_limit_ml: float
    upper_limit_ml: float


def volume_agreement(volumes_ml: Sequence[float], references_ml: Sequence[float]) -> VolumeAgreement:
    if len(volumes_ml) < _FEWEST:
        raise InputError(f"Regression and limits of agreement need {_FEWEST} cases or more.")
    line = [np.nan] * 4
    if np.ptp(references_ml) > 0:
        fit = stats.linregress(references_ml, volumes_ml)
        line = [fit.slope, fit.intercept, fit.rvalue**2, fit.pvalue]
    differences = np.subtract(volumes_ml, references_ml)
    limits = differences.mean() + _LIMIT_SDS * differences.std(ddof=1) * np.array([0, -1, 1])
    return VolumeAgreement(*map(float, (*line, *limits)))


def plot_volumes(volumes_ml: Sequence[float], references_ml: Sequence[float], path: Path) -> None:
    from matplotlib.figure import Figure  # Slicer does not bundle it

    found, (ours, theirs) = volume_agreement(volumes_ml, references_ml), np.array([volumes_ml, references_ml])
    figure = Figure((11, 4.8), layout="constrained")
    regression, differences = figure.subplots(1, 2)
    ends = np.array([0, 1.05 * max(ours.max(), theirs.max())])
    regression.plot(ends, ends, ":", color="grey", label="identity")
    if np.isfinite(found.slope):
        fit = f"y = {found.slope:.3f} x {found.intercept_ml:+.3g} mL, R\u00b2 = {found.r_squared:.3f}"
        regression.plot(ends, found.slope * ends + found.intercept_ml, color="C1", label=fit)
    regression.scatter(theirs, ours, zorder=3)
    regression.set(title=f"Regression, {len(ours)} cases", xlabel="Reference volume (mL)", ylabel="Volume (mL)")
    regression.legend()
    differences.scatter((ours + theirs) / 2, ours - theirs, zorder=3)
    differences.axhline(found.bias_ml, color="C1", label=f"bias {found.bias_ml:.3g} mL")
    limits = f"95% limits {found.lower_limit_ml:.3g} to {found.upper_limit_ml:.3g} mL"
    differences.axhline(found.lower_limit_ml, color="C1", linestyle="--", label=limits)
    differences.axhline(found.upper_limit_ml, color="C1", linestyle="--")
    differences.set(title="Bland-Altman", xlabel="Mean of the two volumes (mL)", ylabel="Volume less reference (mL)")
    differences.margins(y=0.3)
    differences.legend()
    figure.savefig(path, dpi=150)
