// Makes the wheel's interpreter do what the generated code does.
#include <algorithm>
#include <cstring>
#include <functional>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <stdexcept>
#include <utility>

#include "tap.h"

#define ARGUMENTS_OF_CALL NPU("15CallOpAttribute16GetLinearArgListEv")
#define EVALUATE_CALL \
    NPU("14EvaluateSymbol20EvaluateSymbolicCallERKSsRKSt6vectorIxSaIxEERKS4_INS0_14SymbolicScalarESaIS9_EE")
#define PLACE_TENSOR \
    NPU("19FunctionInterpreter16AllocateDataViewERNS0_13FunctionFrameERKSt10shared_ptrINS0_13LogicalTensorEES8_")
#define PLACE_IN_OPERAND                                                                              \
    NPU("19FunctionInterpreter23ExecuteInplaceOperationERNS0_13FunctionFrameERNS0_9OperationEi" VIEWS \
        "S9_EERSB_")

void run_operation(void *, Call *) asm(RUN_OPERATION);
std::string opcode(Operation *, bool) asm(OPCODE);
const void *arguments_of_call(void *) asm(ARGUMENTS_OF_CALL);
long long evaluate_call(void *, const std::string &, const std::vector<long long> &, const void *) asm(EVALUATE_CALL);
Tensor output_operand(Operation *, size_t);
std::shared_ptr<View> place_tensor(void *, void *, const Tensor &, const Tensor &);
void place_in_operand(void *, void *, Operation *, int, const Views &, Views &) asm(PLACE_IN_OPERAND);
Tensor slice(LogicalTensor *, Function &, const Dims &, const Dims &);
int memory_of(LogicalTensor *);

namespace {

thread_local const void *task_arguments;  // Of the task that is running.

// The passes give these ops more outputs, which only the device's library uses. The interpreter asserts that
// they have one.
const std::set<std::string> WITH_SCRATCH_OUTPUTS = {"BITWISEXORS", "EXP2", "SIGN", "SIGNBIT", "ISFINITE"};

const std::map<std::string, size_t> INDEXED_OPERAND = {{"GATHER", 0}, {"INDEX_PUT", 0}, {"INDEX_OUTCAST", 2}};

constexpr int UNIFIED_BUFFER = 0;

bool is_whole(const View &view) { return view.shape() == view.buffer()->shape(); }

void widen_if_whole(View &view) {
    if (is_whole(view)) view.valid() = view.shape();
}

bool is_same_memory(const View &in, const View &out) {
    return is_whole(in) && is_whole(out) && in.bytes().size() == out.bytes().size();
}

size_t element_size(const View &view) {
    const Dims &shape = view.buffer()->shape();
    return view.bytes().size() / std::accumulate(shape.begin(), shape.end(), 1L, std::multiplies<>());
}

char *element_of(const View &view, const Dims &place) {
    long position = 0;
    for (size_t axis = 0; axis < place.size(); axis++)
        position = position * view.buffer()->shape()[axis] + view.offset()[axis] + place[axis];
    return &view.bytes().at(position * element_size(view));
}

// `place` has the leading axes that are chosen so far.
void for_each_place(const Dims &shape, const std::function<void(Dims)> &visit, Dims place = {}) {
    if (place.size() == shape.size()) return visit(place);
    for (place.push_back(0); place.back() < shape[place.size() - 1]; place.back()++) for_each_place(shape, visit, place);
}

void repeat_along_last_axis(const View &column, const View &out) {
    for_each_place(out.valid(), [&](Dims place) {
        char *to = element_of(out, place);
        place.back() = 0;
        std::copy_n(element_of(column, place), element_size(out), to);
    });
}

void fill_with_lowest_float(const View &view) {
    const float lowest = -std::numeric_limits<float>::infinity();
    for_each_place(view.shape(), [&](Dims place) { std::memcpy(element_of(view, place), &lowest, sizeof lowest); });
}

// On chip, code generation reads only a view's constant offset. ReplaceTensor leaves the symbolic one relative to a tile.
void use_constant_offset_on_chip(const Call &call) {
    Tensor view = WHEEL(output_operand, OUTPUT_OPERAND)(call.operation(), 0);
    if (WHEEL(memory_of, MEMORY_OF)(view.get()) == UNIFIED_BUFFER) call.out().at(0)->offset() = view->offset();
}

void run_in_wheel(void *interpreter, Call *call) {
    try {
        WHEEL(run_operation, RUN_OPERATION)(interpreter, call);
    } catch (const std::exception &error) {
        if (!before_passes) throw;
        // Some valid shapes are put right only by the passes, so the compiled program may still be sound.
        record("early_error", error.what());
    }
}

void run_with_first_copy_of_column(void *interpreter, Call *call) {
    long &width = call->in().at(1)->valid().back();
    const long repeated = std::exchange(width, std::min(width, 1L));
    run_in_wheel(interpreter, call);
    width = repeated;
}

void run_for_survey(void *interpreter, Call *call) {
    if (!before_passes) throw std::runtime_error("The survey must see where the wheel reports an error.");
    show("call", call, nullptr);
    WHEEL(run_operation, RUN_OPERATION)(interpreter, call);
}

}  // namespace

