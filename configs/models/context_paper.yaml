# The context paper's model: a fixed backbone's attributes and window means of context, into a shallow classifier.
# Outside a study, give `weights` a checkpoint. docs/context-paper.md has the variants.
model:
  network:
    step: 1.0
    encoders:
      body: {type: temporal_cnn, weights: backbone, frozen: true}
      raw: {type: means, kinds: [objects]}
      distances: {type: distances}
    head: {type: qda}
data:
  batching: {rule: majority}
