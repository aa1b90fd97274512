"""The mouse in the slice views of whichever layout is shown."""

from functools import partial

import slicer

from ..scene.pointer import Pointer
from ..scene.tools import Tools


class SlicePointers:
    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self._pointers: list[Pointer] = []
        self._wanted = False
        slicer.app.layoutManager().connect("layoutChanged(int)", lambda _layout: self.enable(self._wanted))

    def enable(self, wanted: bool) -> None:
        self._wanted = wanted
        while self._pointers:
            self._pointers.pop().close()
        for name in slicer.app.layoutManager().sliceViewNames() if wanted else ():
            widget = slicer.app.layoutManager().sliceWidget(name)
            listener = partial(self._tools.handle, widget.mrmlSliceNode())
            self._pointers.append(Pointer(slicer.mrmlScene, widget.sliceView().interactor(), listener))
