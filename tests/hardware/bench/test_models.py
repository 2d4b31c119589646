import pytest

from fuzzgen.errors import InputError
from fuzzgen.hardware.bench import models
from fuzzgen.hardware.bench.models import find_variants
from tests.hardware.bench.mock_board import INPUTMETA, add_model


def put(path, text="1"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_quantisations_come_in_the_known_order_and_then_by_name(tmp_path):
    add_model(tmp_path, "net_fp16", **dict.fromkeys(["pcq", "fp16", "asymi8", "dfpi16", "symi8", "asymu8"], "1"))
    found = [variant.quantisation for variant in find_variants(tmp_path)]
    assert found == ["asymu8", "symi8", "dfpi16", "fp16", "asymi8", "pcq"]


def test_folders_are_found_under_other_names_and_working_folders_are_passed_over(tmp_path):
    workspace = add_model(tmp_path, "net") / "wksp"
    for file in [
        "other-SYMI8/deep/model.nb",
        "other-SYMI8/._model.nb",
        "x_bf16_nbg/a.NB",
        "net_symi8/main.c",
    ]:
        put(workspace / file, file)
    found = [(variant.quantisation, variant.binary()) for variant in find_variants(tmp_path)]
    assert found == [("symi8", b"other-SYMI8/deep/model.nb"), ("bf16", b"x_bf16_nbg/a.NB")]


def test_two_folders_of_one_quantisation_go_by_their_own_names(tmp_path):
    put(add_model(tmp_path, "net", fp16="1") / "wksp/net_fp16_nbg_viplite/a.nb")
    found = [variant.quantisation for variant in find_variants(tmp_path)]
    assert found == ["net_fp16_nbg_unify", "net_fp16_nbg_viplite"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [({"main.c": "1"}, r"no \*.nb"), ({"a.nb": "1", "b.nb": "2"}, "either"), ({"a.nb": "123"}, "limit")],
)
def test_an_export_without_one_usable_file_fails(tmp_path, monkeypatch, files, cause):
    monkeypatch.setattr(models, "SIZE_LIMIT", 2)
    for name, text in files.items():
        put(tmp_path / "net/wksp/net_fp16_nbg_unify" / name, text)
    with pytest.raises(InputError, match=cause):
        find_variants(tmp_path)[0].binary()


def test_several_inputmeta_files_must_agree(tmp_path):
    model = add_model(tmp_path, "net", fp16="1")
    (variant,) = find_variants(tmp_path)
    put(model / "inputmeta_auto.yml", INPUTMETA)
    assert len(variant.ports()) == 3
    put(model / "inputmeta_auto.yml", INPUTMETA.replace("[2]", "[3]"))
    with pytest.raises(InputError, match="state different inputs"):
        variant.ports()
