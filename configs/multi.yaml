# Multi-kernel programs in all three modes. They avoid the known bugs, so they pass on any seed.
seed: 42
shape: [32, 64]
num_instances: 3
cases:
  - name: seq_basic
    description: two kernels in a row
    mode: sequential
    num_kernels: 2
    shape: [128, 128]

  - name: seq_advanced
    description: reductions, broadcasts and matmul
    mode: sequential
    num_kernels: [2, 3]
    enable_advanced_ops: true

  - name: branch_basic
    description: kernels on shared inputs, joined by a merge kernel
    mode: branching
    num_kernels: [2, 3]
    tensor_init_type: range

  - name: branch_shapes
    description: kernels with different input shapes
    mode: branching
    num_kernels: 3
    input_shapes_list:
      - [[64, 64], [64, 1]]
      - [[32, 64], [64, 32]]
      - [[64, 64], [1, 64]]

  - name: mixed_advanced
    description: a graph with forks and chains
    mode: mixed
    num_kernels: [3, 4]
    enable_advanced_ops: true

  - name: mixed_exact
    description: small integers, compared bit for bit
    mode: mixed
    numerics: exact
    enable_advanced_ops: true

  - name: control_flow
    description: loops that carry values, and branches
    mode: sequential
    num_kernels: 2
    enable_for_loop: true
    enable_if_else: true

  - name: views
    description: slices, reshapes, transposes and joins
    mode: branching
    num_kernels: 2
    features: [slice, reshape, transpose, concat, assemble]
