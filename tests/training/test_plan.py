"""What the plan chooses, what it may look at, and how long training then goes on."""

import csv
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st
from lightning import Trainer

from har.data import WindowDataModule
from har.errors import HarError
from har.models.checkpoint import read_card
from har.recording import Segment, Stream
from har.training import ActivityTask, Recipe
from har.training.optimiser import cosine_schedule
from har.training.rounds import round_ends, still_improving
from tests.stores import CLASSES, FLAGS, recording, tiny_store, write

STEP, REACH = "model.network.step", "model.network.head.reach"


def lasting(number, durations, seconds=300.0):
    """A recording whose classes take turns, each with its own duration."""
    segments, start = [], 0.0
    while start < seconds:
        for label, duration in zip(CLASSES, durations, strict=True):
            if start < seconds:
                end = min(start + duration, seconds)
                segments.append(Segment(start, end, label, attributes=FLAGS[label]))
            start += duration
    return replace(recording(f"r{number}", f"p{number}", number, seconds), segments=segments)


def planned(path, recordings, config="sequence", **options):
    data = WindowDataModule(write(path, recordings), fold=0)
    return ActivityTask.from_config(config, data, **options)


@pytest.mark.parametrize("durations", [(0.3, 1, 2), (2, 3, 4), (1, 15, 30)])
def test_the_briefest_class_has_steps_and_the_longest_is_in_view(tmp_path, durations):
    task = planned(tmp_path / "s.h5", [lasting(n, durations) for n in range(3)])
    step = task.card.grid.step
    assert min(durations) / step >= 2.5
    assert task.card.look_back * step >= max(durations) <= task.card.look_ahead * step
    assert task.batching.crop >= 2 * max(durations)
    assert task.plan.summary.cycle == pytest.approx(sum(durations))


def test_held_out_labels_change_nothing(tmp_path):
    others = [lasting(n, (2, 3, 4)) for n in (1, 2)]
    one = planned(tmp_path / "a.h5", [lasting(0, (2, 3, 4)), *others])
    other = planned(tmp_path / "b.h5", [lasting(0, (0.1, 0.1, 90)), *others])
    assert one.plan == other.plan


def test_a_given_setting_wins_and_the_rest_follow_it(tmp_path):
    made = [lasting(n, (2, 3, 4)) for n in range(3)]
    task = planned(tmp_path / "s.h5", made, overrides={REACH: 40})
    assert REACH not in task.plan.choices and task.card.network["head"]["reach"] == 40
    assert task.batching.crop == 80
    # Another head has none of the settings that the plan would give this one.
    dense = planned(tmp_path / "s.h5", made, overrides={"model.network.head.type": "dense"})
    assert dense.card.network["head"] == {"type": "dense"}
    with pytest.raises(HarError, match=r"recipe\.warmup"):
        planned(tmp_path / "s.h5", made, overrides={"model.recipe.warmup": "auto"})


def test_a_checkpoint_keeps_its_network_on_other_data(tmp_path):
    first = planned(tmp_path / "a.h5", [lasting(n, (0.3, 1, 2)) for n in range(3)])
    first.save(tmp_path / "m.ckpt")
    slow = [lasting(n, (1, 15, 30)) for n in range(3, 6)]
    assert planned(tmp_path / "b.h5", slow).card.grid != first.card.grid
    again = planned(tmp_path / "b.h5", slow, checkpoint=tmp_path / "m.ckpt")
    assert again.card.network == first.card.network


@pytest.mark.parametrize("config", ["frozen", "end_to_end"])
@pytest.mark.parametrize("backbone_reads", [None, "imu"])
def test_every_stream_moves_the_answer_within_a_causal_delay(tmp_path, config, backbone_reads):
    made = []
    for one in (recording(f"r{n}", f"p{n}", n) for n in range(3)):
        imu = one.streams["imu"]
        slower = Stream(imu.values[::2][::-1].copy(), imu.channels, imu.units, 20.0, "imu")
        made.append(replace(one, streams={**one.streams, "second": slower}))
    data = WindowDataModule(write(tmp_path / "s.h5", made), fold=0)
    one_stream = {"model.network.encoders.body.stream": backbone_reads}
    ActivityTask.from_config("pretrain", data, overrides=one_stream).save(tmp_path / "b.ckpt")
    causal = {"model.network.look_ahead": 0.5}
    task = ActivityTask.from_config(config, data, tmp_path / "b.ckpt", overrides=causal).eval()
    assert task.card.delay <= 0.5

    inputs = next(iter(data.train_dataloader()))["inputs"]
    before = task(inputs)["classes"]
    for name, (values, mask) in inputs.items():
        changed = {**inputs, name: (values + torch.randn_like(values), mask)}
        assert not torch.allclose(task(changed)["classes"], before, atol=1e-4), name


