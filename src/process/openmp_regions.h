/* Older clangs call every OpenMP region ".omp_outlined.", and their debug information does not
 * say whose it is either. The function that it was written in is the one that uses its address. */
#pragma once

#include "src/process/symbol_table.h"

struct pt_region_use {
    uint64_t region; /* its start */
    uint64_t site;   /* within an instruction that calls it or takes its address */
};

/* An array of these for the nameless regions in @functions, or NULL if there are none. */
GArray *pt_region_uses_find(struct pt_elf_image *image, const struct pt_symbol_table *functions);
