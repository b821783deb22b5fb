/* The table of functions that Go's linker, since Go 1.18, leaves even in a stripped program. */
#pragma once

#include "src/process/image.h"

#define PT_OLDEST_GO 18
#define PT_NEWEST_GO 26

/* It points into its image. */
struct pt_go_table {
    const struct pt_elf_image *image; /* NULL unless that has Go code, of whatever version */
    uint32_t version;                 /* 19 for Go 1.19.8; 0 if it does not say */
    uint32_t count;                   /* of functions; 0 where there is no table that we can read */

    const uint8_t *bytes;
    size_t size;
    uint64_t text;                                   /* the address that starts count from */
    uint64_t function_data;                          /* likewise for the lists of inlined calls */
    uint64_t names, units, files, values, functions; /* offsets of its parts */
    uint8_t instruction_size;
    uint8_t record_size; /* of a function, without the offsets that follow */
};

struct pt_go_function {
    uint64_t start;
    uint32_t size;
    const char *name;
    bool is_root;         /* a goroutine or a thread begins here */
    bool switches_stacks; /* so that what lies above its frame need not be its caller */
    uint64_t record;      /* its offset in the table */
};

struct pt_go_frame {
    const char *name;
    const char *file; /* or "" */
    uint32_t line;    /* or 0 */
};

#define PT_MOST_GO_INLINES 64

/* Searches @image, which may be NULL. pt_module_go_table() remembers the result. */
struct pt_go_table pt_go_table_of(struct pt_elf_image *image);

/* A later Go may keep the table's format, and still move everything else. */
static inline bool pt_go_is_known(const struct pt_go_table *table)
{
    return table->count && table->version >= PT_OLDEST_GO && table->version <= PT_NEWEST_GO;
}

/* @index must be below the count. False if the record is damaged. */
bool pt_go_function(const struct pt_go_table *table, uint32_t index,
                    struct pt_go_function *function);

bool pt_go_function_at(const struct pt_go_table *table, uint64_t elf_addr,
                       struct pt_go_function *function);

/* By how much @function has lowered the stack pointer at @elf_addr; negative if that is unknown. */
int32_t pt_go_frame_size(const struct pt_go_table *table, const struct pt_go_function *function,
                         uint64_t elf_addr);

/* The functions at @elf_addr, from the innermost inlined one to the physical one. Gives how many
 * there are: 0 for C code, a damaged table or an unknown Go. */
uint32_t pt_go_frames(const struct pt_go_table *table, uint64_t elf_addr,
                      struct pt_go_frame frames[PT_MOST_GO_INLINES]);
