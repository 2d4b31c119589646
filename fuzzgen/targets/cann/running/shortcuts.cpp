// Spares the wheel work that changes no result: files that nobody reads, and all runs of g++ but one.
#include <fstream>
#include <string>
#include <vector>

#include "hooks.h"

using Paths = std::vector<std::string>;

#define DUMP_TENSOR NPU("19FunctionInterpreter16DumpTensorBinaryERKSt10shared_ptrINS0_17LogicalTensorDataEESs")
#define COMPILE_ALL NPU("15ParallelCompileERKSt6vectorISsSaISsEERKSsS7_")
#define COMPILE_ONE NPU("17CompileSourceCodeERKSsS2_S2_")

void dump_tensor() asm(DUMP_TENSOR);
void dump_raw_tensor() asm(DUMP_TENSOR "b");
void dump_program() asm(NPU("7Program12DumpJsonFileERKSsPNS0_8FunctionE"));
void dump_trace() asm("_ZN9CostModel6SimSys11OutputTraceESs");
void dump_perfetto_trace() asm("_ZN9CostModel6SimSys19OutputPerfettoTraceESs");
void dump_tensor() {}
void dump_raw_tensor() {}
void dump_program() {}
void dump_trace() {}
void dump_perfetto_trace() {}

// The wheel writes a program's control flow as a few tiny files and starts g++ on each, which spends its time
// on the same headers. We compile them as one, with those headers precompiled.
std::string compile_one(const std::string &, const std::string &, const std::string &);
Paths compile_all(const Paths &, const std::string &, const std::string &) asm(COMPILE_ALL);
Paths compile_all(const Paths &sources, const std::string &compiler, const std::string &flags) {
    std::string all = sources.at(0) + ".all.cpp";
    {
        std::ofstream file(all);
        if (const char *prelude = getenv("FUZZGEN_PRELUDE")) file << "#include \"" << prelude << "\"\n";
        for (auto &source : sources) file << std::ifstream(source).rdbuf() << '\n';
    }
    return {WHEEL(compile_one, COMPILE_ONE)(all, compiler, flags)};
}
