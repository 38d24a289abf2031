# Twenty people pick and place boxes and rods at three heights. The poses are estimated from video.
terms: "BehnooshParsa/MTL-ERA states no licence. Ask its authors before you share the data or a model trained on it."
source: Run `git clone https://github.com/BehnooshParsa/MTL-ERA` and give its folder Data/UW as --root.
recording: "{subject}"
streams:
  body: &poses
    files: "**/Poses/{subject}_pose3d.npy"
    kind: body
    # The source does not say which side is left.
    columns:
      [ankle_1, ankle_2, knee_1, knee_2, hip_1, hip_2, wrist_1, wrist_2, elbow_1, elbow_2, shoulder_1, shoulder_2,
       neck, head, spine]
    units: m
    up: z
    file_rate: 10
    max_gap: 0
  objects: # No object is tracked. The context is where the camera sees the hips and wrists.
    <<: *poses
    kind: objects
    markers: ["hip_*", "wrist_*"]
labels:
  files: "**/Labels/ClassNumber/{subject}.npy"
map:
  0: none_walk_none_none
  1: none_stand_reach_top
  2: box_stand_pick-up_top
  3: box_stand_place_mid
  4: none_stand_none_none
  5: rod_stand_pick-up_top
  6: rod_stand_place_mid
  7: box_stand_pick-up_mid
  8: rod_stand_pick-up_mid
  9: none_bend_none_none
  10: rod_bend_pick-up_low
  11: box_bend_place_low
  12: rod_bend_place_low
  13: box_stand_place_top
  14: rod_stand_place_top
  15: box_bend_pick-up_low
  16: box_walk_hold_none
classes:
  - none_walk_none_none
  - none_stand_reach_top
  - box_stand_pick-up_top
  - box_stand_place_mid
  - none_stand_none_none
  - rod_stand_pick-up_top
  - rod_stand_place_mid
  - box_stand_pick-up_mid
  - rod_stand_pick-up_mid
  - none_bend_none_none
  - rod_bend_pick-up_low
  - box_bend_place_low
  - rod_bend_place_low
  - box_stand_place_top
  - rod_stand_place_top
  - box_bend_pick-up_low
  - box_walk_hold_none
attributes: # The classes that have each one. A class is named object_motion_manipulation_height.
  box: ["box_*"]
  rod: ["rod_*"]
  walk: ["*_walk_*"]
  stand: ["*_stand_*"]
  bend: ["*_bend_*"]
  reach: ["*_reach_*"]
  pick-up: ["*_pick-up_*"]
  place: ["*_place_*"]
  hold: ["*_hold_*"]
  low: ["*_low"]
  mid: ["*_mid"]
  top: ["*_top"]
