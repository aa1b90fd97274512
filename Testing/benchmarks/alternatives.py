"""What people use now, given the same spheres."""

import time

import numpy as np
from scipy import ndimage

from PETCTCoSegLib.image.grid import Volume, ras_to_lps
from PETCTCoSegLib.image.resample import sample


def pet_in_box(study, spheres):
    """PET on the finest grid, in the box around the outer sphere, with each voxel's distance from the centre."""
    pet = Volume.of(study.pet)
    finest = pet.grid if study.anatomy is None else Volume.of(study.anatomy).grid
    center = ras_to_lps(spheres.center_ras)
    grid = finest.crop(finest.box_around(center, spheres.outer_mm))
    return Volume(sample(pet, grid), grid), grid.distance_to(center)


def forty_percent(study, spheres):
    """40% of the maximum in the outer sphere, holes filled."""
    pet, radius_mm = pet_in_box(study, spheres)
    within = radius_mm <= spheres.outer_mm
    return Volume(ndimage.binary_fill_holes(within & (pet.array >= 0.4 * pet.array[within].max())), pet.grid)


def growcut(study, spheres):
    """Slicer's filter, and the seconds that it alone takes: resampling and seeding are not counted."""
    import slicer
    import vtk
    from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

    def to_vtk(array):
        image = vtk.vtkImageData()
        image.SetDimensions(array.shape[::-1])
        image.SetSpacing(pet.grid.spacing[::-1])
        image.GetPointData().SetScalars(numpy_to_vtk(array.ravel(), deep=True))
        return image

    pet, radius_mm = pet_in_box(study, spheres)
    seeds = np.select([radius_mm <= max(spheres.inner_mm, radius_mm.min()), radius_mm > spheres.outer_mm], [1, 2])
    # The filter never labels the outermost voxels, so give it a border.
    grower = slicer.vtkImageGrowCutSegment()
    grower.SetIntensityVolume(to_vtk(np.pad(pet.array, 1, mode="edge")))
    grower.SetSeedLabelVolume(to_vtk(np.pad(seeds.astype(np.uint8), 1, constant_values=2)))
    start = time.perf_counter()
    grower.Update()
    seconds = time.perf_counter() - start
    labels = vtk_to_numpy(grower.GetOutput().GetPointData().GetScalars()).reshape(np.add(seeds.shape, 2))
    return Volume(labels[1:-1, 1:-1, 1:-1] == 1, pet.grid), seconds
