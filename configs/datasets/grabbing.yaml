# The picking recordings of Diete et al. (2017): a watch, first-person video, and BORIS labels for two cameras.
# One folder per recording, such as P1/in_view_01. The cases are in_view, out_of_view, looking and arm_movement.
# Every device has its own clock. Each BORIS file marks the end of the alignment gesture, which the gyroscope shows too.
terms: "Diete, Sztyler, Weiland and Stuckenschmidt (2017): ask the authors for the terms."
source: >-
  The authors announced the data at http://sensor.informatik.uni-mannheim.de. Put each recording in a folder
  PERSON/CASE_NUMBER under --root, or make simulated ones with `har simulate grabbing`.
recording: "{subject}/{case}_{take}"
streams:
  watch:
    kind: imu
    rate: 50
    join:
      acc: {files: "**/{subject}/{case}_{take:[0-9]*}/SDC_*SensorAccelerometerData.csv", units: m/s^2}
      gyro: {files: "**/{subject}/{case}_{take:[0-9]*}/SDC_*SensorGyroscopeData.csv", units: rad/s}
      mag: {files: "**/{subject}/{case}_{take:[0-9]*}/SDC_*SensorMagneticFieldData.csv", units: uT}
  video:
    files: &camera "**/{subject}/{case}_{take:[0-9]*}/first_person.mp4"
    kind: video
    size: 112
    rate: 10
    clock: &first_person
      mark: alignment
      files: &first_labels
        - "**/{subject}/{case}_{take:[0-9]*}/first_person.boris"
        - "**/{subject}/{case}_{take:[0-9]*}/first_person.csv"
  image:
    files: *camera
    kind: features
    rate: 10
    clock: *first_person
labels: # A grab is what either camera shows as one.
  - files: *first_labels
    clock: {mark: alignment}
  - files:
      - "**/{subject}/{case}_{take:[0-9]*}/third_person.boris"
      - "**/{subject}/{case}_{take:[0-9]*}/third_person.csv"
    clock: {mark: alignment}
classes: [none, grab]
map: {"grab*": grab, "*": none}
background: none
