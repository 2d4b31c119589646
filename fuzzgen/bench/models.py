"""Finding the models, their quantisations and their files in a folder."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from fuzzgen.bench.inputmeta import Port, read_ports
from fuzzgen.errors import InputError
from fuzzgen.files import MEBIBYTE

SIZE_LIMIT = 1024 * MEBIBYTE
_ORDER = ["asymu8", "symi8", "dfpi16", "fp16"]
_EXPORT_SUFFIX = re.compile(r"[_-]nbg.*", re.IGNORECASE)
_USUAL_BINARY = "network_binary.nb"


@dataclass(frozen=True)
class Variant:
    """One quantisation of one model, which gives one row. Its files are read only when it is timed."""

    model: Path
    quantisation: str
    folder: Path | None
    """None stands for a model with nothing to load, so that it is reported like any other failure."""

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
        files = _binaries(self.folder) if self.folder else []
        if not files:
            raise InputError(f"{self.folder or self.model / 'wksp' / '*'}: no *.nb in it")
        first, *others = _shallowest([file for file in files if file.name == _USUAL_BINARY] or files)
        if others:
            raise InputError(f"{first} or {others[0]}: either could be the model. Keep one of them.")
        try:
            if not 0 < first.stat().st_size <= SIZE_LIMIT:
                raise InputError(f"{first}: empty, or larger than the limit of {SIZE_LIMIT // MEBIBYTE} MiB")
            return first.read_bytes()
        except OSError as error:
            raise InputError(f"{first}: cannot read it: {error.strerror}") from None


def find_variants(models_dir: Path) -> list[Variant]:
    """By the model's name, and then in the order of the quantisations."""
    models = [folder for folder in _visible(models_dir, "*") if folder.is_dir()]
    if not any(_workspace_folders(model) for model in models):
        raise InputError(f"{models_dir}: no model in it. Expected <model>/wksp/<quantisation folder>/*.nb")
    return [variant for model in models for variant in _variants(model) or [Variant(model, "", None)]]


def _variants(model: Path) -> list[Variant]:
    named = {folder: _quantisation(folder.name, model.name) for folder in _workspace_folders(model)}
    built = {folder: name for folder, name in named.items() if _binaries(folder)}
    # The toolchain leaves working folders beside the exports. Only an export without its file fails.
    lacking = {
        folder: name
        for folder, name in named.items()
        if name not in built.values() and _EXPORT_SUFFIX.search(folder.name)
    }
    chosen = built | lacking
    count = Counter(chosen.values())
    ranked = sorted(chosen.items(), key=lambda item: (_rank(item[1]), item[1], item[0]))
    # Two folders of one quantisation go by their own names, so that no two rows are the same case.
    return [Variant(model, name if count[name] == 1 else folder.name, folder) for folder, name in ranked]


def _rank(quantisation: str) -> int:
    return _ORDER.index(quantisation) if quantisation in _ORDER else len(_ORDER)


def _quantisation(folder: str, model: str) -> str:
    own = re.sub(rf"^{re.escape(model.lower())}[_.-]", "", folder.lower())
    rest = _EXPORT_SUFFIX.sub("", own) or own
    words = re.split(r"[_.-]", rest)
    known = [word for word in words if word in _ORDER]
    if known:
        return known[-1]
    return rest if own != folder.lower() else words[-1] or rest


def _workspace_folders(model: Path) -> list[Path]:
    return [folder for folder in _visible(model, "[wW][kK][sS][pP]/*") if folder.is_dir()]


def _binaries(folder: Path) -> list[Path]:
    return [file for file in _visible(folder, "**/*.[nN][bB]") if file.is_file()]


def _visible(folder: Path, pattern: str) -> list[Path]:
    """Without hidden files, such as the `._name` that macOS leaves beside each file that it copies."""
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))


def _shallowest(files: list[Path]) -> list[Path]:
    depth = min(len(file.parts) for file in files)
    return [file for file in files if len(file.parts) == depth]
