// What tap.cpp and tap_repairs.cpp know of the wheel's objects, and the state that they share.
#pragma once
#include <memory>
#include <string>
#include <vector>

#include "hooks.h"

// Where the fields of the wheel's objects lie, in bytes. layout.py measures them, and has the same order.
struct Layout {
    long view_buffer, view_shape, view_valid, view_offset;
    long buffer_bytes, bytes_are_shared, buffer_shape;
    long call_operation, call_in, call_out;
    long operands_in, operands_out;
    long captures, tensor_offset;
};
inline Layout layout;

// Until the layout is measured, the hooks touch no object. They show its address to layout.py instead.
inline void (*show)(const char *what, const void *object, const void *other);
inline bool is_measured;

inline bool before_passes;
inline struct Function *running;  // The function that the run before the passes entered last.

// Only the wheel makes, copies and frees these objects, so their sizes do not matter.
struct Object {
    Object(const Object &) = delete;

    template <typename T>
    T &field(long offset) const {
        return *reinterpret_cast<T *>(reinterpret_cast<char *>(const_cast<Object *>(this)) + offset);
    }
};

using Dims = std::vector<long>;
using Bytes = std::vector<char>;  // The wheel's has another allocator, so we never resize it.
struct Operation;

struct LogicalTensor : Object {
    Dims &offset() const { return field<Dims>(layout.tensor_offset); }
};
using Tensor = std::shared_ptr<LogicalTensor>;

struct Buffer : Object {
    Bytes &bytes() const {
        return layout.bytes_are_shared ? *field<Bytes *>(layout.buffer_bytes) : field<Bytes>(layout.buffer_bytes);
    }
    Dims &shape() const { return field<Dims>(layout.buffer_shape); }
};

struct View : Object {
    std::shared_ptr<Buffer> &buffer() const { return field<std::shared_ptr<Buffer>>(layout.view_buffer); }
    Bytes &bytes() const { return buffer()->bytes(); }
    Dims &shape() const { return field<Dims>(layout.view_shape); }
    Dims &valid() const { return field<Dims>(layout.view_valid); }
    Dims &offset() const { return field<Dims>(layout.view_offset); }
};
using Views = std::vector<std::shared_ptr<View>>;
#define VIEWS "RKSt6vectorISt10shared_ptrINS0_17LogicalTensorDataEESaI"

// The inputs and outputs of one step.
struct Operands : Object {
    Views &in() const { return field<Views>(layout.operands_in); }
    Views &out() const { return field<Views>(layout.operands_out); }
};

// One op as it is about to run.
struct Call : Object {
    Operation *operation() const { return field<Operation *>(layout.call_operation); }
    Views &in() const { return *field<Views *>(layout.call_in); }
    Views &out() const { return *field<Views *>(layout.call_out); }
};

#define RUN_OPERATION NPU("20OperationInterpreter16ExecuteOperationEPNS0_23ExecuteOperationContextE")
#define OPCODE NPU_CONST("9Operation12GetOpcodeStrEb")
#define OUTPUT_OPERAND NPU_CONST("9Operation16GetOutputOperandEm")
#define SLICE NPU_CONST("13LogicalTensor4ViewERNS0_8FunctionERKSt6vectorIlSaIlEES8_")
#define MEMORY_OF NPU_CONST("13LogicalTensor21GetMemoryTypeOriginalEv")

// Adds a record to the journal, which tap.py reads.
void record(const char *kind, const std::string &text);
