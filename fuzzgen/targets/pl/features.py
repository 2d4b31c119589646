"""The features that pl supports."""

_NAMES = """
reductions broadcasts matmul
for_loop carry_swap carry_rotate carry_pass init_reuse zero_trips one_trip loop_sequence nested_loops unroll
if_index if_data if_results
slice reshape transpose concat moving_offsets view_of_view alias stored_view scratch_sources partial_output
tails valid_shape fillpad dynamic_dims rank1 rank3
fp16 bf16 int32 casts select runtime_scalars index_arithmetic negative_index functions
matmul_loop matmul_branch matmul_transposed matmul_batch mixed_kernel
call_loop call_branch several_outputs inout called_twice scalar_arguments inline
nested_calls subscripts keywords reused_names annotations
gather scatter gather_rows scatter_rows segments moe_finalize moe_re_routing
while_loop break continue pipeline parallel assemble tensor_level jit explicit_yield
"""
FEATURES = frozenset(_NAMES.split())
