# What `har sweep` tries for the `frozen` model. All trials share each fold's pretrained backbone.
model.recipe.lr: {low: 0.0005, high: 0.01, log: true}
model.recipe.weight_decay: {low: 0.001, high: 0.3, log: true}
model.network.head.hidden: [64, 128, 256]
model.network.head.dropout: {low: 0.0, high: 0.5}
