# LARa's temporal CNN at a size that trains on a CPU, learning the data's attributes, or else its classes.
# A study runs this inside each fold for encoders whose `weights` is `backbone`.
model:
  network:
    step: 0.1
    window: auto # The grid's, and not the encoder's own, so that these short crops hold whole windows.
    encoders:
      body: {type: temporal_cnn, rate: 20, filters: 8, hidden: 96, dropout: 0.1}
    head: {type: attribute_rule}
  recipe: {lr: 0.002, class_loss: 0, attribute_loss: 1}
data:
  batching:
    crop: 1.0
    size: 24
    per_epoch: 50
    augmentation: {speed: 0.25, turn: 20, scale: 0.1, marker_shift: 0.02}
trainer: {max_epochs: 5}
