/* The table of functions that Go's linker, since Go 1.18, leaves even in a stripped program. */
#pragma once

#include "src/process/image.h"

/* It points into its image. */
struct pt_go_table {
    const uint8_t *bytes;
    size_t size;
    uint32_t count;                    /* of functions; 0 where there is no table */
    uint64_t text;                     /* the address that their starts count from */
    uint64_t names, values, functions; /* offsets of its parts */
    uint8_t instruction_size;
    uint8_t flags_offset; /* within a function's record */
};

struct pt_go_function {
    uint64_t start;
    uint32_t size;
    const char *name;
    bool is_root;         /* a goroutine or a thread begins here */
    bool switches_stacks; /* so that what lies above its frame need not be its caller */
    uint32_t frame_sizes; /* where they are among the table's values; or 0 */
};

/* @image may be NULL. */
struct pt_go_table pt_go_table_of(struct pt_elf_image *image);

/* @index must be below the count. False if the record is damaged. */
bool pt_go_function(const struct pt_go_table *table, uint32_t index,
                    struct pt_go_function *function);

bool pt_go_function_at(const struct pt_go_table *table, uint64_t elf_addr,
                       struct pt_go_function *function);

/* By how much @function has lowered the stack pointer at @elf_addr; negative if that is unknown. */
int32_t pt_go_frame_size(const struct pt_go_table *table, const struct pt_go_function *function,
                         uint64_t elf_addr);
