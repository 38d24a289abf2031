# Gradient-boosted trees on statistics of each window.
base: forest
model:
  network:
    head: {type: xgboost}
