# The parts of the board's protocol that are not known. These values are fuzzgen's own guess,
# and have not met a real board. Change a copy, and pass it with `fuzzgen bench --profile FILE`.
format: 1

# Called with [<name>] before a model is loaded. null: the board needs no such call.
# An error from it fails the row only if a model is known to be loaded.
delete_method: delete_model

# The params of the inference call. $inputs stands for all the inputs, one list item each.
infer_params: [$inputs]
# One input: any YAML value, with $base64, $bytes (a list of numbers), $lid and $shape filled in.
input: $base64

# The keys and list positions that lead from the reply's result to the time. []: the result itself.
time_path: [time_ms]
# s, ms, us or ns
time_unit: ms
