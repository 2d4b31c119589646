"""Finds the models, their quantisations and their files in a folder."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from fuzzgen.errors import InputError
from fuzzgen.hardware.bench.inputmeta import Port, read_ports
from fuzzgen.store.files import MEBIBYTE, reading

SIZE_LIMIT = 1024 * MEBIBYTE
_ORDER = ["asymu8", "symi8", "dfpi16", "fp16"]
"""The usual quantisations, in the order in which they are timed."""
_EXPORT_SUFFIX = re.compile(r"[_-]nbg.*", re.IGNORECASE)
_USUAL_BINARY = "network_binary.nb"


@dataclass(frozen=True)
class Variant:
    """One quantisation of one model, which gives one row. Its files are read only when it is timed."""

    model: Path
    quantisation: str
    folder: Path | None
    """None for a model that has nothing to load. It is then reported like any other failure."""

    def __str__(self) -> str:
        return " ".join(filter(None, [self.model.name, self.quantisation]))

    def ports(self) -> list[Port]:
        files = [
            file
            for file in _visible(self.model, "**/*")
            if "inputmeta" in file.name.lower() and file.suffix.lower() in (".yml", ".yaml")
        ]
        if not files:
            raise InputError(f"{self.model}: no *inputmeta*.yml in it")
        first, *others = _shallowest(files)
        ports = read_ports(first)
        for other in others:
            if read_ports(other) != ports:
                raise InputError(f"{first} and {other.name} state different inputs. Keep one of them.")
        return ports

    def binary(self) -> bytes:
        path = self._binary_path()
        with reading(path):
            if not 0 < path.stat().st_size <= SIZE_LIMIT:
                raise InputError(f"{path}: empty, or larger than the limit of {SIZE_LIMIT // MEBIBYTE} MiB")
            return path.read_bytes()

    def _binary_path(self) -> Path:
        if self.folder is None:
            raise InputError(f"{self.model / 'wksp' / '*'}: no *.nb in it")
        files = _binaries(self.folder)
        if not files:
            raise InputError(f"{self.folder}: no *.nb in it")
        usual = [file for file in files if file.name == _USUAL_BINARY]
        first, *others = _shallowest(usual or files)
        if others:
            raise InputError(f"{first} or {others[0]}: either could be the model. Keep one of them.")
        return first


def find_variants(models_dir: Path) -> list[Variant]:
    """Returns them by the model's name, and then in the order of the quantisations."""
    models = [folder for folder in _visible(models_dir, "*") if folder.is_dir()]
    if not any(_workspace_folders(model) for model in models):
        raise InputError(f"{models_dir}: no model in it. Expected <model>/wksp/<quantisation folder>/*.nb")
    return [variant for model in models for variant in _variants(model)]


def _variants(model: Path) -> list[Variant]:
    quantisations = {folder: _quantisation(folder.name, model.name) for folder in _workspace_folders(model)}
    built = [folder for folder in quantisations if _binaries(folder)]
    built_quantisations = {quantisations[folder] for folder in built}
    # The toolchain leaves working folders beside its exports. Only an export without a binary is a failure.
    failed_exports = [
        folder
        for folder, quantisation in quantisations.items()
        if quantisation not in built_quantisations and _EXPORT_SUFFIX.search(folder.name)
    ]
    folders = sorted(built + failed_exports, key=lambda folder: (_sort_key(quantisations[folder]), folder))
    if not folders:
        return [Variant(model, "", None)]

    folder_count = Counter(quantisations[folder] for folder in folders)
    variants = []
    for folder in folders:
        quantisation = quantisations[folder]
        # Two folders of one quantisation use their own names, so that no two rows are the same case.
        name = quantisation if folder_count[quantisation] == 1 else folder.name
        variants.append(Variant(model, name, folder))
    return variants


def _sort_key(quantisation: str) -> tuple[int, str]:
    rank = _ORDER.index(quantisation) if quantisation in _ORDER else len(_ORDER)
    return rank, quantisation


def _quantisation(folder: str, model: str) -> str:
    """Returns a word such as `fp16` for the folder `yolo_fp16_nbg_unify` of the model `yolo`."""
    without_model, starts_with_model = re.subn(rf"^{re.escape(model.lower())}[_.-]", "", folder.lower())
    middle = _EXPORT_SUFFIX.sub("", without_model) or without_model
    words = re.split(r"[_.-]", middle)
    for word in reversed(words):
        if word in _ORDER:
            return word
    if starts_with_model:
        return middle
    # The folder starts with some other name for the model, so only its last word is the quantisation.
    return words[-1] or middle


def _workspace_folders(model: Path) -> list[Path]:
    return [folder for folder in _visible(model, "[wW][kK][sS][pP]/*") if folder.is_dir()]


def _binaries(folder: Path) -> list[Path]:
    return [file for file in _visible(folder, "**/*.[nN][bB]") if file.is_file()]


def _visible(folder: Path, pattern: str) -> list[Path]:
    """Leaves out hidden files, such as the `._name` that macOS leaves beside each file that it copies."""
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))


def _shallowest(files: list[Path]) -> list[Path]:
    depth = min(len(file.parts) for file in files)
    return [file for file in files if len(file.parts) == depth]
