# Six people lift a box from the floor to a table and back: OptiTrack markers on the body, the box and the table.
terms: "Beca-Filip/box-lifting states no licence. Ask its authors before you share the data or a model trained on it."
source: Run `git clone https://github.com/Beca-Filip/box-lifting` and give that folder as --root.
recording: "{subject}/{take}"
streams:
  body:
    files: &markers "**/{subject:S*}/{take}_Markers.csv"
    kind: body
    markers: ["BODY:*"]
    rate: 100
  objects:
    files: *markers
    kind: objects
    markers: ["BOX:*", "TABLE:*"]
    rate: 100
labels:
  files: "**/{subject:S*}/{take}_Segmentation.xlsx"
  adapter: box_lifting
classes:
  [bend_to_floor, grasp_on_floor, lift, release_on_table, straighten, idle, reach_to_table, grasp_on_table, lower,
   release_on_floor, rise]
