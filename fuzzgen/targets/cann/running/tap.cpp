// Reads whole tensors out of the wheel's interpreter, after the passes. docs/internals/cann.md gives the method.
//
// The wheel runs the program once before the passes, a step (one trip of one loop body) at a time.
// We note those steps, and later replay them in order on one set of buffers, so that what a compiled step
// writes is what the next one reads. Findings go to a journal, which tap.py reads.
#include "tap.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

struct Capture;  // The operands and loop indices of one step.
using Captures = std::unordered_map<Function *, std::vector<std::shared_ptr<Capture>>>;
struct ControlFlow : Object {
    Captures &captures() const { return field<Captures>(layout.captures); }
};

#define RUN_BEFORE_PASSES \
    NPU("12FlowVerifier17VerifyTensorGraphEPNS0_8FunctionE" VIEWS "S7_EESB_SB_RKS5_INS0_17TensorSlotManagerEE")
#define RUN_AFTER_PASS NPU("12FlowVerifier10VerifyPassEPNS0_8FunctionEiRKSs")
#define COMPARE NPU("12FlowVerifier12VerifyResultERKSsSs" VIEWS "S7_EESB_ff")
#define COMPARE_WITH_TENSORS                                                                           \
    NPU("12FlowVerifier12VerifyResultERKSt6vectorISt10shared_ptrINS0_13LogicalTensorEESaIS5_EES9_RKSs" \
        "SsRKS2_IS3_INS0_17LogicalTensorDataEESaISD_EESH_ff")
#define FIND_CALLEES NPU("12FlowVerifier22UpdateInterpreterCacheEv")
#define DESCRIBE_ERROR NPU("12FlowVerifier13ParseErrorMsgESs")
#define RUN_CONTROL_FLOW \
    NPU("19FunctionInterpreter18ExecuteControlFlowEPNS0_8FunctionERNS0_28FunctionControlFlowExecutionE")
#define SNAPSHOT NPU("18FunctionIODataPair24CopyWithLinkRelationshipERS1_RKS1_")
#define RUN_PASS NPU("4Pass3RunERNS0_8FunctionERKSsS5_m")
#define RUN_PASS_WITH_LOG NPU("4Pass3RunERNS0_8FunctionERKSsS5_mS5_")

using Text = const std::string &;
void run_before_passes(void *, Function *, const Views &, const Views &, const Views &, const void *)
    asm(RUN_BEFORE_PASSES);
void run_after_pass(void *, Function *, int, Text) asm(RUN_AFTER_PASS);
bool compare() asm(COMPARE);
bool compare_with_tensors() asm(COMPARE_WITH_TENSORS);
void find_callees(void *) asm(FIND_CALLEES);
std::string describe_error(void *, std::string) asm(DESCRIBE_ERROR);
void run_control_flow(void *, Function *, ControlFlow &) asm(RUN_CONTROL_FLOW);
void snapshot(Operands &, const Operands &) asm(SNAPSHOT);
unsigned run_pass(void *, Function &, Text, Text, size_t) asm(RUN_PASS);
unsigned run_pass_with_log(void *, Function &, Text, Text, size_t, Text) asm(RUN_PASS_WITH_LOG);