void run_operation(void *interpreter, Call *call) {
    if (show) return run_for_survey(interpreter, call);
    if (!is_measured) return WHEEL(run_operation, RUN_OPERATION)(interpreter, call);
    const std::string name = WHEEL(opcode, OPCODE)(call->operation(), false);
    Views &in = call->in(), &out = call->out();
    if (WITH_SCRATCH_OUTPUTS.count(name)) out.resize(1);
    // A tensor with several writers is left without a valid shape in the middle passes.
    for (Views *views : {&in, &out})
        for (auto &view : *views)
            if (view->valid().empty()) view->valid() = view->shape();
    // The passes repeat a column to fill a block of 32 bytes. The interpreter allows for that in other broadcasts.
    if (name == "EXPANDEXPDIF" && in.at(0)->valid().back() != in.at(1)->valid().back())
        return run_with_first_copy_of_column(interpreter, call);
    // The interpreter repeats a column only if it has two axes.
    if (name == "BRCB" && out.at(0)->shape().size() > 2) return repeat_along_last_axis(*in.at(0), *out.at(0));
    // topk keeps the k best of each tile in a padded list. The device merges k of each, the interpreter the padding too.
    if ((name == "MRGSORT" || name == "TILEDMRGSORT") && element_size(*out.at(0)) == sizeof(float))
        fill_with_lowest_float(*out.at(0));
    if (before_passes) return run_in_wheel(interpreter, call);
    if (name == "VIEW") use_constant_offset_on_chip(*call);
    // A reshape of a whole buffer moves nothing. The interpreter would pack the valid part that was written last.
    if (name == "RESHAPE" && is_same_memory(*in.at(0), *out.at(0))) {
        std::memmove(out[0]->bytes().data(), in[0]->bytes().data(), in[0]->bytes().size());
        return;
    }
    // These ops index a whole tensor in global memory. The interpreter would narrow it to the tile that was
    // written last.
    if (auto indexed = INDEXED_OPERAND.find(name); indexed != INDEXED_OPERAND.end()) {
        widen_if_whole(*in.at(indexed->second));
        if (name != "GATHER") widen_if_whole(*out.at(0));
    }
    run_in_wheel(interpreter, call);
}

// The interpreter asks for an op's name as it runs the op, which tells the survey where the op is. The survey also
// gets a slice of the op's tensor, at the offset that layout.py expects.
std::string opcode(Operation *operation, bool with_tile) {
    std::string name = WHEEL(opcode, OPCODE)(operation, with_tile);
    if (show && before_passes && name == "VIEW") {
        Tensor whole = WHEEL(output_operand, OUTPUT_OPERAND)(operation, 0);
        show("view op", operation, WHEEL(slice, SLICE)(whole.get(), *running, {1, 1}, {3, 5}).get());
    }
    return name;
}

// Code generation puts a view where the view's own tensor says. The interpreter of 0.2.0 takes the offset from the op,
// where it is relative to an operand that may be a view itself.
void place_in_operand(void *interpreter, void *frame, Operation *operation, int position, const Views &in, Views &out) {
    static const bool can_place = find_in_wheel(PLACE_TENSOR);
    if (!is_measured || before_passes || !can_place || WHEEL(opcode, OPCODE)(operation, false) != "VIEW")
        return WHEEL(place_in_operand, PLACE_IN_OPERAND)(interpreter, frame, operation, position, in, out);
    Tensor view = WHEEL(output_operand, OUTPUT_OPERAND)(operation, position);
    out.push_back(WHEEL(place_tensor, PLACE_TENSOR)(interpreter, frame, view, nullptr));
}

// The interpreter asks for a task's arguments as it allocates each op's outputs.
const void *arguments_of_call(void *call) { return task_arguments = WHEEL(arguments_of_call, ARGUMENTS_OF_CALL)(call); }

// The passes turn an op's scalar, such as the diagonal of tril, into an argument of the task. The interpreter can
// fetch an argument only as the offset of an operand, which lies one after the operand's base.
long long evaluate_call(void *symbols, const std::string &name, const std::vector<long long> &operands,
                        const void *arguments) {
    auto evaluate = WHEEL(evaluate_call, EVALUATE_CALL);
    if (!is_measured || name != "RUNTIME_COA_GET_PARAM") return evaluate(symbols, name, operands, arguments);
    return evaluate(symbols, "RUNTIME_COA_GET_PARAM_OFFSET", {1, operands.at(0) - 1, 0}, task_arguments);
}
