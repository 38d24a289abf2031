# Quadratic discriminant analysis on statistics of each window.
base: forest
model:
  network:
    head: {type: qda}
