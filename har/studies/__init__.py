"""Models x folds x seeds, on this machine or a cluster."""
