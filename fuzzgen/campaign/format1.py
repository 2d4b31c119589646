"""Reads a config with the feature list of format 1, so that an old campaign can be resumed."""

from fuzzgen.config.load import Config

_FEATURES = """
    alias annotations assemble bf16 break broadcasts call_branch call_loop called_twice carry_pass carry_rotate
    carry_swap casts concat continue dynamic_dims explicit_yield fillpad for_loop fp16 functions gather gather_rows
    if_data if_index if_results index_arithmetic init_reuse inline inout int32 jit keywords loop_sequence matmul
    matmul_batch matmul_branch matmul_loop matmul_transposed mixed_kernel moe_finalize moe_re_routing moving_offsets
    negative_index nested_calls nested_loops one_trip operators parallel partial_output pipeline rank1 rank3
    reductions reshape retile reused_names runtime_scalars scalar_arguments scatter scatter_rows scratch_sources
    segments select several_outputs slice stored_view subscripts tails tensor_level transpose unroll valid_shape
    view_of_view while_loop zero_trips
""".split()  # noqa: SIM905 (a list would take a line for each)


def as_read_then(config: Config) -> Config:
    """`all` and the groups have gained features since, which changes the hash of the same file."""
    then = (entry.model_copy(update={"features": entry.features.intersection(_FEATURES)}) for entry in config.entries)
    return Config(tuple(then))
