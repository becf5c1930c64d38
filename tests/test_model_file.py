"""Saved models: that they come back whole, and that no other file gets past the loader."""

import io
import json
import pickle
import subprocess
import sys
import zipfile
from dataclasses import dataclass, is_dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sensors import quick, reloaded, sensors, stations

import gapweave as gw
from gapweave.api import reconstruct_with
from gapweave.io import model_file
from gapweave.io.model_file import archive, upgrades
from gapweave.io.model_file.encoding import Node, decoded, encoded
from gapweave.io.model_file.tags import CLASSES, class_of, tag_of
from gapweave.methods.registry import FILL_METHODS

NEW = sensors(60, seed=1, start="2024-07-01")


def assert_same_fills(imputer, folder, data=NEW):
    loaded = reloaded(imputer, folder)
    pd.testing.assert_frame_equal(loaded.transform(data), imputer.transform(data), check_exact=True)
    assert loaded.fitted_.method == imputer.fitted_.method


@pytest.mark.parametrize("name", FILL_METHODS)
def test_every_method_fills_identically_once_loaded(name, tmp_path):
    assert_same_fills(gw.Imputer(quick(name)).fit(sensors(96)), tmp_path)


@pytest.mark.parametrize("name", ["weave", "gaussian", "locf"])
@pytest.mark.parametrize("causal", [False, True])
def test_means_and_causal_models_fill_identically_once_loaded(name, causal, tmp_path):
    assert_same_fills(gw.Imputer(name, causal=causal, estimate="mean").fit(sensors()), tmp_path)


def test_weave_on_irregular_times_and_on_sparse_records(tmp_path):
    irregular = sensors().set_axis(np.random.default_rng(0).exponential(size=240).cumsum())
    assert_same_fills(gw.Imputer().fit(irregular), tmp_path, irregular)
    records = sensors(1800, missing=0.8).reset_index(drop=True).assign(id=np.arange(1800) // 6)
    assert_same_fills(gw.Imputer(by="id").fit(records), tmp_path, records[:90])


def test_each_tag_stands_for_one_dataclass():
    pytest.importorskip("torch")
    assert [tag for tag in CLASSES if not is_dataclass(class_of(tag)) or tag_of(class_of(tag)) != tag] == []


def test_an_older_document_is_upgraded_from_the_inside_out(monkeypatch):
    steps = {
        "old-name": lambda old: old.changed("new-name").renamed(a="b").without("c"),
        "outer": lambda old: old.changed(inner_tag=old.fields["parts"][0].tag),
    }
    monkeypatch.setattr(upgrades, "FROM_FORMAT_1", steps)
    old = Node("Outer", {"parts": (Node("OldName", {"a": 1, "c": 2}),)})
    new = Node("outer", {"parts": (Node("new-name", {"b": 1}),), "inner_tag": "new-name"})
    assert upgrades.upgraded(old, 1) == new
    assert upgrades.upgraded(old, archive.VERSION) == old


def test_the_parameters_come_back(tmp_path):
    given = {"by": "id", "max_gap": pd.Timedelta("2h"), "bounds": {"a": (None, 9.5)}, "na": [-1, np.inf], "seed": 3}
    imputer = gw.Imputer("mean", add_indicator=True, **given).fit(stations("pq", 40))
    assert_same_fills(imputer, tmp_path, stations("pq", 40, seed=5, missing=0.5))
    parameters = reloaded(imputer, tmp_path).get_params()
    assert parameters == imputer.get_params() | {"max_gap": "0 days 02:00:00"}


@pytest.mark.parametrize("groups", ["linked", "separate", "pooled"])
def test_an_ordinary_fill_can_be_saved_without_fitting_its_models_again(groups, tmp_path):
    data = stations("pq", 60)
    data.loc[data["id"] == "p", ["a", "b", "c"]] = sensors(60, missing=0).to_numpy()
    result = gw.reconstruct(data, "gaussian", by="id", groups=groups)
    used = {key: part.model for key, part in result._output.fitted.fills.parts.items() if part.model}
    model_file.save(result.fitted, tmp_path / "m")
    assert len(used) == 1
    assert all(result.fitted.fills.parts[key].model is model for key, model in used.items())
    again = reconstruct_with(model_file.load(tmp_path / "m"), data)
    pd.testing.assert_frame_equal(again.data, result.data, check_exact=True)
    pd.testing.assert_frame_equal(again.interval(0.8)[0], result.interval(0.8)[0])


def test_a_file_is_json_and_plain_arrays_and_holds_no_pooled_group_s_name(tmp_path):
    gw.Imputer(by="id", groups="pooled").fit(stations("pq", 80).replace({"p": "Mrs Smith"})).save(tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m") as zipped:
        text, *arrays = map(zipped.read, zipped.namelist())
    assert json.loads(text, parse_constant=pytest.fail)["version"] == 2
    assert b"Smith" not in text
    assert {np.load(io.BytesIO(array), allow_pickle=False).dtype.kind for array in arrays} <= set("biuf")


def test_loading_and_filling_need_no_scikit_learn(tmp_path):
    gw.Imputer().fit(sensors().to_numpy()).save(tmp_path / "m")
    code = (
        "import sys; from gapweave.io import model_file; from gapweave.api import reconstruct_with;"
        "reconstruct_with(model_file.load(sys.argv[1]), [[1, 38, None], [2, 37, 11]]); "
        "sys.exit('sklearn' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "m"], check=True)


plain = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5)
nested = st.recursive(
    plain, lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(plain, inner), max_leaves=8
)


@given(nested)
@settings(max_examples=40, derandomize=True, deadline=None)
def test_containers_come_back_as_they_were(value):
    content, arrays = encoded(value)
    assert repr(decoded(json.loads(json.dumps(content, allow_nan=False)), arrays)) == repr(value)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "good.gapweave"
    gw.Imputer("mean").fit(sensors(30)).save(path)
    return path


def zipped_again(model, path, edit=lambda members: None):
    with zipfile.ZipFile(model) as zipped:
        members = {name: zipped.read(name) for name in zipped.namelist()}
    edit(members)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, content in members.items():
            zipped.writestr(name, content)
    return path


def rewritten(model, path, old, new):
    """The model with other text in its JSON, and a checksum to match."""
    body, arrays, _ = archive.read(model)
    with path.open("wb") as stream:
        archive.write(stream, json.loads(json.dumps(body).replace(old, new)), arrays)
    return path


def test_a_file_that_was_zipped_again_still_loads(model, tmp_path):
    assert gw.Imputer.load(zipped_again(model, tmp_path / "m")).transform(NEW).notna().all(axis=None)


@given(data=st.data())
@settings(max_examples=150, derandomize=True, deadline=None)
def test_a_changed_or_missing_byte_is_refused_or_harmless(model, data):
    content = bytearray(model.read_bytes())
    at = data.draw(st.integers(0, len(content) - 1))
    content[at] ^= data.draw(st.integers(1, 255))
    (path := model.with_name("damaged")).write_bytes(content[: data.draw(st.sampled_from([at, None]))])
    try:
        loaded = model_file.load(path)
    except gw.DataError:
        return
    pd.testing.assert_frame_equal(
        *(reconstruct_with(each, NEW).data for each in (loaded, model_file.load(model))), check_exact=True
    )


def in_document(old, new):
    return lambda members: members.update({"model.json": members["model.json"].replace(old, new)})


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (in_document(b'"version": 2', b'"version": 3'), "version 3.*upgrade gapweave"),
        (in_document(b'"seed": 0', b'"seed": 1'), "damaged.*checksum"),
        (in_document(b"gapweave-model", b"other"), "not a gapweave model"),
        (lambda members: members.pop("model.json"), "not a gapweave model"),
        (lambda members: members.pop("arrays/0.npy"), "damaged"),
        (lambda members: members.update({"model.json": b"[" * 100_000}), "damaged"),
        (lambda members: members.update({"arrays/0.npy": bytes(30_000_000)}), "would unpack to 30,0"),
    ],
)
def test_other_archives_are_refused(model, tmp_path, edit, message):
    with pytest.raises(gw.DataError, match=message):
        gw.Imputer.load(zipped_again(model, tmp_path / "m", edit))


@pytest.mark.parametrize("content", [b"", b"time,a\n1,2\n", pickle.dumps({})])
def test_other_files_are_refused(tmp_path, content):
    with pytest.raises(gw.DataError, match="Cannot read the model"):
        gw.Imputer.load(tmp_path / "m")
    (tmp_path / "m").write_bytes(content)
    with pytest.raises(gw.DataError, match="not a gapweave model"):
        gw.Imputer.load(tmp_path / "m")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *(('"mean-model"', f'"{name}"') for name in ("this", "this.d", "np", "Panel", "linear_instead")),
        ('"method": "mean"', '"method": "this"'),
        ('"means"', '"modes"'),
    ],
)
def test_nothing_that_a_file_names_is_imported_or_called(model, tmp_path, old, new):
    with pytest.raises(gw.DataError, match="does not know"):
        gw.Imputer.load(rewritten(model, tmp_path / "m", old, new))
    assert "this" not in sys.modules


def test_an_array_of_objects_is_never_unpickled(model, tmp_path, monkeypatch):
    np.save(pickled := io.BytesIO(), np.array([{}]))
    monkeypatch.setattr(archive, "_packed", lambda _: pickled.getvalue())
    with pytest.raises(gw.DataError, match="not the plain numbers"):
        gw.Imputer.load(rewritten(model, tmp_path / "m", "", ""))


def test_a_failed_save_leaves_the_earlier_file(model, tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Custom(gw.methods.Linear):
        pass

    (path := tmp_path / "m").write_bytes(model.read_bytes())
    with pytest.raises(gw.OptionError, match="Only gapweave's own methods"):
        gw.Imputer(Custom()).fit(NEW).save(path)
    assert path.read_bytes() == model.read_bytes()
    assert list(tmp_path.iterdir()) == [path]
    with pytest.raises(gw.GapweaveError, match="Cannot write"):
        gw.Imputer.load(model).save(tmp_path / "absent" / "m")
