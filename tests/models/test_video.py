import huggingface_hub
import pytest
import torch
from safetensors.torch import save_file
from torchvision.models import resnet18
from torchvision.transforms.functional import normalize

from har.errors import HarError
from har.grid import Grid
from har.models.checkpoint import Checkpoint
from har.models.spec import NetworkSpec
from har.models.video import VideoFrames
from har.recording import Origin, Schema, StreamInfo
from har.settings import read_config

GRID = Grid(0.2, 0.4)


def build(size=(32, 42), **settings):
    torch.manual_seed(0)
    schema = Schema(
        {"video": StreamInfo("video", ("r", "g", "b"), ("1",) * 3, 10, frame_shape=(*size, 3))},
        ("a", "b"),
    )
    return VideoFrames(schema, GRID, **settings).eval()


def clips(batch, frames, size=(32, 42), known=slice(None)):
    mask = torch.zeros(batch, frames, 1, dtype=torch.bool)
    mask[:, known] = True
    return {
        "video": (
            torch.randint(256, (batch, frames, *size, 3)).float() * mask[..., None, None],
            mask,
        )
    }


def test_resnet_features_are_torchvisions_averaged_over_known_frames(tmp_path, monkeypatch):
    published = resnet18().eval()
    save_file(published.state_dict(), tmp_path / "weights")
    monkeypatch.setattr(
        huggingface_hub, "try_to_load_from_cache", lambda *names: str(tmp_path / "weights")
    )
    encoder, inputs = build(), clips(1, 4, known=slice(3))
    encoder.load_pretrained()
    published.fc = torch.nn.Identity()
    pictures = inputs["video"][0][0, :3].permute(0, 3, 1, 2) / 255
    expected = published(normalize(pictures, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])).mean(0)
    torch.testing.assert_close(encoder(inputs)[0, 0], expected, atol=1e-4, rtol=1e-4)


def test_resnet_maps_show_where_a_picture_changed():
    encoder = build((96, 96), network="resnet18_maps")
    frames = torch.randint(256, (1, 1, 96, 96, 3)).repeat(1, 4, 1, 1, 1)
    frames[0, 2, :8, -8:] = 0
    mask = torch.ones(1, 4, 1, dtype=torch.bool)
    level, *changes = encoder({"video": (frames, mask)})[0, 0].view(-1, 6, 6)
    change = sum(changes)
    assert level.min() > 0 and change[0, 5] == change.max() > 0 and change[5, 0] == 0

    padded = torch.nn.functional.pad(frames, (0, 0, 0, 0, 0, 0, 2, 0))
    gap_first = torch.arange(6)[None, :, None] >= 2
    after_gap = encoder({"video": (padded, gap_first)})[0, 1]
    torch.testing.assert_close(after_gap, encoder({"video": (frames, mask)})[0, 0])


def test_weights_are_fetched_only_when_asked_and_offline_is_explained(monkeypatch):
    def offline(*names):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *names: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    build(network="small").load_pretrained()
    build(pretrained=False).load_pretrained()
    encoder = build()
    with pytest.raises(HarError, match="pretrained: false"):
        encoder.load_pretrained()


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("size", [(32, 42), (130, 174)])
def test_masked_padding_changes_nothing(training, size):
    encoder, padded = (
        build(size, network="small").train(training),
        clips(2, 16, size, known=slice(4, 12)),
    )
    plain = {"video": tuple(part[:, 4:12] for part in padded["video"])}
    found = encoder(padded)
    torch.testing.assert_close(found[:, 2:5], encoder(plain), atol=1e-5, rtol=1e-4)
    assert not found[:, 0].any() and not encoder(clips(1, 4, size, known=slice(0))).any()
    assert all(buffer.isfinite().all() for buffer in encoder.buffers())


def test_a_frame_reaches_only_as_far_as_declared():
    encoder, inputs = build(network="small"), clips(1, 22)
    before = encoder(inputs)
    inputs["video"][0][:, 5] = 0
    assert (encoder(inputs) != before).any(-1)[0].tolist() == [
        False,
        True,
        True,
        True,
        False,
        False,
        True,
        True,
        False,
        False,
    ]
    assert (encoder.look_back, encoder.look_ahead) == (5, 0)


def test_the_small_network_learns_the_direction_of_motion():
    """Both classes show the same frames, so only their order tells them apart."""

    def batch():
        labels, frames = torch.arange(16) % 2, torch.zeros(16, 4, 16, 16, 3)
        for clip, label, start in zip(frames, labels, torch.randint(10, (16,)), strict=True):
            for time in range(4):
                left = start + (time if label else 3 - time)
                clip[time, 4:12, left : left + 3] = 255
        return {"video": (frames, torch.ones(16, 4, 1, dtype=torch.bool))}, labels

    model = torch.nn.Sequential(build((16, 16), network="small"), torch.nn.Linear(128, 2)).train()
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(60):
        inputs, labels = batch()
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs)[:, 0], labels).backward()
        optimiser.step()
    inputs, labels = batch()
    assert model.eval()(inputs)[:, 0].argmax(-1).tolist() == labels.tolist()


@pytest.mark.parametrize("known", [slice(4, 12), slice(5, 6)])
def test_gaps_do_not_skew_training_at_fixed_shapes(monkeypatch, known):
    """As on a GPU, where other frames stand in for the gaps."""
    inputs = clips(1, 16, known=known)
    inputs["video"][0][:, known] = inputs["video"][0][:, known].clamp(min=200)
    seen = []
    encoder = build(network="small").train()
    encoder.network.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    expected = encoder(inputs)
    monkeypatch.setattr("har.models.video.exporting", lambda: True)
    found = encoder(inputs)
    assert len(seen[1]) == 16 and seen[1].min() >= 200
    assert torch.equal(found == 0, expected == 0)


@pytest.mark.parametrize("config", ["frozen", "end_to_end", "fusion"])
def test_the_shipped_models_read_every_camera(config, tmp_path):
    sizes = {"head": (32, 42), "room": (48, 32)}
    streams = {
        name: StreamInfo("video", ("r", "g", "b"), ("1",) * 3, 10, frame_shape=(*size, 3))
        for name, size in sizes.items()
    }
    video = read_config(config)["model"]["network"]["encoders"]["video"] | {"pretrained": False}
    spec = NetworkSpec.model_validate({"encoders": {"video": video}})
    Checkpoint.create(spec, Schema(streams, ("a", "b")), Origin("set")).save(tmp_path / "m.ckpt")
    network = Checkpoint.load(tmp_path / "m.ckpt").network
    inputs = {name: clips(1, 4, size)["video"] for name, size in sizes.items()}
    for name, size in sizes.items():
        changed = inputs | {name: clips(1, 4, size)["video"]}
        assert not torch.equal(network(changed)["classes"], network(inputs)["classes"])
