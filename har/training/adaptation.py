"""`har adapt`: fitting a trained model to a new worker or place, with evidence that it helped."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from har.data.datamodules import WindowDataModule
from har.data.folds import (
    Piece,
    clear_of,
    labelled_seconds,
    seconds_of,
    segments_in,
    separate_unlabelled,
)
from har.data.provenance import learned_from, seen_by
from har.data.store import Store
from har.errors import HarError, listing
from har.evaluation.decoding import Decoder
from har.evaluation.prediction import Prediction
from har.file_kinds import Kind
from har.files import STORE_SUFFIXES
from har.models.checkpoint import Checkpoint
from har.models.engine import best_device
from har.models.heads import DirectHead, FittedHead
from har.outputs import check_output
from har.recording import Segment, name_key
from har.training.evidence import Adaptation, Evidence, HeldOut, probabilities_in
from har.training.fine_tuning import blended, fine_tuned
from har.training.new_classes import extended_decoder, with_classes
from har.training.pseudo_labels import Labels, decoder_shares, pseudo_labels
from har.training.self_training import mixed, sample_of
from har.training.task import ActivityTask

FOLDS = 3
STEPS, NEW_CLASS_STEPS, UNLABELLED_STEPS = 60, 120, 200
SHARES = (0.25, 0.5, 1.0)  # Of the way from the old weights to the fine-tuned ones.
CAUTIOUS_SHARE = 0.5  # The most, where labels cannot show what the rest of the way would cost.
F1_NOISE = 0.01
MIN_RIVAL_SHARE = 0.02  # A class wrongly given to more of the labelled time is not spared.
AUGMENTATION = 0.5  # Of its usual strength, with labels: the model is to fit just this person.
LABELLED_SHARE = 0.5  # Of the crops.
KEPT = 0.8  # Of each class's pseudo-labelled segments.
MAX_UNLABELLED_SECONDS = 3600.0


def adapt(
    checkpoint: Path | str,
    data: Store | Path | str,
    out: Path | str | None = None,
    root: Path | str | None = None,
    *,
    seed: int = 0,
    allow: Collection[str] = (),
) -> Adaptation:
    """Train a model on from its weights, with a few labelled minutes or none.

    Labels that the model does not know become new classes. If held-out labels show that training
    does not help, the result keeps the old weights, and says so.

    Args:
        checkpoint: A trained neural model.
        data: A store, or a manifest by its path or shipped name.
        out: The checkpoint to write, if any.
        root: The folder of a manifest's files; by default the manifest's own.
        seed: Decides crops and augmentation.
        allow: Your own encoders and heads that the checkpoint may build.
    """
    if out is not None:
        check_output(out, Kind.ADAPTED_MODEL, inputs=[checkpoint])
    task = ActivityTask.load_from_checkpoint(checkpoint, allow=allow)
    if isinstance(task.network.head, FittedHead | DirectHead):
        raise HarError(
            f"{checkpoint} has a {task.network.spec.head.type} head, which gradients cannot train. "
            "Adapt a model such as `sequence`, or fit this one again on all the data."
        )
    task.card = task.model.noting(provenance={"started_from": Path(checkpoint).name}).card
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        if not isinstance(data, Store) and Path(data).suffix.lower() not in STORE_SUFFIXES:
            from har.ingest import prepare_store

            data, root = prepare_store(data, Path(folder, "store.h5"), root), None
        module = WindowDataModule(data, root=root, seed=seed, cache=folder)
        adaptation = _Adapter(task, module).run()
    if out is not None:
        adaptation.model.save(out)
    return adaptation


class _Adapter:
    """One adaptation. `task` holds the old weights throughout, and gains any new classes."""

    def __init__(self, task: ActivityTask, data: WindowDataModule) -> None:
        self.task, self.data, self.store = task, data, data.store
        self.device = best_device()
        task.connect(data, self.device)
        everything = [Piece(one.id, 0.0, one.duration) for one in self.store.recordings.values()]
        self.labelled, unlabelled = separate_unlabelled(self.store, everything)
        random = np.random.default_rng(data.seed)
        self.unlabelled = sample_of(unlabelled, MAX_UNLABELLED_SECONDS, random)
        self.labels = {piece: segments_in(self.store, piece) for piece in self.labelled}
        self.counts = Counter(segment.label for segment in _all(self.labels))
        self.known = task.card.schema.classes
        self.new = [name for name in self.counts if name not in self.known]

    def run(self) -> Adaptation:
        """Adapt, and write the evidence into the card."""
        model, evidence = self._with_labels() if self.labelled else self._without_labels()
        if not evidence.share:  # The data has still decided which weights these are.
            entries = learned_from(self.store, self.labelled + self.unlabelled)
            model = model.having_seen(entries, "validated_on")
        model = model.inheriting([replace(model.card, origin=self.store.origin)])
        simulated = model.card.origin.simulated or self.store.origin.simulated
        provenance = {**model.card.provenance, "adaptation": asdict(evidence)}
        origin = replace(model.card.origin, simulated=simulated)
        card = replace(model.card, origin=origin, provenance=provenance)
        return Adaptation(Checkpoint(model.network.cpu(), card), evidence)

    def _with_labels(self) -> tuple[Checkpoint, Evidence]:
        """Cross-validate over the labelled segments, and then learn from all of them."""
        self._check_labels()
        predictions = self._predict(self.task.model, self.labelled)
        before = HeldOut(self.known, self.new)
        before.add(predictions, self.labels)
        if self.new:
            self._add_classes(predictions)
            self.unlabelled = []  # The old model would label the new classes' time wrongly.
        guessed = self._pseudo_labels(self.unlabelled)
        rivals = before.wrong_shares >= MIN_RIVAL_SHARE

        unchecked = [name for name in self.known if name not in self.counts]
        # One or two examples of a class are learned by rote, which holding them out cannot show.
        well_shown = all(self.counts[name] >= FOLDS for name in self.known)
        shares = [share for share in SHARES if share <= CAUTIOUS_SHARE or well_shown]
        after = {share: HeldOut(self.known, self.new) for share in shares}
        for held, rest in _folds(self.labels):
            tuned = self._train({**rest, **guessed}, rivals)
            for share in shares:
                candidate = blended(self.task.model, tuned, share)
                after[share].add(self._predict(candidate, self.labelled), held)
        share = self._best_share(before, after)
        model = self.task.model
        if share:
            model = blended(model, self._train({**self.labels, **guessed}, rivals), share)

        seen = seen_by(self.task.card.provenance, self.store)
        return model, Evidence(
            share=share,
            before=before.scores,
            after=after[share or shares[0]].scores,
            labelled_seconds=labelled_seconds(self.store, self.labelled),
            unlabelled_seconds=seconds_of(guessed),
            seen_before=seconds_of(clear_of(self.store, self.labelled, seen))
            < seconds_of(self.labelled),
            new_classes=self.new,
            unchecked_classes=unchecked,
        )

    def _without_labels(self) -> tuple[Checkpoint, Evidence]:
        """Learn from the model's own labels. All that can be measured is how much changed."""
        guessed = self._pseudo_labels(self.unlabelled)
        if not any(guessed.values()):
            raise HarError(
                "The model can label too little of this data to learn from. Give more of it, or "
                "see what `har predict` says is wrong with it."
            )
        tuned = self._train(guessed, np.zeros(len(self.known), bool))
        model = blended(self.task.model, tuned, CAUTIOUS_SHARE)
        old, new = (self._predict(one, [*guessed]) for one in (self.task.model, model))
        differs = np.concatenate([old[piece].labels != new[piece].labels for piece in guessed])
        seconds, changed = seconds_of(guessed), float(differs.mean())
        return model, Evidence(CAUTIOUS_SHARE, unlabelled_seconds=seconds, relabelled=changed)

    def _check_labels(self) -> None:
        spellings = {name_key(name): name for name in self.known}
        for name in self.new:
            if name_key(name) in spellings:
                raise HarError(
                    f"The label {name!r} looks like the model's class "
                    f"{spellings[name_key(name)]!r}. Use `map` in the manifest."
                )
            if self.counts[name] < 2:
                raise HarError(
                    f"The model does not know {name!r}, and one segment is too few to learn and "
                    "to check a class. Label more of it, or use `map` or `ignore` in the manifest."
                )
        if not self.counts.keys() & set(self.known):
            raise HarError(
                f"The labels have none of the model's classes ({listing(self.known, 6)}), which it "
                "would forget. Label some of those too, or use `map` in the manifest."
            )
        if self.counts.total() < FOLDS:
            raise HarError(
                f"It takes {FOLDS} labelled segments to check an adaptation, and there are "
                f"{self.counts.total()}. Label more, or give the recordings without labels."
            )

    def _add_classes(self, predictions: Mapping[Piece, Prediction]) -> None:
        mistaken_for = np.zeros((len(self.new), len(self.known)))
        for piece, segments in self.labels.items():
            for segment in segments:
                if segment.label in self.new:
                    probabilities = probabilities_in(predictions[piece], segment)
                    mistaken_for[self.new.index(segment.label)] += probabilities.sum(0)
        mistaken_for /= mistaken_for.sum(1, keepdims=True)
        model = with_classes(self.task.model, self.new, mistaken_for)
        self.task = ActivityTask(model, self.task.recipe, self.task.batching).eval()
        self.task.connect(self.data, self.device)
        card = model.card
        if card.decoder:
            sequences = self.data.targets(self.labelled).sequences()
            fitted = Decoder.fit(sequences, len(card.schema.classes), card.grid.step)
            self.task.card = replace(card, decoder=extended_decoder(card.decoder, fitted))

    def _pseudo_labels(self, pieces: Sequence[Piece]) -> Labels:
        decoder = self.task.card.decoder
        shares = decoder_shares(decoder) if decoder else None
        return pseudo_labels(self.task, self.data, pieces, shares, KEPT)

    def _predict(self, model: Checkpoint, pieces: Sequence[Piece]) -> dict[Piece, Prediction]:
        task = ActivityTask(model).eval().to(self.device)
        predictions = map(task.predict_excerpt, self.data.excerpts(pieces))
        return dict(zip(pieces, predictions, strict=True))

    def _train(self, labels: Labels, rivals: np.ndarray) -> Checkpoint:
        """The old weights, fine-tuned on these labels alone.

        Args:
            labels: True labels of labelled pieces, and pseudo-labels of unlabelled ones.
            rivals: (classes,) those that must be unlearned in places, even if they have no label.
        """
        shown = {segment.label for segment in _all(labels)}
        spared = []
        for name, is_rival in zip(self.task.card.schema.classes, rivals, strict=True):
            spared.append(name not in shown and not is_rival)
        labelled = [piece for piece in self.labelled if labels[piece]]
        unlabelled = [piece for piece in labels if piece not in self.labels]
        self.data.labels = labels
        pieces = mixed(labelled, unlabelled, LABELLED_SHARE)
        if not labelled:
            return fine_tuned(self.task, self.data, pieces, UNLABELLED_STEPS, spared)
        steps = NEW_CLASS_STEPS if self.new else STEPS
        return fine_tuned(self.task, self.data, pieces, steps, spared, AUGMENTATION)

    def _best_share(self, before: HeldOut, after: Mapping[float, HeldOut]) -> float:
        """That with the least loss, of those that are better than the old weights; else 0."""
        better = {}
        for share, held_out in after.items():
            scores = held_out.scores
            holds = scores["macro_f1"] >= before.scores["macro_f1"] - F1_NOISE
            if holds and scores["log_loss"] < before.scores["log_loss"]:
                better[scores["log_loss"]] = share
        if not better and self.new:
            raise HarError(
                f"With {listing(self.new)} added, the model is worse on held-out labels than "
                "before, so none was written. Label more of each class."
            )
        return better[min(better)] if better else 0.0


def _all(labels: Labels) -> Iterable[Segment]:
    for segments in labels.values():
        yield from segments


def _folds(labels: Labels) -> list[tuple[Labels, Labels]]:
    """For each fold, the held-out segments and the rest. Each class's are dealt in turn."""
    places = []
    for piece, segments in labels.items():
        places += [(segment.label, piece, number) for number, segment in enumerate(segments)]
    places.sort()
    folds = []
    for fold in range(FOLDS):
        taken = {place[1:] for place in places[fold::FOLDS]}
        held: Labels = {piece: [] for piece in labels}
        rest: Labels = {piece: [] for piece in labels}
        for piece, segments in labels.items():
            for number, segment in enumerate(segments):
                role = held if (piece, number) in taken else rest
                role[piece].append(segment)
        folds.append((held, rest))
    return folds
