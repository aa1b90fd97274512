"""SUV for a PET node from DICOM.

The values are always read from the files and never computed from the node's own, so nothing can be converted twice,
and it does not matter what Slicer's reader or another extension made of them.
"""

from contextlib import suppress
from dataclasses import replace

import slicer

from ..errors import InputError
from ..image.grid import Volume
from ..image.uptake import SuvInputs
from . import display, suv_record, volumes
from .events import Signal
from .i18n import tr as _
from .jobs import Progress, Task
from .lesions import EditedError
from .nodes import Node, nodes_of, present
from .sources import Sources, series_frame
from .suv_record import SuvRecord, checksum_of, record_of

_Reading = tuple[Volume | None, SuvRecord]
"""The voxels are None where the node's own are to stay."""


class SuvConverter:
    def __init__(self, sources: Sources, changed: Signal) -> None:
        self._sources, self._changed = sources, changed
        self._checksums: dict[int, int] = {}
        """By the time of a PET's last change, so that no click goes through the scan."""

    def is_due(self, pet: Node) -> bool:
        """Also where the voxels are not those of the record, as when a scene was saved without its volumes."""
        if not volumes.is_scan(pet) or not self._sources.is_pet(pet):
            return False
        record, stamp = record_of(pet), volumes.stamp(pet)
        if record and stamp not in self._checksums:
            self._checksums[stamp] = checksum_of(volumes.volume_of(pet).array)
        return record is None or record.checksum != self._checksums[stamp]

    def settle(self, pet: Node) -> None:
        """Convert now if that is due and the files are at hand."""
        if self.is_due(pet):
            with suppress(InputError):  # without its files it keeps its units, and relative methods still work
                self.task(pet).run()

    def task(self, pet: Node, entered: SuvInputs | None = None, discard_edits: bool = False) -> Task:
        """With ``entered``, a failure raises and changes nothing. Without, it is recorded as the reason for no SUV."""
        if not self._sources.is_pet(pet):
            raise InputError(_("Weight, dose and times apply only to a PET from DICOM. For a file, state its units."))
        files, old = self._sources.files_of(pet), record_of(pet) or SuvRecord()
        voxels, modified = volumes.volume_of(pet), volumes.stamp(pet)
        moved = self._sources.was_moved(pet)
        inputs = entered or SuvInputs(**old.entered)  # type: ignore[arg-type]

        def work(progress: Progress) -> _Reading:
            checksum = checksum_of(voxels.array)
            replaceable = discard_edits or (old.units != "unknown" and old.checksum == checksum)
            try:
                return _read(files, inputs, voxels, moved, replaceable, progress)
            except InputError as error:
                if entered is not None:
                    raise
                return None, replace(old, units="unknown", problem=str(error), checksum=checksum)

        def done(reading: _Reading) -> None:
            if not (present(pet) and volumes.is_scan(pet)) or (entered is None and not self.is_due(pet)):
                return
            if volumes.stamp(pet) != modified or self._sources.was_moved(pet) != moved:
                raise InputError(_("The PET was changed while it was being read. Try again."))
            _apply(pet, *reading)
            self._checksums[volumes.stamp(pet)] = reading[1].checksum
            self._changed.emit(pet)

        return Task(_("Reading the PET"), work, done)

    def state_units(self, pet: Node, units: str) -> None:
        volumes.require_scan(pet, _("PET"))
        self.settle(pet)
        if units != volumes.pet_units(pet) and (reason := suv_record.why_not_state_units(pet)):
            raise InputError(reason)
        volumes.set_pet_units(pet, units)
        self._changed.emit(pet)


def _read(
    files: list[str], inputs: SuvInputs, own: Volume, moved: bool, replaceable: bool, progress: Progress
) -> _Reading:
    from ..io.dicom import indexing
    from ..io.dicom.pixels import read_volume
    from ..io.dicom.reading import notes_on, suv_of

    derivation, stack = suv_of(files, inputs)
    progress.report()
    planes = indexing.read_planes(stack, derivation.factors)
    if own.array.shape not in (planes.shape, stack.grid.shape):
        raise InputError(_("This PET was cropped or resampled since it was loaded, and is left as it is."))
    if not replaceable and not indexing.is_reading_of(own.array, planes):
        raise EditedError(_("This PET's values were changed since it was loaded, and are left as they are."))
    volume = Volume(planes, stack.grid)
    if moved and own.array.shape == planes.shape:
        volume = Volume(planes, own.grid)
    elif not indexing.is_regular(stack):
        volume = Volume(Volume.of(read_volume(stack, derivation.factors)).array, own.grid if moved else stack.grid)
    return volume, SuvRecord(
        derivation.units,
        suv_record.entered_of(inputs),
        derivation.steps,
        (*derivation.warnings, *notes_on(stack)),
        derivation.problem or "",
        None if derivation.factors is None else float(derivation.factors.mean()),
        checksum_of(volume.array),
    )


def _apply(pet: Node, volume: Volume | None, record: SuvRecord) -> None:
    old = record_of(pet)
    same_scale = old and (old.units, old.checksum) == (record.units, checksum_of(volumes.volume_of(pet).array))
    with slicer.util.NodeModify(pet):
        suv_record.store(pet, record)
        if volume is None:
            return
        _leave_acquisition_transform(pet)
        fresh = slicer.vtkMRMLScalarVolumeNode()  # the old image may be shared, or being read on a thread
        volumes.set_volume(fresh, volume)
        pet.CopyOrientation(fresh)
        pet.SetAndObserveImageData(fresh.GetImageData())
        volumes.set_pet_units(pet, record.units if record.units in volumes.UNIT_CODES else "unknown")
        pet.SetVoxelValueQuantity(None)  # another extension's, which may name a different kind of SUV
    if not same_scale:
        pet.CreateDefaultDisplayNodes()
        pet.GetDisplayNode().ResetWindowLevelPresets()  # they are in the scanner's units
        display.set_window(pet, 0, display.pet_top(pet))


def _leave_acquisition_transform(pet: Node) -> None:
    """The new voxels lie where they belong without it."""
    transform, scene = series_frame(pet), pet.GetScene()
    if transform is not pet:
        pet.SetAndObserveTransformNodeID(transform.GetTransformNodeID())
        if all(node.GetParentTransformNode() is not transform for node in nodes_of(scene, "vtkMRMLTransformableNode")):
            scene.RemoveNode(transform)
