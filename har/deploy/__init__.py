"""Export, prediction and streaming."""
