# Hand gestures of two people in a continuous stream: three sensors on one arm, in the sensors' raw units.
terms: "ActRecTut (Bulling, Blanke and Schiele, ACM Computing Surveys 2014): non-commercial use only."
source: Run `git clone https://github.com/andreas-bulling/ActRecTut` and give its folder Data as --root.
recording: "{subject}_gesture"
streams:
  hand: &sensor
    files: &data "**/{subject}_gesture/data.mat"
    kind: imu
    variable: data
    file_rate: 32
    columns:
      [hand_acc.x, hand_acc.y, hand_acc.z, hand_gyro.x, hand_gyro.y,
       lower_acc.x, lower_acc.y, lower_acc.z, lower_gyro.x, lower_gyro.y,
       upper_acc.x, upper_acc.y, upper_acc.z, upper_gyro.x, upper_gyro.y]
    rename: {hand_acc: acc, hand_gyro: gyro}
    channels: [acc, gyro]
  lower_arm:
    <<: *sensor
    rename: {lower_acc: acc, lower_gyro: gyro}
  upper_arm:
    <<: *sensor
    rename: {upper_acc: acc, upper_gyro: gyro}
labels:
  files: *data
  variable: labels
classes: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12] # 1 is no gesture.
