"""Running one job: train, predict the held-out data, and record it all."""

import gc
import time
import traceback

from har.errors import HarError
from har.evaluation.scores import metrics, pooled
from har.files import clear_partials, write_json, write_text
from har.models.card import Card
from har.studies.backbones import train_model
from har.studies.breakdown import Breakdown, Unit
from har.studies.experiment import VERSION, Job
from har.studies.prediction_files import save_predictions
from har.training.callbacks import EpochWatcher
from har.training.fitting import RunOptions
from har.training.tracking import RunLogger, open_run

# What `job.json` takes from the provenance in the model's card, where that has it.
TRAINING_FACTS = ("epochs", "still_improving", "training_seconds", "pretraining_seconds")
PROVENANCE = ("versions", "backbones", "plan", *TRAINING_FACTS)


def attempt(job: Job, watch: EpochWatcher | None = None) -> str:
    """Run or resume a job, and return why it failed, or nothing.

    An `OSError`, such as a full disk, would fail the next job too, and so is raised.

    Args:
        job: It is skipped if a process that was at it has finished it.
        watch: Is given each epoch's metrics.
    """
    error_file = job.folder / "error.txt"
    error_file.unlink(missing_ok=True)
    try:
        with job.lock:
            if job.stale:
                raise HarError(
                    f"{job.folder} holds a run with other settings. Run the command again to set "
                    "it aside."
                )
            if not job.done:
                clear_partials(job.folder)
                _run(job, watch)
    except HarError as error:
        return str(error)
    except OSError:
        raise
    except Exception as error:
        write_text(error_file, traceback.format_exc())
        return f"{type(error).__name__}: {error} (see {error_file})"
    finally:
        gc.collect()  # Lightning's objects refer to one another, and so would keep the job's data.
    return ""


def _run(job: Job, watch: EpochWatcher | None) -> None:
    """`job.json` gains `seconds` last of all, which marks the job as done."""
    experiment, study, folder = job.experiment, job.experiment.study, job.folder
    record = {
        "version": VERSION,
        "key": job.key,
        "study": study.name,
        "name": job.model,
        "seed": job.seed,
        "fold": job.fold,
        "validate": experiment.validate,
        "store": experiment.store.fingerprint,
        **job.config.model_dump(),
    }
    write_json(folder / "job.json", record | {"split": vars(job.split)})
    tags = [study.name, job.model]
    details = {"group": f"{study.name}/{job.model}", "job_type": "fold", "tags": tags}
    with open_run(study.wandb, experiment.out, job.name, record, folder, **details) as logger:
        began = time.perf_counter()
        options = RunOptions(folder, logger=logger, title=job.name, watch=watch)
        task, data = train_model(experiment, job.config, job.seed, job.split, options)
        seconds = time.perf_counter() - began
        # A checkpoint that goes to W&B must be whole.
        task.model.save(folder / "model.ckpt", None if study.wandb.checkpoints else experiment.out)

        task.to(data.spec.device)
        predictions = [task.predict_excerpt(one) for one in data.test_excerpts(job.split.test)]
        save_predictions(folder / "predictions.npz", predictions)
        role = "validation_fold" if experiment.validate else "test"
        _log_training(logger, task.card)
        _log_scores(logger, Breakdown(predictions, experiment.store, study.scoring), role)
        if study.wandb.checkpoints:
            logger.log_model(folder / "model.ckpt", f"{study.name}-{job.name}")

    provenance = task.card.provenance
    outcome = {"epochs": None} | {key: provenance[key] for key in PROVENANCE if key in provenance}
    outcome["streams"] = list(task.card.schema.streams)
    outcome["temperature"] = float(task.network.temperature)
    outcome |= {"delay": task.card.delay, "seconds": seconds}
    write_json(folder / "job.json", job.record | outcome)


def _log_training(logger: RunLogger, card: Card) -> None:
    facts = {key: card.provenance[key] for key in TRAINING_FACTS if key in card.provenance}
    plan = {f"plan/{key}": value for key, value in card.provenance.get("plan", {}).items()}
    logger.log_summary({"streams": ", ".join(card.schema.streams), **facts, **plan})


def _log_scores(logger: RunLogger, breakdown: Breakdown, role: str) -> None:
    if logger.run is None:
        return
    schema, counts = breakdown.store.schema, pooled(breakdown.tallies)
    scores = metrics(counts, schema)
    logger.log_summary({f"{role}/{name}": value for name, value in scores.items()})
    columns, rows = ("precision", "recall", "f1"), []
    for name in schema.classes:
        if f"f1/{name}" in scores:
            rows.append([name, *(scores[f"{column}/{name}"] for column in columns)])
    logger.log_rows("classes", ("class", *columns), rows)
    logger.log_confusion(schema.classes, counts["confusion"].tolist())
    _log_scores_by(logger, breakdown, "person", "people")
    _log_scores_by(logger, breakdown, "recording", "recordings")
    if not schema.clips:
        logger.log_figure("timeline", breakdown.worst_timelines())


def _log_scores_by(logger: RunLogger, breakdown: Breakdown, unit: Unit, table: str) -> None:
    columns = list(dict.fromkeys([breakdown.headline, "macro_f1", "accuracy"]))
    rows = []
    for name, scores in breakdown.scores_by(unit).items():
        rows.append([name, *map(scores.get, columns)])
    logger.log_rows(table, (unit, *columns), rows)
