# Trimmed clips of 8 people: colour video and an IMU. The video comes first, so clips without one are left out.
terms: "UTD-MHAD (Chen, Jafari and Kehtarnavaz, ICIP 2015): public domain, according to the paper."
source: >-
  Download the archives of UTD-MHAD from its authors' page and unpack them under --root. The RGB and inertial ones
  are needed.
recording: "{action}_s{subject}_t{trial}"
streams:
  video:
    files:
      - "**/{action:a*}_s{subject}_t{trial}_color.mp4"
      - "**/{action:a*}_s{subject}_t{trial}_color.avi"
    kind: video
    size: 112
    rate: 10
  imu:
    files: "**/{action:a*}_s{subject}_t{trial}_inertial.mat"
    kind: imu
    variable: d_iner
    columns: [acc.x, acc.y, acc.z, gyro.x, gyro.y, gyro.z]
    units: {acc: g, gyro: deg/s}
    file_rate: 50
labels:
  tag: action
