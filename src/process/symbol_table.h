/* A module's functions or variables by address. Once finished, any thread may read a table. */
#pragma once

#include "src/process/demangle.h"
#include "src/process/image.h"

struct pt_symbol {
    uint64_t start;
    const char *name;   /* as the compiler wrote it */
    uint32_t size;      /* 0 if unknown */
    uint32_t unit : 25; /* the object file that it is private to, or 0 */
    bool local : 1;
    bool indirect : 1; /* an ifunc: the code here only chooses an implementation */
    bool stub : 1;     /* a PLT entry that leads to @name */
    bool untyped : 1;
    bool weak : 1;
    bool verbatim : 1; /* Go's, in which what looks like a suffix is part of the name */
    bool twinned : 1;  /* another table of the module has a function of this stem */
};

struct pt_symbol_table {
    GArray *symbols;               /* by start, and the best of several aliases first */
    uint32_t *namesakes;           /* links the symbols of one stem in a ring */
    GStringChunk *names;           /* for names that lie in no image */
    char *cached_names;            /* or else for those; or NULL */
    struct pt_elf_image *embedded; /* MiniDebugInfo, or NULL */
    GArray *code_sections; /* their ranges, if the table lists private symbols too; or NULL */
    GArray *region_uses;   /* see openmp_regions.h; or NULL */
    const char *problem;   /* why it is empty, or NULL */
    const char *remedy;
};

struct pt_symbol_table *pt_symbol_table_create(void);
void pt_symbol_table_destroy(struct pt_symbol_table *table); /* NULL is fine */

/* Orders the symbols added so far, which the first two look-ups below need. */
void pt_symbol_table_sort(struct pt_symbol_table *table);

/* Sorts, and prepares for all look-ups. Nothing may be added afterwards. */
void pt_symbol_table_finish(struct pt_symbol_table *table);

/* Marks the symbols of the finished @table whose stem is also in @other. */
void pt_symbol_table_mark_twins(struct pt_symbol_table *table, const struct pt_symbol_table *other);

/* The best symbol whose extent includes @address, or NULL. */
const struct pt_symbol *pt_symbol_covering(const struct pt_symbol_table *table, uint64_t address);

/* The best symbol that starts at @address, whatever its size; or NULL. With @indirect, an ifunc. */
const struct pt_symbol *pt_symbol_starting(const struct pt_symbol_table *table, uint64_t address,
                                           bool indirect);

/* The best of the last symbols to start at or before @address, or NULL. */
const struct pt_symbol *pt_symbol_preceding(const struct pt_symbol_table *table, uint64_t address);

/* Where the first symbol past @address starts, or UINT64_MAX. */
uint64_t pt_symbol_next_start(const struct pt_symbol_table *table, uint64_t address);

/* The next symbol that starts where @symbol does, or NULL. */
const struct pt_symbol *pt_symbol_next_alias(const struct pt_symbol_table *table,
                                             const struct pt_symbol *symbol);

/* The symbol that names the function of which @symbol is a part, a clone or an alias. */
const struct pt_symbol *pt_symbol_principal(const struct pt_symbol_table *table,
                                            const struct pt_symbol *symbol);

/* The next symbol that may have the same stem. Leads back to @symbol in the end. */
const struct pt_symbol *pt_symbol_next_namesake(const struct pt_symbol_table *table,
                                                const struct pt_symbol *symbol);

/* Whether an unrelated function has the same name as @principal. */
bool pt_symbol_has_twin(const struct pt_symbol_table *table, const struct pt_symbol *principal);
