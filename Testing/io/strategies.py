"""Geometries for property tests."""

import numpy as np
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from PETCTCoSegLib.image.grid import Grid
from Testing.io.scanner import Geometry

seeds = st.integers(0, 2**32 - 1)
_SPACINGS = st.tuples(*[st.floats(0.2, 5)] * 3)
_ORIGINS = st.tuples(*[st.floats(-1500, 1500)] * 3)
# Quarter and half turns are what scanners write, and where quaternions are at their worst.
_ROTATIONS = st.one_of(
    st.sampled_from(list(Rotation.create_group("O").as_matrix().round())),
    seeds.map(lambda seed: Rotation.from_quat(np.random.default_rng(seed).normal(size=4)).as_matrix()),
)


@st.composite
def grids(draw):
    """Of either handedness."""
    steps = draw(_ROTATIONS) * draw(_SPACINGS) * (1, 1, draw(st.sampled_from([1, -1])))
    return Grid(draw(st.tuples(*[st.integers(2, 7)] * 3)), np.array(draw(_ORIGINS)), steps)


@st.composite
def geometries(draw):
    """The slices may be numbered along their normal or against it."""
    *pixel_mm, slice_mm = draw(_SPACINGS)
    slice_mm *= draw(st.sampled_from([1, -1]))
    return Geometry(tuple(draw(_ROTATIONS)[:2].ravel()), tuple(pixel_mm), draw(_ORIGINS), slice_mm)
