"""Stand-ins for ptoas, and the real one with a fault planted in its IR."""

import pytest

from fuzzgen.targets.pl.running.assembler import SWITCH, find_assembler

REAL = find_assembler()
needs_assembler = pytest.mark.skipif(REAL is None, reason="needs ptoas, on PATH or in PTOAS_ROOT")

LOSES_A_FLAG = "/_flag.<PIPE_MTE2>, <PIPE_V>/d"


def _install(folder, monkeypatch, text):
    folder.mkdir(exist_ok=True)
    script = folder / "ptoas"
    script.write_text(f"#!/bin/sh\n{text}\n")
    script.chmod(0o755)
    monkeypatch.setenv("PTOAS_ROOT", str(folder))
    monkeypatch.delenv(SWITCH, raising=False)


def stand_in(folder, monkeypatch, on_a_product="true", version="0.57"):
    """It writes no IR, and runs `on_a_product` for a kernel that has a `pto.tmul`."""
    answers = f'case "$1" in --version) echo "ptoas {version}"; exit;; --help-hidden) exit;; esac'
    _install(
        folder, monkeypatch, f'{answers}\nif grep -q "pto.tmul " "$1"; then {on_a_product}; fi\ntr a-z A-Z <"$1" >"$3"'
    )


def real_but(folder, monkeypatch, edit, suffix="mlir"):
    """`edit` is a script for sed, which is run on the files of that suffix."""
    _install(folder, monkeypatch, f'"{REAL}" "$@" || exit\ncase "$3" in *.{suffix}) sed -i \'{edit}\' "$3";; esac')
