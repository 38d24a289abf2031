# The recommended model: it labels every step of a long span, from all streams but video pixels.
model:
  network:
    step: 0.1
    encoders:
      motion: {type: motion}
    head: {type: dilated}
  recipe: {lr: 0.004, smoothness: 0.1, decode: true}
data:
  batching: {crop: 20, size: 8, per_epoch: 50, augmentation: {}}
trainer: {max_epochs: 8}
