# What `har sweep` tries for the `sequence` model: a list is a choice, and `low` and `high` are a range.
model.recipe.lr: {low: 0.001, high: 0.01, log: true}
model.recipe.muon_lr: [null, 1, 2, 4]
model.recipe.weight_decay: {low: 0.001, high: 0.3, log: true}
model.recipe.balance: [0.0, 0.25, 0.5, 0.75]
model.network.head.channels: [32, 48, 64, 96]
model.network.head.dropout: {low: 0.0, high: 0.4}
