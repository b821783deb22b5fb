/* What a stripped program tells only through the instructions of its runtime. */
#pragma once

#include "agents/go/snapshot.h"
#include "src/process/go_table.h"

struct pt_go_code {
    uint64_t start; /* its ELF address */
    const uint8_t *bytes;
    size_t size; /* 0 for a function that the program lacks */
};

#ifdef __x86_64__
#define PT_GO_TLS_FUNCTION "runtime.systemstack"
#else
#define PT_GO_TLS_FUNCTION "runtime.load_g"
#endif

/* Sets one of the two members for thread-local storage from PT_GO_TLS_FUNCTION, if it can. */
void pt_go_code_find_tls(struct pt_go_code code, struct pt_go_layout *layout);

/* The offset of m.vdsoSP, from nanotime1; or 0. */
uint32_t pt_go_code_vdso_sp(struct pt_go_code code);

/* The first ELF address that the code computes; or 0. */
uint64_t pt_go_code_first_address(struct pt_go_code code);
