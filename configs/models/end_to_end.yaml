# The frozen model with everything trained. Set the backbone's `weights` to null to start from random ones.
base: frozen
model:
  network:
    encoders:
      body: {frozen: false, provides: both}
  recipe: {backbone_lr: 0.3, attribute_loss: 1}
