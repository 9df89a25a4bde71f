compiler: str
nvcc: str
cuda_architectures: str
instruction_sets: dict[str, int]
kernels: list[str]
