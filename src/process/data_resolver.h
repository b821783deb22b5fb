/* Names the field that an instruction touched, from debug information: by the variable that holds
 * it, or by the type of a pointer that leads to it. */
#pragma once

#include <stdatomic.h>

#include "src/process/module.h"
#include "src/process/symbol_table.h"

#define PT_MOST_DATA_STEPS 3

/* One access, and how its address came about. */
struct pt_data_step {
    uint64_t address;
    uint64_t pointer; /* what the instruction added to, to get it; or 0 */
    bool indexed;     /* it added more than a constant */

    /* The variable that the address lies in, if any, and how far in. */
    struct pt_module *module;
    const struct pt_symbol *variable;
    uint64_t position;
};

struct pt_data_question {
    struct pt_module *code; /* NULL if the instruction is unknown */
    uint64_t elf_addr;
    uint64_t registers[32]; /* just before it, as DWARF numbers them */
    uint32_t known;         /* a bit for each */
    uint64_t cfa;           /* or 0 */
    uint8_t size;           /* of the access, or 0 */
    bool lost_index;        /* the address lacks it, so only an array can be the answer */

    /* The access itself, then the load that gave its pointer, and so on. */
    struct pt_data_step steps[PT_MOST_DATA_STEPS];
    uint32_t step_count;
};

/* The texts are as in struct pt_field, and last until the next question. */
struct pt_data_answer {
    const char *name; /* "" if there is none */
    const char *element;
    uint64_t offset;
    uint64_t position; /* of the access in the object that was named */
};

/* Serves one thread at a time, and goes before the set of the modules that it was asked about. */
struct pt_data_resolver;

/* Borrows @stopping. Once that is set, long searches give up. */
struct pt_data_resolver *pt_data_resolver_create(const atomic_bool *stopping);
void pt_data_resolver_destroy(struct pt_data_resolver *resolver);

/* The first question on a variable or an instruction may take long. Unless @may_wait, it then
 * returns false, without an answer. */
bool pt_data_resolver_answer(struct pt_data_resolver *resolver,
                             const struct pt_data_question *question, bool may_wait,
                             struct pt_data_answer *answer);
