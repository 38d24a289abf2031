"""The store, folds, batches, augmentation and the DataModule."""
