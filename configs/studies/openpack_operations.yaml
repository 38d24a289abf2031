# The ten steps of packing a box, from both wrists and the scanner's and printer's events.
data: openpack_operations
folds: {by: time}
models:
  sequence:
  sequence_no_context:
