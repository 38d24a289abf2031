# Train on the processor, even where there is a GPU.
trainer: {accelerator: cpu, devices: 1, precision: 32-true}
