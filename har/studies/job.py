"""Running one job: train, predict the held-out data, and record it all."""

import gc
import time
import traceback
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from har.data.store import Store
from har.errors import HarError
from har.evaluation.prediction import Prediction
from har.evaluation.scores import Scoring, Tally, metrics, pooled, tally
from har.files import atomic, clear_partials, write_json, write_text
from har.grid import Grid
from har.report import plots
from har.studies.plan import VERSION, Job
from har.studies.training import train
from har.training.fit import Session, Watch
from har.training.inference import predictions
from har.training.tracking import Run

TIMELINES = 4


def attempt(job: Job, watch: Watch | None = None) -> str:
    """Why `job` failed, or nothing. An OSError, such as a full disk, would fail the next job too, and is raised."""
    (job.folder / "error.txt").unlink(missing_ok=True)
    try:
        run_job(job, watch)
    except HarError as error:
        return str(error)
    except OSError:
        raise
    except Exception as error:
        write_text(job.folder / "error.txt", traceback.format_exc())
        return f"{type(error).__name__}: {error} (see {job.folder / 'error.txt'})"
    finally:
        gc.collect()  # Lightning's objects refer to one another, and so would keep the job's data.
    return ""


def run_job(job: Job, watch: Watch | None = None) -> None:
    """Run or resume `job`, unless a process that was at it has finished it. `watch` is given each epoch's metrics."""
    with job.lock:
        if job.stale:
            raise HarError(f"{job.folder} holds a run with other settings. Run the command again to set it aside.")
        if not job.done:
            clear_partials(job.folder)
            _run(job, watch)


def _run(job: Job, watch: Watch | None) -> None:
    """`job.json` gains `seconds` last of all, which marks the job as done."""
    plan, study = job.plan, job.plan.study
    record = {"version": VERSION, "key": job.key, "study": study.name, "name": job.model, "seed": job.seed}
    record |= {"fold": job.fold, "validate": plan.validate, "store": plan.store.fingerprint, **job.config.model_dump()}
    write_json(job.folder / "job.json", record | {"split": vars(job.split)})
    details = {"group": f"{study.name}/{job.model}", "job_type": "fold", "tags": [study.name, job.model]}
    with Run(study.wandb).open(plan.out, job.name, record, **details) as run:
        began = time.perf_counter()
        session = Session(job.folder, run=run, title=job.name, watch=watch)
        model, data = train(plan, job.config, job.seed, job.split, session)
        seconds = time.perf_counter() - began
        model.save(job.folder / "model.ckpt", None if study.wandb.checkpoints else plan.out)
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
    run.confusion(classes, counts["confusion"].tolist())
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
