// Reads whole tensors out of the interpreter of pypto 0.2.0, after the passes. docs/cann.md gives the method.
//
// The wheel runs the program once before the passes, a step (one trip of one loop body) at a time.
// We note those steps, and later replay them in order on one set of buffers, so that what a compiled step
// writes is what the next one reads. Findings go to a journal, which tap.py reads.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "hooks.h"

// ---- The wheel's private layouts. A struct that we never copy has its leading fields only.

using Dims = std::vector<long>;
struct Function;
struct Operation;
struct LogicalTensor {
    std::map<std::string, void *> attributes;
    bool is_boundary;
    int subgraph;
    std::shared_ptr<void> raw;
    Dims offset;
};
using Tensor = std::shared_ptr<LogicalTensor>;
struct Buffer {
    std::vector<char> bytes;
    void *device;
    int dtype;
    Dims shape;
};
struct View {
    std::shared_ptr<Buffer> buffer;
    Dims shape, valid, offset, stride;
    long size;
    bool spilled, axes_combined;
};
using Views = std::vector<std::shared_ptr<View>>;
struct Operands {
    Views in, out;
};
struct Call {
    void *frame, *interpreter;
    Operation *operation;
    Views *in, *unused, *out;
};
struct Capture;  // The operands and loop indices of one step.
using Captures = std::unordered_map<Function *, std::vector<std::shared_ptr<Capture>>>;

#define VIEWS "RKSt6vectorISt10shared_ptrINS0_17LogicalTensorDataEESaI"
#define RUN_BEFORE_PASSES \
    NPU("12FlowVerifier17VerifyTensorGraphEPNS0_8FunctionE" VIEWS "S7_EESB_SB_RKS5_INS0_17TensorSlotManagerEE")
#define RUN_AFTER_PASS NPU("12FlowVerifier10VerifyPassEPNS0_8FunctionEiRKSs")
#define COMPARE NPU("12FlowVerifier12VerifyResultERKSsSs" VIEWS "S7_EESB_ff")
#define FIND_CALLEES NPU("12FlowVerifier22UpdateInterpreterCacheEv")
#define DESCRIBE_ERROR NPU("12FlowVerifier13ParseErrorMsgESs")
#define RUN_CONTROL_FLOW \
    NPU("19FunctionInterpreter18ExecuteControlFlowEPNS0_8FunctionERNS0_28FunctionControlFlowExecutionE")
#define SNAPSHOT NPU("18FunctionIODataPair24CopyWithLinkRelationshipERS1_RKS1_")
#define RUN_OPERATION NPU("20OperationInterpreter16ExecuteOperationEPNS0_23ExecuteOperationContextE")
#define VALID_PARTS NPU_CONST("20OperationInterpreter16GetValidDataViewE" VIEWS "S5_EE")
#define OPCODE NPU_CONST("9Operation12GetOpcodeStrEb")
#define ARGUMENTS_OF_CALL NPU("15CallOpAttribute16GetLinearArgListEv")
#define EVALUATE_CALL \
    NPU("14EvaluateSymbol20EvaluateSymbolicCallERKSsRKSt6vectorIxSaIxEERKS4_INS0_14SymbolicScalarESaIS9_EE")
#define OUTPUT_OPERAND NPU_CONST("9Operation16GetOutputOperandEm")
#define PLACE_TENSOR \
    NPU("19FunctionInterpreter16AllocateDataViewERNS0_13FunctionFrameERKSt10shared_ptrINS0_13LogicalTensorEES8_")
#define PLACE_IN_OPERAND                                                                              \
    NPU("19FunctionInterpreter23ExecuteInplaceOperationERNS0_13FunctionFrameERNS0_9OperationEi" VIEWS \
        "S9_EERSB_")
#define MEMORY_OF NPU_CONST("13LogicalTensor21GetMemoryTypeOriginalEv")
#define RUN_PASS NPU("4Pass3RunERNS0_8FunctionERKSsS5_m")

void run_before_passes(void *, Function *, const Views &, const Views &, const Views &, const void *)
    asm(RUN_BEFORE_PASSES);
