// What our two libraries share. Both define functions under the mangled names of the wheel's own.
// They are loaded first, so the wheel's calls come to us. A name holds the types of the parameters, so a function
// whose parameters have changed is not hooked.
#pragma once
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#define NPU(name) "_ZN3npu8tile_fwk" name
#define NPU_CONST(name) "_ZNK3npu8tile_fwk" name

// The wheel's own function of that symbol, with the type of `hook`. Looked up once.
#define WHEEL(hook, symbol)                                                              \
    ([] {                                                                                \
        static auto found = reinterpret_cast<decltype(&hook)>(require_in_wheel(symbol)); \
        return found;                                                                    \
    }())

inline void *find_in_wheel(const char *symbol) {
    void *library = dlopen("libtile_fwk_interface.so", RTLD_NOW | RTLD_NOLOAD);
    return library ? dlsym(library, symbol) : nullptr;
}

inline void *require_in_wheel(const char *symbol) {
    void *found = find_in_wheel(symbol);
    if (!found) {
        fprintf(stderr, "fuzzgen: this pypto has no %s\n", symbol);
        abort();
    }
    return found;
}