@given(st.integers(1, 200), st.integers(1, 5))
def test_each_round_about_doubles_the_epochs_and_anneals(max_epochs, per_epoch):
    ends = round_ends(max_epochs)
    assert ends[-1] == max_epochs and ends[0] <= 3
    assert all(2 * early <= late <= 2 * early + 1 for early, late in pairwise(ends))
    optimiser = torch.optim.SGD([torch.zeros(1)], lr=1)
    (rate,) = cosine_schedule(optimiser, [10 * per_epoch * end for end in ends], 0.1).lr_lambdas
    for start, end in pairwise([0, *ends]):
        rates = [rate(step) for step in range(10 * per_epoch * start, 10 * per_epoch * end)]
        assert np.max(rates) > 0.95 and rates[-1] < 0.02


@pytest.mark.parametrize(("min_gain", "epochs"), [(2, 4), (-2, 8)])
def test_rounds_go_on_while_they_pay_and_the_plan_is_kept(har, tmp_path, min_gain, epochs):
    store, out = tiny_store(tmp_path / "s.h5", 4, 10.0), tmp_path / "run"
    words = ["train", "--config", "sequence", "--data.store", store, "--out", out]
    words += ["--data.batching.per_epoch=1", f"--model.recipe.min_gain={min_gain}"]
    for _ in range(2):  # Run again, it has nothing more to do.
        said = har(*words, "--wandb.mode=disabled", "--data.batching.size=2").err
        for folder in (out, out / "extended"):
            with (folder / "metrics.csv").open() as file:
                assert len(list(csv.DictReader(file))) == epochs
    card, plan = read_card(out / "model.ckpt"), yaml.safe_load((out / "plan.yaml").read_text())
    assert plan == card.provenance["plan"] and plan[STEP] == card.grid.step
    assert f"step {card.grid.step}" in said and "data.batching.per_epoch" not in plan


def test_a_stock_trainer_runs_all_of_its_epochs(tmp_path):
    batching = {"per_epoch": 1, "size": 2}
    data = WindowDataModule(tiny_store(tmp_path / "s.h5", 4, 10.0), batching=batching)
    task = ActivityTask.from_config("sequence", data, overrides={"model.recipe.min_gain": 2})
    trainer = Trainer(max_epochs=8, barebones=True)
    trainer.fit(task, data)
    assert trainer.global_step == 8


def test_still_improving_means_that_the_last_round_paid():
    rounds = Recipe(schedule="rounds")
    assert still_improving([0.5, 0.6, 0.55, 0.7], 4, rounds)
    assert not still_improving([0.5, 0.6, 0.55, 0.605], 4, rounds)
    assert not still_improving([None, None], 2, rounds)


def test_a_backbone_is_pretrained_on_the_whole_windows_that_it_later_sees(tmp_path):
    data = WindowDataModule(tiny_store(tmp_path / "s.h5"), fold=0, batching={"augmentation": None})
    task = ActivityTask.from_config("pretrain", data).eval()
    task.connect(data, torch.device("cpu"))
    dataset = data.dataset("train")
    crops = next(iter(data.train_dataloader().sampler))
    first, excerpt = crops.firsts[0], data.excerpts(data.split.train)[crops.excerpts[0]]
    in_training = task.network.answer(dataset[crops]["inputs"])["attributes"][0].detach()
    in_use = task.predict_excerpt(excerpt).heads["attributes"][first : first + crops.steps]
    np.testing.assert_allclose(in_training, in_use, atol=1e-5)
