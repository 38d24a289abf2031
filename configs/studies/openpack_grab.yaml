# Grabbing during real packing work, from both wrists, scored on the grabbing paper's windows.
data: openpack_grab
folds: {by: time}
scoring: {window: 1.0, step: 0.3, rule: any, positive: grab}
common:
  model.network.without: [events]
paper:
  tables: grabbing
  stratified: {folds: 5, repeats: 3} # The paper's own folds, which leak, for the shallow models.
models:
  svm: &windows {data.batching: {rule: any, positive: grab}}
  forest: *windows
  mlp: *windows
  qda: *windows
  xgboost: *windows
  sequence:
