"""Published models by name: downloaded after consent, checked against a known digest, and unpacked whole."""

import hashlib
import http.client
import os
import stat
import tempfile
import urllib.request
import zipfile
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from ...errors import InputError
from ...io import limits
from ..options import Progress

_LION = "https://github.com/ENHANCE-PET/LION/releases/download"
_CHUNK_BYTES = 2**18
_TIMEOUT_S = 30


@dataclass(frozen=True)
class Published:
    """A model that takes PET alone."""

    name: str
    tracer: str
    url: str
    sha256: str
    lesion_label: int
    credit: str = "LION, by ENHANCE.PET, under Apache-2.0"

    @property
    def folder(self) -> Path:
        home = os.environ.get("PETCTCOSEG_MODELS") or Path.home() / ".cache" / "petctcoseg" / "models"
        return Path(home, f"{self.name}-{self.sha256[:12]}")


# Addresses, digests and labels are those in LION's own list of models.
PUBLISHED = {
    model.name: model
    for model in (
        Published(
            "lion-fdg",
            "FDG",
            f"{_LION}/lionz-v.1.0.3/clin_pt_fdg_5209_27032026.zip",
            "e912620a316a4b35bef92912a3524715777da72dfb1de66951e75f21f5d44496",
            11,
        ),
        Published(
            "lion-psma",
            "PSMA",
            f"{_LION}/lionz-v.1.0.0/clin_pt_psma_2046_25112025.zip",
            "3082cc95290a69ddd5c05a3fabcd573f5b45fb9dbf6ec1ccbc467acee2c0e3ee",
            6,
        ),
    )
}


def fetch(model: Published, consent: bool, progress: Progress) -> Path:
    """The model's folder. It exists only once all of it has been checked and unpacked."""
    if model.folder.is_dir():
        return model.folder
    if not consent:
        raise InputError(
            f"The model {model.name} ({model.credit}) is not on this machine. To fetch it from {model.url}, "
            "give your consent: --download, or ModelOptions(download=True). No image is sent."
        )
    try:
        model.folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".download-", dir=model.folder.parent) as stage:
            _download(model, Path(stage, "model.zip"), progress)
            _unpack(Path(stage, "model.zip"), Path(stage, "model"))
            Path(stage, "model").replace(model.folder)
    except (OSError, http.client.HTTPException, zipfile.BadZipFile) as error:
        raise InputError(
            f"Cannot download {model.name}: {error}. Check the connection and the disk, and try again."
        ) from error
    return model.folder


def _download(model: Published, path: Path, progress: Progress) -> None:
    digest = hashlib.sha256()
    with urllib.request.urlopen(model.url, timeout=_TIMEOUT_S) as response, path.open("wb") as file:
        size = response.length
        while (chunk := response.read(_CHUNK_BYTES)) and file.tell() <= limits.MAX_ARCHIVE_BYTES:
            file.write(chunk)
            digest.update(chunk)
            progress(file.tell() / size if size else 0.0, f"Downloading {model.name}")
        if size and file.tell() < size:
            raise InputError(f"The download of {model.name} broke off at {file.tell():,} of {size:,} bytes. Try again.")
    if digest.hexdigest() != model.sha256:
        raise InputError(f"What was downloaded is not the published {model.name}: its checksum differs. Try again.")


def _unpack(path: Path, folder: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        for member in members:
            name = PureWindowsPath(member.filename)  # knows both separators, and drives
            if name.anchor or ".." in name.parts or stat.S_ISLNK(member.external_attr >> 16):
                raise InputError(
                    f"The model's zip holds {member.filename!r}, which leads out of its folder. Report it."
                )
        if len(members) > limits.MAX_FILES or sum(member.file_size for member in members) > limits.MAX_ARCHIVE_BYTES:
            raise InputError("The model's zip unpacks to more than a model can need. Report it.")
        archive.extractall(folder)
