/* Finds the load or store behind a sample, in the code of its module, and remembers it. One thread
 * at a time. */
#pragma once

#include "src/data/dataflow.h"
#include "src/process/module.h"

/* An instruction with an operand in memory, and what led up to it. */
struct pt_access_site {
    uint64_t elf_addr;
    /* A load counts as a write where the same bytes are written right after. */
    struct pt_memory_operand operand;
    struct pt_register_terms before;
    struct pt_register_terms after;
    /* Unless NULL, a jump that may have led to the sample instead, as a site without an operand.
     * It points to the next one. */
    struct pt_access_site *other_way;
    bool other_way_enters_loop; /* so it is taken once, and this way each time round */
    uint32_t term_count;
    struct pt_term terms[];
};

enum pt_site_finding {
    PT_SITE_FOUND,
    PT_SITE_NO_ACCESS,
    PT_SITE_UNKNOWN, /* the code cannot be read, or too many jumps lead to the address */
};

struct pt_access_sites;

/* It goes before the modules that it has seen. */
struct pt_access_sites *pt_access_sites_create(void);
void pt_access_sites_destroy(struct pt_access_sites *sites);

/* The instruction that ran last, for a thread that was interrupted at @elf_addr. A site lasts until
 * the next call. */
enum pt_site_finding pt_access_sites_before(struct pt_access_sites *sites, struct pt_module *module,
                                            uint64_t elf_addr, const struct pt_access_site **site);

/* The instruction that @elf_addr lies in. */
enum pt_site_finding pt_access_sites_at(struct pt_access_sites *sites, struct pt_module *module,
                                        uint64_t elf_addr, const struct pt_access_site **site);
