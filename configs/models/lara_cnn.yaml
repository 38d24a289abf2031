# LARa's network at its published size (380 million weights), pretrained on LARa's attributes. It wants a GPU.
#   har prepare lara --root LARA --out lara.h5
#   har train --config lara_cnn --data.store lara.h5 --out runs/lara_cnn \
#     --data.folds '{test: [[S06, S13, S14]], validation: [S05, S11, S12]}' --data.fold 0
model:
  network:
    step: 0.125
    window: 1.0
    encoders:
      body: {type: temporal_cnn, scaling: lara}
    head: {type: attribute_rule}
  recipe: {lr: 0.0001, class_loss: 0, attribute_loss: 1, balance: 0, patience: 3}
data:
  batching: {crop: 8.0, size: 4, rule: majority} # 256 windows a step.
trainer: {max_epochs: 10}
