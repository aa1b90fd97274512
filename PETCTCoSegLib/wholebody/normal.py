"""Which hot spots are normal uptake, by their place, shape and symmetry. A spot that no rule claims is a lesion."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .hills import Hill
from .landmarks import Landmarks

_BONE_HU = 180
# Above the middle of the liver.
_HEAD_MM, _BLADDER_MM = 235.0, -315.0


class NormalUptake:
    """``usual`` is the uptake that counts as unremarkable for the tracer. ``density`` gives a spot's HU, if known."""

    def __init__(
        self,
        landmarks: Landmarks,
        tracer: str,
        usual: float,
        hills: Sequence[Hill],
        density: Callable[[Hill], float | None],
    ) -> None:
        self._landmarks, self._body = landmarks, landmarks.body
        self._is_fdg, self._usual, self._hills, self._density = tracer == "FDG", usual, hills, density
        self._liver_height_mm = landmarks.liver_height_mm
        self._bladder = self._find_bladder()
        if self._liver_height_mm is None and self._bladder is not None:
            self._liver_height_mm = float(self._bladder.center_lps[2]) - _BLADDER_MM
            self._landmarks = Landmarks(self._body, None, None, self._liver_height_mm)

    def reason(self, hill: Hill) -> str | None:
        rules = (
            ("outside the body", self._is_outside),
            ("brain", self._is_brain),
            ("bladder", self._is_bladder),
            ("heart", self._is_heart),
            ("spleen", self._is_spleen),
            ("kidney", self._is_kidney),
            ("liver", self._is_liver),
            ("ureter", self._is_ureter),
            ("eye muscles", self._is_eye),
            ("glands or tonsils", self._is_gland),
            ("stomach or bowel", self._is_bowel),
        )
        return next((name for name, applies in rules if applies(hill)), None)

    def _place(self, hill: Hill) -> np.ndarray:
        """Left of the midline, behind the middle, and above the liver, in mm. The last is NaN if it is unknown."""
        height_mm = np.nan if self._liver_height_mm is None else self._liver_height_mm
        return self._body.place(hill.core.center_lps) - (0, 0, height_mm)

    def _is_in_trunk(self, hill: Hill) -> bool:
        return bool(self._body.is_trunk[self._body.coarse.grid.nearest(hill.core.center_lps)[0]])

    def _is_bone(self, hill: Hill) -> bool:
        return (self._density(hill) or 0) > _BONE_HU

    def _is_outside(self, hill: Hill) -> bool:
        """Noise in the end slices, or a drop on the clothes: there is no tissue around it."""
        coarse = self._body.coarse
        around = coarse.array[coarse.grid.box_around(hill.peak_lps, 24)]
        return hill.core.volume_ml < 10 and float(np.mean(around > 0.4 * self._body.tissue)) < 0.3

    def _is_brain(self, hill: Hill) -> bool:
        brain = self._landmarks.brain
        if brain is None or hill.peak > 1.6 * brain.uptake:
            return False
        gap_mm = _gap_mm(hill, brain.points_lps)
        is_cerebellum = gap_mm < 45 and self._place(hill)[1] > 10 and hill.core.volume_ml > 25
        return gap_mm < 14 or (
            is_cerebellum and hill.peak < 1.3 * brain.uptake and self._mirrored_share(hill, 12) > 0.75
        )

    def _find_bladder(self) -> Hill | None:
        def merit(hill: Hill) -> float:
            left, back, up = self._place(hill)
            if np.isnan(up):  # with nothing else to go by, only a textbook bladder counts
                is_typical = hill.peak > 3 * self._usual and hill.core.volume_ml > 15 and hill.core.fill > 0.7
                if not (is_typical and self._is_in_trunk(hill)) or self._lies_between_lungs(hill):
                    return 0
                up = _BLADDER_MM
            distance = np.linalg.norm(np.divide((left, back + 10, up - _BLADDER_MM), (40, 75, 115)))
            fits = distance < 1 and hill.core.extents_mm[1] > 20 and not self._is_bone(hill)
            # A tumour of the prostate lies lower, and is seldom as large.
            return fits * (1 - distance**2) * min(hill.core.volume_ml, 80) * np.exp((up - _BLADDER_MM) / 150)

        best = max((hill for hill in self._hills if hill.core.volume_ml > 6), key=merit, default=None)
        return best if best is not None and merit(best) > 0 else None

    def _lies_between_lungs(self, hill: Hill) -> bool:
        coarse = self._body.coarse
        boxes = [coarse.grid.box_around(hill.center_lps + np.array((side, 20, 0)), 16) for side in (-80, 80)]
        return all(coarse.array[box].size and np.median(coarse.array[box]) < 0.8 * self._body.tissue for box in boxes)

    def _is_bladder(self, hill: Hill) -> bool:
        return hill is self._bladder

    @cached_property
    def _heart_lps(self) -> np.ndarray | None:
        """The middle of the left ventricle, if its wall takes up tracer."""

        def is_wall(hill: Hill) -> bool:
            left, back, up = self._place(hill)
            if hill.core.extents_mm[0] < 55 or hill.core.extents_mm[1] > 135:
                return False
            is_hollow = hill.core.fill < 0.62
            if np.isnan(up):
                return is_hollow and self._is_in_trunk(hill) and _within((left, back), (45, -25), (45, 55))
            return _within((left, back, up), (42, -25, 85), (60, 70, 85) if is_hollow else (35, 45, 50))

        walls = [hill for hill in self._hills if hill.core.volume_ml > 12 and is_wall(hill)]
        return max(walls, key=lambda hill: hill.core.volume_ml).core.center_lps if walls else None

    def _is_heart(self, hill: Hill) -> bool:
        if not self._is_fdg:
            return False
        if self._heart_lps is not None and _within(hill.core.center_lps, self._heart_lps, 52):
            return True
        return hill.peak < 2.2 * self._usual and _within(self._place(hill), (45, -30, 80), (45, 45, 45))

    def _is_spleen(self, hill: Hill) -> bool:
        is_even = np.median(hill.core.uptake) > 0.6 * hill.peak
        return hill.core.volume_ml > 45 and is_even and _within(self._place(hill), (100, 40, 0), (50, 70, 75))

    def _is_kidney(self, hill: Hill) -> bool:
        left, back, up = self._place(hill)
        if hill.core.volume_ml > 60 and _within((abs(left), back, up), (70, 35, -65), (50, 60, 90)):
            # With FDG a kidney is this hot throughout only in its outline of cortex and pelvis.
            return not self._is_fdg or np.median(hill.core.uptake) < 3 * self._usual
        if abs(left) < 28 or self._is_bone(hill):
            return False
        for kidney in self._landmarks.kidneys:
            if kidney.uptake > 2 * self._body.tissue and _within(hill.peak_lps, kidney.center_lps, (42, 44, 72)):
                return not self._is_in_liver(hill)
        return False

    def _is_in_liver(self, hill: Hill) -> bool:
        """Whether liver surrounds the spot, and does not only touch it."""
        liver = self._landmarks.liver
        if liver is None:
            return False
        box = liver.mask.grid.box_around(hill.peak_lps, 24)
        uptake = self._body.coarse.array[box]
        return liver.mask.array[box].mean() > 0.5 and np.mean(np.abs(uptake / liver.uptake - 1) < 0.2) > 0.62

    def _is_liver(self, hill: Hill) -> bool:
        liver = self._landmarks.liver
        if liver is None or hill.peak > 1.4 * liver.uptake:
            return False
        return _gap_mm(hill, liver.points_lps) < (12 if hill.core.volume_ml < 10 else 50)

    def _is_on_ureters_path(self, hill: Hill) -> bool:
        left, back, up = self._place(hill)
        lowest_mm = _BLADDER_MM - 30 if self._bladder is None else self._place(self._bladder)[2] - 10
        return 12 < abs(left) < 75 and -45 < back < 55 and lowest_mm < up < -60 and hill.core.extents_mm[2] < 17

    @cached_property
    def _ureters(self) -> list[Hill]:
        """Thin, upright streaks on the way from the kidneys to the bladder."""

        def is_streak(core: Hill) -> bool:
            length, width, _ = core.extents_mm
            return length > max(2 * width, 20) and np.ptp(core.points_lps[:, 2]) > 0.5 * length

        return [hill for hill in self._hills if is_streak(hill.core) and self._is_on_ureters_path(hill)]

    def _is_ureter(self, hill: Hill) -> bool:
        if not self._is_on_ureters_path(hill) or self._is_bone(hill):
            return False
        # A single drop of urine looks like a node, unless it continues a streak.
        is_drop = hill.core.extents_mm[1] < 14
        return any(
            other is hill or (is_drop and _gap_mm(hill, other.core.points_lps, (1, 1, 2)) < 18)
            for other in self._ureters
        )

    def _mirrored_share(self, hill: Hill, reach_mm: float) -> float:
        """The uptake at the same place on the other side, as a share of the spot's."""
        fine, left = self._body.fine, self._body.place(hill.peak_lps)[0]
        box = fine.grid.box_around(hill.peak_lps - (2 * left, 0, 0), reach_mm)
        return float(fine.array[box].max(initial=0)) / hill.peak

    def _is_eye(self, hill: Hill) -> bool:
        brain, (left, back, _) = self._landmarks.brain, self._place(hill)
        if brain is None or back > -35 or not 10 < abs(left) < 55 or hill.core.volume_ml > 6:
            return False
        return hill.peak < 1.3 * brain.uptake and _gap_mm(hill, brain.points_lps) < 35

    @cached_property
    def _parotids(self) -> list[Hill]:
        """With PSMA: the outermost large pair in the head."""
        places = {hill: self._place(hill) for hill in self._hills if hill.core.volume_ml > 1}
        head = {hill: place for hill, place in places.items() if place[2] > _HEAD_MM and 25 < abs(place[0]) < 90}
        merits = {
            (right, left): (b[0] - a[0]) ** 3 * min(right.core.volume_ml, left.core.volume_ml) ** 0.5
            for right, a in head.items()
            for left, b in head.items()
            if a[0] < 0 < b[0] and _within(a * (-1, 1, 1), b, (45, 35, 28)) and 0.45 < right.peak / left.peak < 2.2
        }
        return list(max(merits, key=merits.__getitem__, default=()))

    def _is_psma_gland(self, hill: Hill) -> bool:
        """The other glands lie in front of the parotids, and the chains of nodes below and behind them."""
        if hill in self._parotids:
            return True
        left, back, up = self._place(hill)
        if not self._parotids:
            return up > _HEAD_MM and back < -10 and abs(left) < 70 and self._mirrored_share(hill, 14) > 0.5
        pair = [parotid.core.center_lps for parotid in self._parotids]
        left, back, up = hill.core.center_lps - np.mean(pair, axis=0)
        most = max(parotid.peak for parotid in self._parotids)
        if abs(left) > 90 or hill.peak > 1.5 * most or not -80 < up < 130:
            return False
        is_lobe = any(_gap_mm(hill, parotid.core.points_lps) < 10 for parotid in self._parotids)
        return is_lobe or (back < -8 and self._mirrored_share(hill, 20) > 0.45)

    def _is_gland(self, hill: Hill) -> bool:
        if not self._is_fdg:
            return self._is_psma_gland(hill)
        left, back, up = self._place(hill)
        if not up > _HEAD_MM or abs(left) > 90:
            return False
        # Nodes lie on both sides too, so with FDG only mild uptake counts: a little more in the throat.
        is_throat = abs(left) < 26 and back < 15
        most = 3.5 if is_throat else 2.0
        return hill.peak < most * self._usual and hill.core.volume_ml < 40 and self._mirrored_share(hill, 8) > 0.65

    def _is_bowel(self, hill: Hill) -> bool:
        left, back, up = self._place(hill)
        lowest_mm = _BLADDER_MM if self._bladder is None else self._place(self._bladder)[2]
        is_rectum = abs(left) < 20 and back > 25 and lowest_mm - 90 < up < lowest_mm + 50
        is_abdomen = abs(left) < 135 and back < 30 and lowest_mm < up < (45 if left > 0 else -20)
        if not (is_abdomen or is_rectum) or self._is_in_liver(hill) or self._is_bone(hill):
            return False
        length, width, _ = hill.core.extents_mm
        # Chains of nodes have such shapes too, but lie deeper.
        is_loop = (length > 1.8 * width or hill.core.fill < 0.75) if back < -15 else hill.core.fill < 0.5
        is_tube = length > 40 and is_loop and hill.core.volume_ml * 1000 / length < 1100
        return is_tube or (self._is_fdg and hill.peak < 2.1 * self._usual)


def _within(point: ArrayLike, center: ArrayLike, radii: ArrayLike) -> bool:
    return bool(np.linalg.norm(np.subtract(point, center) / radii) < 1)


def _gap_mm(hill: Hill, points_lps: np.ndarray, stretch: ArrayLike = 1) -> float:
    return float(np.sqrt((((points_lps - hill.peak_lps) / stretch) ** 2).sum(axis=1).min()))
