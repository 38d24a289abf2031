"""`har select-context`: the selections of `har.baselines.context` on a file of embeddings."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from har.baselines.context import CONTEXT, QUESTIONS, answer, fold_of, selection_blocks
from har.baselines.embeddings import Embeddings
from har.baselines.settings import Search
from har.data.folds import Folds, whole
from har.errors import HarError, listing
from har.report.page import Section, Table, write_blocks, write_page


def select_context(
    file: Embeddings,
    out: Path,
    folds: Folds,
    search: Search,
    unit: str | None = None,
    base: Sequence[str] | None = None,
    seed: int = 0,
    allow: Collection[str] = (),
) -> str:
    """Write `out/selection.html` and its tables, and return the tables as text."""
    whole(file.store)  # It stops if nothing is labelled.
    sets = [*(base or file.usual_sets), *(name for name in CONTEXT if name in file.sets)]
    network, windows = file.network(sets, {"type": "qda"}, allow), file.windows(sets)
    groups = np.array([one.subject if folds.by == "subject" else one.run for one in file.store.recordings.values()])
    notices = file.notices(network)
    divided = [
        fold_of(network, windows[train], groups, windows[np.any(list(held.values()), axis=0)])
        for train, held in file.divided(folds, network)
    ]
    out.mkdir(parents=True, exist_ok=True)
    found = {
        name: selection
        for name, question in QUESTIONS.items()
        if unit in (None, question.unit)
        and (selection := answer(question, network.features, divided, len(network.schema.classes), search, seed))
    }
    if not found:
        raise HarError(
            f"{file.path} has no context to choose from, only {listing(file.sets)}. "
            "Its store needs a stream of kind `objects`, or for whole objects one of kind `events`."
        )
    blocks = selection_blocks(found, network.schema)
    write_blocks(out, blocks)
    sections = [Section("Which context matters", list(blocks.values()))]
    write_page(out / "selection.html", f"Context selection: {file.card.origin.name}", sections, " ".join(notices))
    tables = [f"{block.caption}\n{block.as_text()}\n" for block in blocks.values() if isinstance(block, Table)]
    return "\n".join([*tables, " ".join([*notices, f"See {out / 'selection.html'}"])])
