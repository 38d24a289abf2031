"""Heads: from the joined features of all encoders to classes."""

from torch import Tensor, nn

from har.grid import Grid


class Head(nn.Module):
    """Built as `cls(width, classes, grid, max_ahead, **settings)`.

    `max_ahead` is how many later steps an output may depend on; None means no limit. `forward(features, present)`
    takes (batch, steps, width) and a bool (batch, steps) that is False where no stream has data. Absent steps beyond
    either end must give the same result as no steps. It returns `classes`, logits (batch, steps, classes), and may
    add `embedding` (batch, steps, embedding_width) and `stages` (stages, batch, steps, classes), earlier logits that
    are trained too.
    """

    look_back: int = 0
    look_ahead: int = 0
    embedding_width: int = 0


class DenseHead(Head):
    """Classifies each step alone, through one hidden layer."""

    def __init__(
        self, width: int, classes: int, grid: Grid, max_ahead: int | None, hidden: int = 128, dropout: float = 0.2
    ) -> None:
        super().__init__()
        self.embedding_width = hidden
        self.hidden = nn.Sequential(nn.Linear(width, hidden), nn.ReLU())
        self.output = nn.Sequential(nn.Dropout(dropout), nn.Linear(hidden, classes))

    def forward(self, features: Tensor, present: Tensor) -> dict[str, Tensor]:
        embedding = self.hidden(features)
        return {"classes": self.output(embedding), "embedding": embedding}
