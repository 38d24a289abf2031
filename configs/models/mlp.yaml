# scikit-learn's multi-layer perceptron on statistics of each window.
base: forest
model:
  network:
    head: {type: mlp}
