# Every feature, on small shapes. Each case draws its own subset of them. `fuzzgen fuzz` uses this by default.
seed: 1
features: all
shape: any
cases:
  - name: single
    description: one kernel, so that small cases stay common
    num_instances: 40
    num_kernels: 1
    num_ops_range: [2, 8]

  - name: exact
    description: small integers, compared bit for bit
    num_instances: 20
    numerics: exact
    num_kernels: [1, 2]
    num_ops_range: [2, 7]

  - name: sequential
    num_instances: 20
    mode: sequential
    num_kernels: [2, 3]
    num_ops_range: [1, 5]

  - name: branching
    num_instances: 10
    mode: branching
    num_kernels: 2
    num_ops_range: [1, 5]

  - name: mixed
    num_instances: 10
    mode: mixed
    num_kernels: 3
    num_ops_range: [1, 4]
