"""The `pl` target: hw-native-sys/pypto, whose programs are InCore kernels and an Orchestration function."""
