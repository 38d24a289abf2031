# Every GPU of this machine, a process each. They divide each batch, so raise data.batching.size to keep them busy.
base: gpu.yaml
trainer: {devices: -1}
