# The clips of UTD-MHAD that have colour video, through ImageNet's ResNet-18. Odd people train and even people test.
data: utd_mhad_rgb
folds: {by: subject, test: [[2, 4, 6, 8]]}
common: {trainer.max_epochs: 2, model.recipe.extend: 2, data.batching: {size: 8, per_epoch: 30}}
models:
  frozen:
    base: fusion
    model.network.encoders.video.region: [0.25, 0.1, 0.75, 0.85] # Where the person stands.
  frozen_video:
  end_to_end:
    base: frozen
    model.network.encoders.video.frozen: false
    model.recipe.backbone_lr: 0.05
  end_to_end_imu:
  end_to_end_video:
