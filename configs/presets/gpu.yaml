# One GPU in mixed precision. Up to 4 GB of samples stay on it, and four processes read a larger store.
trainer: {accelerator: cuda, devices: 1}
data: {memory: 4, workers: 4}
