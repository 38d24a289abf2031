"""Running one job: train, predict the held-out data, and record it all."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from har.data.store import Store
from har.evaluation.prediction import Prediction
from har.evaluation.scores import Scoring, Tally, metrics, pooled, tally
from har.files import atomic, write_json
from har.grid import Grid
from har.report import plots
from har.studies.plan import VERSION, Job
from har.studies.training import train
from har.training.fit import Session
from har.training.inference import predictions
from har.training.tracking import Run

TIMELINES = 4


def run_job(job: Job) -> None:
    """Run or resume `job`. Its `job.json` gains `seconds` last of all, which marks it as done."""
    plan, study = job.plan, job.plan.study
    record = {"version": VERSION, "key": job.key, "study": study.name, "name": job.model, "seed": job.seed}
    record |= {"fold": job.fold, "validate": plan.validate, "store": plan.store.fingerprint, **job.config.model_dump()}
    write_json(job.folder / "job.json", record | {"split": vars(job.split)})
    details = {"group": f"{study.name}/{job.model}", "job_type": "fold", "tags": [study.name, job.model]}
    with Run(study.wandb).open(plan.out, job.name, record, **details) as run:
        began = time.perf_counter()
        model, data = train(plan, job.config, job.seed, job.split, Session(job.folder, run=run, title=job.name))
        seconds = time.perf_counter() - began
        model.save(job.folder / "model.ckpt")
        found = list(predictions(model, data.excerpts(job.split.test)))
        save_predictions(job.folder / "predictions.npz", found)
        _log_scores(run, found, plan.store, study.scoring, "validation_fold" if plan.validate else "test")
        if study.wandb.checkpoints:
            run.artifact(job.folder / "model.ckpt", f"{study.name}-{job.name}")
    provenance = {key: model.card.provenance.get(key) for key in ("versions", "backbones", "epochs")}
    outcome = {"temperature": float(model.network.temperature), "delay": model.card.delay, "seconds": seconds}
    write_json(job.folder / "job.json", job.record | provenance | outcome)


def tallies(found: Sequence[Prediction], store: Store, scoring: Scoring) -> list[Tally]:
    return [tally(prediction, store[prediction.recording], store.schema, scoring) for prediction in found]


def _log_scores(run: Run, found: Sequence[Prediction], store: Store, scoring: Scoring, role: str) -> None:
    counts, classes = pooled(tallies(found, store, scoring)), store.schema.classes
    scores = metrics(counts, store.schema)
    run.summarise({f"{role}/{name}": value for name, value in scores.items()})
    columns = ("precision", "recall", "f1")
    rows = [[name, *(scores[f"{c}/{name}"] for c in columns)] for name in classes if f"f1/{name}" in scores]
    run.table("classes", ("class", *columns), rows)
    run.figure("confusion", lambda: plots.confusion(counts["confusion"][:, :-1], classes))
    if not store.schema.clips:
        run.figure("timeline", lambda: plots.timeline(timeline_rows(found[:TIMELINES], store), classes))


def timeline_rows(found: Sequence[Prediction], store: Store) -> dict[str, list]:
    rows: dict[str, list] = {}
    for prediction in found:
        rows[f"{prediction.recording} true"] = list(store[prediction.recording].segments)
        rows.setdefault(f"{prediction.recording} predicted", []).extend(prediction.segments(store.schema.classes))
    return rows


def save_predictions(path: Path, found: Sequence[Prediction]) -> None:
    arrays = {
        "recording": np.array([one.recording for one in found]),
        "grid": np.array([found[0].grid.step, found[0].grid.window]),
        "sizes": np.array([(one.first, len(one.labels), len(one.edges)) for one in found]),
        "labels": np.concatenate([one.labels for one in found]),
        "edges": np.concatenate([one.edges for one in found]),
        **{name: np.concatenate([one.heads[name] for one in found]) for name in found[0].heads},
    }
    with atomic(path) as partial:
        np.savez(partial, allow_pickle=False, **arrays)


def load_predictions(path: Path) -> list[Prediction]:
    with np.load(path) as file:
        grid, (firsts, steps, edges) = Grid(*file["grid"].tolist()), file["sizes"].T
        heads = [name for name in ("classes", "attributes") if name in file]
        parts = {name: np.split(file[name], np.cumsum(steps)) for name in ("labels", *heads)}
        parts["edges"] = np.split(file["edges"], np.cumsum(edges))
        return [
            Prediction(
                name, grid, int(firsts[i]), {h: parts[h][i] for h in heads}, parts["labels"][i], parts["edges"][i]
            )
            for i, name in enumerate(file["recording"].tolist())
        ]
