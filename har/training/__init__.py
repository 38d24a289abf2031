"""The LightningModule, its callbacks and its loggers."""
