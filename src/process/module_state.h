/* What src/process/ keeps behind each struct pt_module. Not for use outside this folder. */
#pragma once

#include <pthread.h>

#include "src/process/go_table.h"
#include "src/process/image.h"
#include "src/process/module.h"

struct pt_kernel_symbols;
struct pt_symbol_table;

struct pt_module_state {
    struct pt_module module;
    struct pt_elf_image *image; /* NULL unless it is a readable file or vDSO */
    _Atomic uint64_t code_bias; /* of its latest executable mapping */
    struct pt_go_table go;

    /* For a kernel that was recorded: a symbol and where it lay. */
    char *anchor_name;
    uint64_t anchor_address;
    GArray *kernel_code; /* for the running one: what it had loaded at first; else NULL */

    pthread_mutex_t lock; /* never held for long; guards the fields up to the next lock */
    char *roots[2];       /* under /proc: of a lasting process that maps it, and of the latest */
    uint64_t code_offset; /* the extent of that latest executable mapping in the file */
    uint64_t code_length;
    struct pt_elf_image *_Atomic debug; /* the separate debug file; once set, it stays */
    int debug_effort;                   /* the greatest enum pt_effort spent on finding it */
    char *shared_debug_path;            /* a dwz file that was downloaded, or NULL */

    atomic_bool debug_too_costly; /* see dwarf_budget.h */
    atomic_bool lacks_source;     /* and a debug file, wherever those were sought */
    atomic_bool download_tried;
    atomic_uint downloads; /* debug files that have come so far */
    uint64_t next_release; /* of its pages, by the symbolizer that reads its source */

    pthread_mutex_t tables_lock; /* held while one of these is built */
    struct pt_symbol_table *functions;
    const struct pt_elf_image *functions_debug; /* the debug file that went into them */
    struct pt_symbol_table *outdated;           /* from before it came; may still be in use */
    struct pt_symbol_table *variables;
    struct pt_kernel_symbols *kernel_symbols; /* which a readable kernel has for functions */
    GArray *unwind_entries;
};

static inline struct pt_module_state *pt_module_state(const struct pt_module *module)
{
    return (struct pt_module_state *)module;
}

/* Takes @image, which may be NULL, and copies the strings of @description. */
struct pt_module_state *pt_module_create(struct pt_module description, struct pt_elf_image *image);
void pt_module_destroy(struct pt_module_state *state);

/* Whether a mapping's path stands for memory with no file behind it. */
bool pt_path_is_anonymous(const char *path);
