# A polynomial support vector machine on statistics of each window.
base: forest
model:
  network:
    head: {type: svm}
