# LARa's optical mocap: 22 body segments at 200 Hz, 8 classes and 19 attributes.
terms: "LARa: see Zenodo record 3862782 for its licence."
source: >-
  Download the optical mocap (OMoCap) archive of LARa from https://zenodo.org/records/3862782, unpack it, and give
  that folder as --root.
recording: "{scenario}_{subject}_{take}_{annotation}"
run: "{scenario}_{subject}_{take}" # Two annotation passes show the same motion, so they share a fold.
skip: "**/IMU*/**/*" # The IMU files have the same names.
streams:
  body:
    files: # The raw Vicon export where there is one, else the annotation tool's copy.
      - "**/{scenario:L??}_{subject:S??}_{take:R??}.csv"
      - "**/{scenario:L??}_{subject:S??}_{take:R??}_{annotation:A??_N??}_norm_data.csv"
    kind: body
    markers:
      [head, head_end, L_collar, L_elbow, L_femur, L_foot, L_humerus, L_tibia, L_toe, L_wrist, L_wrist_end, lower_back,
       R_collar, R_elbow, R_femur, R_foot, R_humerus, R_tibia, R_toe, R_wrist, R_wrist_end, root]
    up: z
    rate: 200
labels:
  files: "**/{scenario:L??}_{subject:S??}_{take:R??}_{annotation:A??_N??}_labels.csv"
  optional: true
classes: [standing, walking, cart, handling_upwards, handling_centred, handling_downwards, synchronization]
ignore: [none]
