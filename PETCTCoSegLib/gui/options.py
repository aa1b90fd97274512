"""The folded section: the method, its settings, and the regions to avoid. Built from the settings' own metadata."""

from dataclasses import Field, fields, replace
from typing import Any

import qt
from slicer.i18n import tr as _

from ..errors import InputError
from ..lesion.settings import METHODS, Settings
from ..scene import lesions, suv_record, volumes
from ..scene.masks import Segment
from ..scene.session import Session
from .widgets import Deferred, enable_unless, load_ui, quiet


def method_title(method: str) -> str:
    titles = {
        "graphcut": _("Graph cut"),
        "randomwalk": _("Random walk"),
        "likelihood": _("Likelihood"),
        "threshold": _("Threshold"),
    }
    return titles.get(method, method)


def _title(name: str) -> str:
    """Of a setting or one of its choices. One that is not listed shows under its own name."""
    titles = {
        "costs": _("Costs"),
        "default": _("Default"),
        "published": _("As published"),
        "graph": _("Graph"),
        "joint": _("Joint"),
        "anatomy-only": _("CT or MR only"),
        "pet-only": _("PET only"),
        "fused": _("Fused"),
        "seeds": _("Seeds"),
        "pet_visibility": _("PET visibility"),
        "anatomy_visibility": _("CT or MR visibility"),
        "anatomy_only": _("CT or MR only"),
        "spatial_prior": _("Spatial prior"),
        "threshold": _("Level"),
        "percent": _("% of maximum"),
        "suv": _("Fixed SUV"),
        "adaptive": _("Contrast-adaptive"),
    }
    return titles.get(name, name.replace("_", " ").capitalize())


class Options:
    def __init__(self, session: Session, layout: Any) -> None:
        self._session = session
        self.ui = ui = load_ui("Options", layout)
        self._units = ["unknown", *volumes.UNIT_CODES]
        self._avoidable: list[tuple[Segment, str]] = []
        ui.units_box.addItems([_("Unknown"), *volumes.UNIT_CODES])
        ui.units_box.connect("activated(int)", self._state_units)
        ui.method_box.addItems([method_title(method) for method in METHODS])
        ui.method_box.connect("activated(int)", lambda index: session.adjust(method=METHODS[index]))
        self.editors = {
            option.name: self._add_editor(option) for option in fields(Settings) if option.metadata["method"]
        }
        ui.avoid_list.connect("itemChanged(QListWidgetItem*)", lambda _item: self._avoid_ticked())
        self._update_soon = Deferred(self._update, ui.form)
        session.workspace.watcher.segments_changed.connect(self._update_soon)
        session.workspace.watcher.volume_edited.connect(self._update_soon)
        ui.advanced_button.connect("contentsCollapsed(bool)", lambda _collapsed: self._update())
        session.changed.connect(self._update)

    def _add_editor(self, option: Field) -> Any:
        def changed(value: Any) -> None:
            self._session.adjust(settings=replace(self._session.recipe.settings, **{option.name: value}))

        if choices := option.metadata.get("choices"):
            editor = qt.QComboBox()
            editor.addItems([_title(choice) for choice in choices])
            editor.connect("activated(int)", lambda index: changed(choices[index]))
        elif limits := option.metadata.get("limits"):
            editor = qt.QDoubleSpinBox()
            editor.setRange(*limits)
            editor.singleStep = 1 if option.default >= 10 else 0.1  # type: ignore[operator]
            editor.keyboardTracking = False
            editor.connect("valueChanged(double)", changed)
        else:
            editor = qt.QCheckBox()
            editor.connect("toggled(bool)", changed)
        description = option.metadata["description"]
        editor.toolTip = f"{description[0].upper()}{description[1:]}."
        self.ui.method_holder.layout().addRow(f"{_title(option.name)}:", editor)
        return editor

    def _state_units(self, index: int) -> None:
        try:
            self._session.workspace.suv.state_units(self._session.pet, self._units[index])
        except InputError as error:
            self._session.tell(problem=str(error))

    def _avoid_ticked(self) -> None:
        ticked = [self.ui.avoid_list.item(row).checkState() == qt.Qt.Checked for row in range(len(self._avoidable))]
        self._session.adjust(avoid=tuple(each for (each, _name), on in zip(self._avoidable, ticked, strict=True) if on))

    def _update(self) -> None:
        session, ui = self._session, self.ui
        if ui.advanced_button.collapsed:
            return
        enable_unless(ui.units_box, session.why_not_seed() or suv_record.why_not_state_units(session.pet))
        ui.units_box.currentIndex = self._units.index(volumes.pet_units(session.pet)) if session.pet else 0
        ui.method_box.currentIndex = METHODS.index(session.recipe.method)
        for option in fields(Settings):
            if option.name in self.editors:
                self._update_editor(option)
        self._update_avoid_list()

    def _update_editor(self, option: Field) -> None:
        recipe, editor = self._session.recipe, self.editors[option.name]
        value = getattr(recipe.settings, option.name)
        with quiet(editor):
            if "choices" in option.metadata:
                editor.currentIndex = option.metadata["choices"].index(value)
            else:
                setattr(editor, "value" if "limits" in option.metadata else "checked", value)
        editor.visible = self.ui.method_holder.layout().labelForField(editor).visible = recipe.uses(option)

    def _update_avoid_list(self) -> None:
        session, listed = self._session, self.ui.avoid_list
        avoidable = [
            (segment, f"{segment.name} ({segment.node.GetName()})")
            for segment in lesions.other_segments(session.workspace.scene, session.pet)
        ]
        with quiet(listed):
            if avoidable != self._avoidable:
                self._avoidable = avoidable
                listed.clear()
                listed.addItems([name for _segment, name in avoidable])
            for row, (segment, _name) in enumerate(avoidable):
                listed.item(row).setCheckState(qt.Qt.Checked if segment in session.recipe.avoid else qt.Qt.Unchecked)
        listed.visible = bool(avoidable)
        self.ui.avoid_label.text = (
            _("Regions to avoid:") if avoidable else _("Regions to avoid: no other segments yet.")
        )