namespace {

// ---- The journal: records of a line "kind body size", then that many bytes.

FILE *journal;
int body = -1;  // Counts the loop bodies that have steps, in the order in which they are compiled.

void begin_record(const char *kind, size_t size) { fprintf(journal, "%s %d %zu\n", kind, body, size); }

// The compiler may have inlined a function, and then its hook is never called. So the survey counts the calls.
void note_call(const char *name) {
    if (show) record("called", name);
}

// ---- The replay.

// When to replay. A number from 0 up means after every pass of that body. tap.py has the same values.
constexpr int AT_END = -1, AFTER_EACH_BODY = -2;
int watched = AT_END;
std::string last_pass;

struct Step {
    Function *function;
    std::shared_ptr<Capture> capture;
};
std::vector<Step> steps;
Captures *captures;
std::set<Function *> unfinished;
Views parameters;
std::map<std::shared_ptr<Buffer>, Bytes> initial_bytes;
std::optional<std::string> step_error;

void record_parameters() {
    size_t size = 0;
    for (auto &view : parameters) size += view->bytes().size();
    begin_record("values", size);
    for (auto &view : parameters) fwrite(view->bytes().data(), 1, view->bytes().size(), journal);
    fflush(journal);
}

// Runs the whole program, with each body as far compiled as it is now.
void replay(void *verifier, int pass_index, Text pass) {
    for (auto &[buffer, bytes] : initial_bytes) std::copy(bytes.begin(), bytes.end(), buffer->bytes().begin());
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

// Empties buffers for as long as it lives, so that copying them costs nothing.
class BytesSetAside {
    std::map<Bytes *, Bytes> held;

public:
    void add(Bytes &bytes) {
        if (auto [entry, is_new] = held.try_emplace(&bytes); is_new) entry->second.swap(bytes);
    }
    ~BytesSetAside() {
        for (auto &[place, bytes] : held) place->swap(bytes);
    }
};

void share_buffers(const Views &copies, const Views &originals) {
    for (size_t i = 0; i < copies.size(); i++) copies[i]->buffer() = originals.at(i)->buffer();
}

template <typename Run>
unsigned watch_pass(Function &function, Text name, size_t index, Run run) {
    thread_local bool inside;  // One form of Pass::Run may call the other.
    if (inside) return run();
    struct Inside {
        Inside() { inside = true; }
        ~Inside() { inside = false; }
    } guard;
    if (index == 0 && unfinished.count(&function)) body++;
    record("enter", name);
    unsigned status = run();
    if (status == 0) record("leave", "");
    return status;
}

}  // namespace

void record(const char *kind, Text text) {
    if (!journal) return;  // The process compiles something of its own.
    begin_record(kind, text.size());
    fwrite(text.data(), 1, text.size(), journal);
    fflush(journal);  // The next thing to happen may be a crash.
}

// ---- What tap.py calls.

// The first function that the replay needs and the wheel does not export.
extern "C" const char *fuzzgen_lacking() {
    for (const char *symbol : {RUN_BEFORE_PASSES, RUN_AFTER_PASS, FIND_CALLEES, DESCRIBE_ERROR, RUN_CONTROL_FLOW,
                               SNAPSHOT, RUN_OPERATION, OPCODE, OUTPUT_OPERAND, SLICE, MEMORY_OF})
        if (!find_in_wheel(symbol)) return symbol;
    return nullptr;
}

extern "C" void fuzzgen_show_objects(decltype(show) observer) { show = observer; }

extern "C" void fuzzgen_set_layout(const Layout *measured, const char *pass) {
    layout = *measured;
    last_pass = pass;
    is_measured = true;
}

extern "C" bool fuzzgen_watch(const char *journal_path, int when) {
    watched = when;
    journal = fopen(journal_path, "wb");
    return journal != nullptr;
}

// ---- The hooks.

void run_before_passes(void *verifier, Function *entry, const Views &arguments, const Views &results,
                       const Views &goldens, const void *slots) {
    parameters = arguments;
    if (show)
        for (auto &view : parameters) show("parameter", &view, nullptr);
    before_passes = true;
    record("enter", "checker");
    WHEEL(run_before_passes, RUN_BEFORE_PASSES)(verifier, entry, arguments, results, goldens, slots);
    before_passes = false;
    if (is_measured && (watched != AT_END || steps.empty())) record_parameters();
    record("leave", "");
}

void run_control_flow(void *interpreter, Function *function, ControlFlow &flow) {
    running = function;
    WHEEL(run_control_flow, RUN_CONTROL_FLOW)(interpreter, function, flow);
    if (show) show("control flow", &flow, function);
    if (!is_measured) return;
    captures = &flow.captures();
    // Only a body that computes is captured. The others are loops, and sequences of calls.
    if (auto found = captures->find(function); found != captures->end()) {
        steps.push_back({function, found->second.back()});
        unfinished.insert(function);
    }
}

// The wheel copies the buffers, which cuts each step off from the others. We keep only its copies of the views,
// because running a step overwrites their valid shapes.
void snapshot(Operands &copy, const Operands &original) {
    note_call("CopyWithLinkRelationship");
    if (show && before_passes) show("operands", &original, nullptr);
    if (!is_measured) return WHEEL(snapshot, SNAPSHOT)(copy, original);
    for (Views *views : {&original.in(), &original.out()})
        for (auto &view : *views) initial_bytes.try_emplace(view->buffer(), view->bytes());
    BytesSetAside aside;
    for (Views *views : {&original.in(), &original.out()})
        for (auto &view : *views) aside.add(view->bytes());
    WHEEL(snapshot, SNAPSHOT)(copy, original);
    share_buffers(copy.in(), original.in());
    share_buffers(copy.out(), original.out());
}

unsigned run_pass(void *pass, Function &function, Text strategy, Text name, size_t index) {
    return watch_pass(function, name, index,
                      [&] { return WHEEL(run_pass, RUN_PASS)(pass, function, strategy, name, index); });
}

unsigned run_pass_with_log(void *pass, Function &function, Text strategy, Text name, size_t index, Text log) {
    return watch_pass(function, name, index, [&] {
        return WHEEL(run_pass_with_log, RUN_PASS_WITH_LOG)(pass, function, strategy, name, index, log);
    });
}

void run_after_pass(void *verifier, Function *function, int index, Text pass) {
    if (show) record("checks_pass", pass);
    if (!is_measured) return WHEEL(run_after_pass, RUN_AFTER_PASS)(verifier, function, index, pass);
    if (!unfinished.count(function)) return;
    bool last = pass == last_pass;
    if (last) unfinished.erase(function);
    if (watched == body || (last && watched == AFTER_EACH_BODY) || (watched == AT_END && unfinished.empty())) {
        record("enter", "checker");
        replay(verifier, index, pass);
        record("leave", "");
    }
}

// The wheel catches what a step throws, and this is the only place where the text can be seen.
std::string describe_error(void *, std::string message) {
    note_call("ParseErrorMsg");
    return *(step_error = message);
}

// `replay` finds the callees once, instead of once for each step.
void find_callees(void *verifier) {
    if (before_passes || !is_measured) WHEEL(find_callees, FIND_CALLEES)(verifier);
}

// Its verdicts look at one tile of an output, and nobody reads them.
bool compare() {
    note_call("VerifyResult");
    return true;
}

bool compare_with_tensors() { return compare(); }
