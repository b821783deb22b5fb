/* What is learnt once from the file of a Go program or library. Addresses are the file's. */
#pragma once

#include "agents/go/snapshot.h"
#include "src/process/go_table.h"

/* What a function of the runtime means for a walk. */
enum pt_go_role {
    PT_GO_COLLECTS,
    PT_GO_SCHEDULES,
    PT_GO_INJECTED, /* a signal's handler makes it look as if it had been called */
    PT_GO_HANDLES_SIGNAL,
    /* From here on they write the stack pointer. */
    PT_GO_RUNS_ON_SYSTEM_STACK,
    PT_GO_GROWS_STACK,
    PT_GO_CALLS_C,
    PT_GO_CALLED_BY_C,
    PT_GO_CALLS_VDSO,
    PT_GO_ALIGNS_STACK,
};

struct pt_go_special {
    struct pt_go_function function;
    enum pt_go_role role;
};

struct pt_go_program {
    const struct pt_go_table *table;
    GArray *specials;           /* of struct pt_go_special, by address */
    struct pt_go_layout layout; /* its vdso_sp is 0 if threads cannot be read */
    uint64_t semaphores;        /* runtime.semtable; or 0 */
};

#define PT_GO_SEMAPHORE_SLOTS 251

/* @table must be of a known Go, and outlast the result. */
struct pt_go_program *pt_go_program_create(const struct pt_go_table *table);
void pt_go_program_destroy(struct pt_go_program *program);

/* NULL for any other function. */
const struct pt_go_special *pt_go_special_at(const struct pt_go_program *program,
                                             uint64_t elf_addr);

/* The layout for a process that has the file at @bias. */
struct pt_go_layout pt_go_layout_at(const struct pt_go_program *program, uint64_t bias);

/* Of one slot of runtime.semtable, which fills a cache line as Go sees it. */
size_t pt_go_semaphore_slot_size(const struct pt_go_program *program);

#ifdef __x86_64__
/* Where a frame of @size bytes has its return address, and where its caller's frame begins. */
#define PT_GO_RETURN_OFFSET(size) ((uint64_t)(size))
#define PT_GO_CALLER_OFFSET(size) ((uint64_t)(size) + 8)
#else
#define PT_GO_RETURN_OFFSET(size) UINT64_C(0)
#define PT_GO_CALLER_OFFSET(size) ((uint64_t)(size))
#endif