void run_after_pass(void *, Function *, int, const std::string &) asm(RUN_AFTER_PASS);
bool compare(void *, const std::string &, std::string, const Views &, const Views &, float, float) asm(COMPARE);
void find_callees(void *) asm(FIND_CALLEES);
std::string describe_error(void *, std::string) asm(DESCRIBE_ERROR);
void run_control_flow(void *, Function *, Captures &) asm(RUN_CONTROL_FLOW);
void snapshot(Operands &, const Operands &) asm(SNAPSHOT);
void run_operation(void *, Call *) asm(RUN_OPERATION);
Views valid_parts(void *, const Views &) asm(VALID_PARTS);
std::string opcode(Operation *, bool);
const void *arguments_of_call(void *) asm(ARGUMENTS_OF_CALL);
long long evaluate_call(void *, const std::string &, const std::vector<long long> &, const void *) asm(EVALUATE_CALL);
Tensor output_operand(Operation *, size_t);
std::shared_ptr<View> place_tensor(void *, void *, const Tensor &, const Tensor &);
void place_in_operand(void *, void *, Operation *, int, const Views &, Views &) asm(PLACE_IN_OPERAND);
int memory_of(LogicalTensor *);
unsigned run_pass(void *, Function &, const std::string &, const std::string &, size_t) asm(RUN_PASS);

namespace {

// ---- The journal: records of a line "kind body size", then that many bytes.

FILE *journal;
int body = -1;  // Counts the loop bodies that have steps, in the order in which they are compiled.

void begin_record(const char *kind, size_t size) { fprintf(journal, "%s %d %zu\n", kind, body, size); }

void record(const char *kind, const std::string &text) {
    begin_record(kind, text.size());
    fwrite(text.data(), 1, text.size(), journal);
    fflush(journal);  // The next thing to happen may be a crash.
}

// ---- The replay.

// When to replay. A number from 0 up means after every pass of that body. tap.py has the same values.
constexpr int AT_END = -1, AFTER_EACH_BODY = -2;
constexpr char LAST_PASS[] = "CodegenPreproc";
int watched = AT_END;

struct Step {
    Function *function;
    std::shared_ptr<Capture> capture;
};
std::vector<Step> steps;
Captures *captures;
std::set<Function *> unfinished;
Views parameters;
std::map<std::shared_ptr<Buffer>, std::vector<char>> initial_bytes;
bool before_passes;
std::optional<std::string> step_error;
thread_local const void *task_arguments;  // Of the task that is running.

void record_parameters() {
    size_t size = 0;
    for (auto &view : parameters) size += view->buffer->bytes.size();
    begin_record("values", size);
    for (auto &view : parameters) fwrite(view->buffer->bytes.data(), 1, view->buffer->bytes.size(), journal);
    fflush(journal);
}

// Runs the whole program, with each body as far compiled as it is now.
void replay(void *verifier, int pass_index, const std::string &pass) {
    for (auto &[buffer, bytes] : initial_bytes) std::copy(bytes.begin(), bytes.end(), buffer->bytes.begin());
    step_error.reset();
    WHEEL(find_callees, FIND_CALLEES)(verifier);
    for (auto &step : steps) {
        // The wheel runs all the steps that it knows of a body, so it gets to know one at a time.
        captures->at(step.function) = {step.capture};
        WHEEL(run_after_pass, RUN_AFTER_PASS)(verifier, step.function, pass_index, pass);
        if (step_error) return record("error", *step_error);
    }
    record_parameters();
}

// The passes give these ops more outputs, which only the device's library uses. The interpreter asserts that
// they have one.
const std::set<std::string> WITH_SCRATCH_OUTPUTS = {"BITWISEXORS", "EXP2", "SIGN", "SIGNBIT", "ISFINITE"};

const std::map<std::string, size_t> INDEXED_OPERAND = {{"GATHER", 0}, {"INDEX_PUT", 0}, {"INDEX_OUTCAST", 2}};

constexpr int UNIFIED_BUFFER = 0;

void widen_if_whole(View &view) {
    if (view.shape == view.buffer->shape) view.valid = view.shape;
}

bool is_same_memory(const View &in, const View &out) {
    bool whole = in.shape == in.buffer->shape && out.shape == out.buffer->shape;
    return whole && in.buffer->bytes.size() == out.buffer->bytes.size();
}

void widen_if_empty(View &view) {
    if (view.valid.empty()) view.valid = view.shape;
}

size_t element_size(const Buffer &buffer) {
    return buffer.bytes.size() / std::accumulate(buffer.shape.begin(), buffer.shape.end(), 1L, std::multiplies<>());
}

char *element_of(const View &view, const Dims &place) {
    long position = 0;
    for (size_t axis = 0; axis < place.size(); axis++)
        position = position * view.buffer->shape[axis] + view.offset[axis] + place[axis];
    return &view.buffer->bytes.at(position * element_size(*view.buffer));
}

// `place` has the leading axes that are chosen so far.
void for_each_place(const Dims &shape, const std::function<void(Dims)> &visit, Dims place = {}) {
    if (place.size() == shape.size()) return visit(place);
    for (place.push_back(0); place.back() < shape[place.size() - 1]; place.back()++) for_each_place(shape, visit, place);
}

void repeat_along_last_axis(const View &column, const View &out) {
    for_each_place(out.valid, [&](Dims place) {
        char *to = element_of(out, place);
        place.back() = 0;
        std::copy_n(element_of(column, place), element_size(*out.buffer), to);
    });
}

void fill_with_lowest_float(const View &view) {
    const float lowest = -std::numeric_limits<float>::infinity();
    for_each_place(view.shape, [&](Dims place) { std::memcpy(element_of(view, place), &lowest, sizeof lowest); });
}

}  // namespace

extern "C" bool fuzzgen_watch(const char *journal_path, int when) {
    watched = when;
    journal = fopen(journal_path, "wb");
    return journal != nullptr;
}

// ---- The hooks.

void run_before_passes(void *verifier, Function *entry, const Views &arguments, const Views &results,
                       const Views &goldens, const void *slots) {
    parameters = arguments;
    before_passes = true;
    record("enter", "checker");
    WHEEL(run_before_passes, RUN_BEFORE_PASSES)(verifier, entry, arguments, results, goldens, slots);
    before_passes = false;
    if (watched != AT_END || steps.empty()) record_parameters();
    record("leave", "");
}

void run_control_flow(void *interpreter, Function *function, Captures &all) {
    WHEEL(run_control_flow, RUN_CONTROL_FLOW)(interpreter, function, all);
    captures = &all;
    // Only a body that computes is captured. The others are loops, and sequences of calls.
    if (auto found = all.find(function); found != all.end()) {
        steps.push_back({function, found->second.back()});
        unfinished.insert(function);
    }
}

// The wheel copies the buffers, which cuts each step off from the others. We copy only the views, because
// running a step overwrites their valid shapes.
void snapshot(Operands &copy, const Operands &original) {
    std::map<View *, std::shared_ptr<View>> copies;  // A tensor that is read and written stays one tensor.
    auto copy_all = [&](const Views &views) {
        Views result;
        for (auto &view : views) {
            auto &twin = copies[view.get()];
            if (!twin) {
                twin = std::make_shared<View>(*view);
                widen_if_empty(*twin);
                for (size_t axis = 0; axis < twin->shape.size(); axis++)
                    if (twin->shape[axis] >= 0) twin->valid[axis] = std::min(twin->valid[axis], twin->shape[axis]);
                initial_bytes.try_emplace(view->buffer, view->buffer->bytes);
            }
            result.push_back(twin);
        }
        return result;
    };
    copy = {copy_all(original.in), copy_all(original.out)};
}

unsigned run_pass(void *pass, Function &function, const std::string &strategy, const std::string &name,
                  size_t index) {
    if (index == 0 && unfinished.count(&function)) body++;
    record("enter", name);
    unsigned status = WHEEL(run_pass, RUN_PASS)(pass, function, strategy, name, index);
    if (status == 0) record("leave", "");
    return status;
}

void run_after_pass(void *verifier, Function *function, int index, const std::string &pass) {
    if (!unfinished.count(function)) return;
    bool last = pass == LAST_PASS;
    if (last) unfinished.erase(function);
    if (watched == body || (last && watched == AFTER_EACH_BODY) || (watched == AT_END && unfinished.empty())) {
        record("enter", "checker");
        replay(verifier, index, pass);
        record("leave", "");
    }
}

void run_operation(void *interpreter, Call *call) {
    const std::string name = WHEEL(opcode, OPCODE)(call->operation, false);
    if (WITH_SCRATCH_OUTPUTS.count(name)) call->out->resize(1);
    // The passes repeat a column to fill a block of 32 bytes. The interpreter allows for that in other broadcasts.
    if (name == "EXPANDEXPDIF" && call->in->at(0)->valid.back() != call->in->at(1)->valid.back()) {
        auto &column = call->in->at(1);
        column = std::make_shared<View>(*column);
        column->valid.back() = std::min(column->valid.back(), 1L);
    }
    // The interpreter repeats a column only if it has two axes.
    if (name == "BRCB" && call->out->at(0)->shape.size() > 2)
        return repeat_along_last_axis(*call->in->at(0), *call->out->at(0));
    // topk keeps the k best of each tile in a padded list. The device merges k of each, the interpreter the padding too.
    if ((name == "MRGSORT" || name == "TILEDMRGSORT") && element_size(*call->out->at(0)->buffer) == sizeof(float))
        fill_with_lowest_float(*call->out->at(0));
    // A reshape of a whole buffer moves nothing. The interpreter would pack the valid part that was written last.
    if (!before_passes && name == "RESHAPE" && is_same_memory(*call->in->at(0), *call->out->at(0))) {
        call->out->at(0)->buffer->bytes = call->in->at(0)->buffer->bytes;
        return;
    }
    // These ops index a whole tensor in global memory. The interpreter would narrow it to the tile that was
    // written last.
    if (auto indexed = INDEXED_OPERAND.find(name); !before_passes && indexed != INDEXED_OPERAND.end()) {
        widen_if_whole(*call->in->at(indexed->second));
        if (name != "GATHER") widen_if_whole(*call->out->at(0));
    }
    try {
        WHEEL(run_operation, RUN_OPERATION)(interpreter, call);
    } catch (const std::exception &error) {
        if (!before_passes) throw;
        // Some valid shapes are put right only by the passes, so the compiled program may still be sound.
        record("early_error", error.what());
    }
}

// Code generation puts a view where the view's own tensor says. The interpreter takes the offset from the op, where
// it is relative to an operand that may be a view itself.
void place_in_operand(void *interpreter, void *frame, Operation *operation, int position, const Views &in, Views &out) {
    if (before_passes || WHEEL(opcode, OPCODE)(operation, false) != "VIEW")
        return WHEEL(place_in_operand, PLACE_IN_OPERAND)(interpreter, frame, operation, position, in, out);
    Tensor view = WHEEL(output_operand, OUTPUT_OPERAND)(operation, position);
    out.push_back(WHEEL(place_tensor, PLACE_TENSOR)(interpreter, frame, view, nullptr));
    // On chip it reads only the constant offset. ReplaceTensor leaves the symbolic one relative to a tile.
    if (WHEEL(memory_of, MEMORY_OF)(view.get()) == UNIFIED_BUFFER) out.back()->offset = view->offset;
}

// The interpreter asks for a task's arguments as it allocates each op's outputs.
const void *arguments_of_call(void *call) { return task_arguments = WHEEL(arguments_of_call, ARGUMENTS_OF_CALL)(call); }

// The passes turn an op's scalar, such as the diagonal of tril, into an argument of the task. The interpreter can
// fetch an argument only as the offset of an operand, which lies one after the operand's base.
long long evaluate_call(void *symbols, const std::string &name, const std::vector<long long> &operands,
                        const void *arguments) {
    auto evaluate = WHEEL(evaluate_call, EVALUATE_CALL);
    if (name != "RUNTIME_COA_GET_PARAM") return evaluate(symbols, name, operands, arguments);
    return evaluate(symbols, "RUNTIME_COA_GET_PARAM_OFFSET", {1, operands.at(0) - 1, 0}, task_arguments);
}

// A tensor with several writers is left without a valid shape in the middle passes.
Views valid_parts(void *interpreter, const Views &views) {
    for (auto &view : views) widen_if_empty(*view);
    return WHEEL(valid_parts, VALID_PARTS)(interpreter, views);
}

// The wheel catches what a step throws, and this is the only place where the text can be seen.
std::string describe_error(void *, std::string message) { return *(step_error = message); }

// `replay` finds the callees once, instead of once for each step.
void find_callees(void *verifier) {
    if (before_passes) WHEEL(find_callees, FIND_CALLEES)(verifier);
}

// Its verdicts look at one tile of an output, and nobody reads them.
bool compare(void *, const std::string &, std::string, const Views &, const Views &, float, float) { return true; }
