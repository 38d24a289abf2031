# Clips of 27 actions with depth video and an IMU. Odd people train and even people test.
data: utd_mhad
folds: {by: subject, test: [[2, 4, 6, 8]]}
models:
  sequence:
