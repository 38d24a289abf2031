# Trimmed clips of 27 actions by 8 people: an IMU and depth video.
terms: "UTD-MHAD (Chen, Jafari and Kehtarnavaz, ICIP 2015): public domain, according to the paper."
source: >-
  Download the archives of UTD-MHAD from its authors' page and unpack them under --root. Depth must be video:
  docs/public-data.md shows how to convert the published arrays.
recording: "{action}_s{subject}_t{trial}"
streams:
  imu:
    files: "**/{action:a*}_s{subject}_t{trial}_inertial.mat"
    kind: imu
    variable: d_iner
    columns: [acc.x, acc.y, acc.z, gyro.x, gyro.y, gyro.z]
    units: {acc: g, gyro: deg/s}
    file_rate: 50
  video:
    files: "**/{action:a*}_s{subject}_t{trial}_depth.mp4"
    kind: video
    size: 64
    rate: 10
labels:
  tag: action
