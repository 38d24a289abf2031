# Clips of 27 actions with depth video and an IMU. Odd people train and even people test.
data: utd_mhad
folds: {by: subject, test: [[2, 4, 6, 8]]}
models:
  end_to_end:
    base: fusion
    model.network.encoders.video: {network: small, frozen: false, width: 64, region: [0.22, 0.06, 0.78, 1]}
    data.batching: {size: 16, augmentation.brightness: 0} # A crop is a short clip, and brightness is depth.
  end_to_end_imu:
  end_to_end_video:
