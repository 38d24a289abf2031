# LARa's five IMUs. Not everyone wore them, so one person is left out at a time.
data: lara_imu
folds: {by: subject}
models:
  sequence:
