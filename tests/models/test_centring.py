"""A model meets LARa's skeleton only in the frame that it learned from."""

import shutil
from dataclasses import replace

import pytest

import har as package
from har.cli import main
from har.data.store import Store
from har.errors import HarError
from har.ingest.manifest import load_manifest
from har.models.checkpoint import Checkpoint
from har.models.spec import NetworkSpec
from tests.deploy import families
from tests.recordings import write_manifest
from tests.released.conftest import ARCHIVE

CNN = {"type": "temporal_cnn", "window": 1.0, "rate": 20, "filters": 2, "hidden": 4}
SPEC = {"step": 1.0, "encoders": {"body": CNN}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A centred store and a raw one, a model of each, and one that, as in 0.1.0, does not say."""
    folder = tmp_path_factory.mktemp("centring")
    main(["simulate", "lara", "--out", str(folder / "d"), "--subjects", "1", "--seconds", "10"])
    content = load_manifest("lara").model_dump(mode="json", exclude_unset=True)
    for name in ("centred", "raw"):
        content["streams"]["body"]["centred"] = name == "centred"
        manifest = write_manifest(folder / "d", **content)
        store = package.prepare_store(manifest, folder / f"{name}.h5")
        (recording,) = store.recordings.values()
        model = families.checkpoint(SPEC, recording, store.origin, store.schema.classes)
        model.save(folder / f"{name}.ckpt")
    unsaid = dict(store.origin.reading["body"])
    del unsaid["centred"]
    model.noting(origin=replace(store.origin, reading={"body": unsaid})).save(folder / "old.ckpt")
    return folder


@pytest.mark.parametrize("command", ["predict", "embed"])
@pytest.mark.parametrize(
    ("model", "suits", "other"),
    [("old", "raw", "centred"), ("raw", "raw", "centred"), ("centred", "centred", "raw")],
)
def test_a_store_in_another_frame_is_refused(har, folder, tmp_path, command, model, suits, other):
    words = (command, folder / f"{model}.ckpt")
    refused = har(*words, folder / f"{other}.h5", "--out", tmp_path / "out", status=1)
    assert "relative to the lower back" in refused.err
    har(*words, folder / f"{suits}.h5", "--out", tmp_path / "out")


def test_a_backbone_of_another_frame_is_refused(folder):
    store = Store(folder / "centred.h5")
    body = {"type": "temporal_cnn", "weights": str(folder / "old.ckpt")}
    spec = NetworkSpec.model_validate({"step": 1.0, "encoders": {"body": body}})
    with pytest.raises(HarError, match="relative to the lower back"):
        Checkpoint.create(spec, store.schema, store.origin)


def test_an_imported_network_takes_either(har, folder, tmp_path):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    for name in ("centred", "raw"):
        model, store = tmp_path / "models/lara_mocap.ckpt", folder / f"{name}.h5"
        har("predict", model, store, "--out", tmp_path / "segments.csv")


def test_it_is_neither_scored_nor_adapted_in_another_frame(har, folder, tmp_path):
    model, store = folder / "old.ckpt", folder / "centred.h5"
    options = ("--config", "sequence", "--checkpoint", model, "--data.store", store)
    for words in (("eval", *options), ("train", *options), ("adapt", model, store)):
        refused = har(*words, "--out", tmp_path / words[0], status=1)
        assert "relative to the lower back" in refused.err
