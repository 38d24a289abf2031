# The recommended model: it labels every step of a long span, from all streams but video pixels.
model:
  network:
    step: 0.1
    encoders:
      motion: {type: motion}
    head: {type: dilated}
  # The first epochs serve to calibrate on validation data; `extend` then learns from that data too.
  recipe: {lr: 0.008, muon_lr: 1.875, weight_decay: 0.05, smoothness: 0.15, extend: 6, decode: true}
data:
  batching: {crop: 25, size: 8, per_epoch: 80, augmentation: {}}
trainer: {max_epochs: 2}
