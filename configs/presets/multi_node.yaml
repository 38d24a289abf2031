# For `srun` or `torchrun`, which give the numbers of nodes and GPUs. Stores on a shared disk need more readers.
base: multi_gpu.yaml
data: {workers: 8}
