"""Networks as plain torch modules, and their checkpoints."""
