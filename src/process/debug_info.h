/* Lines and inlined calls from DWARF. A unit is indexed when an address first falls in it, and so
 * is a function. One thread at a time. */
#pragma once

#include <elfutils/libdw.h>

#include "src/process/module_state.h"
#include "src/process/symbolizer.h"

struct pt_debug_function {
    const char *linkage_name; /* or NULL */
    const char *name;         /* with its scopes, unless the linkage name says those; or NULL */
    const char *signature;    /* that goes with that name; or NULL */
    const char *file;         /* of its declaration; or "" */
    uint32_t line;
    uint64_t key;         /* tells it from other functions of its name; 0 if there can be none */
    bool outranks_symbol; /* whose name is not the source's */
    bool is_region;       /* of OpenMP, and its entry does not say of which function */
    uint64_t copy;        /* an address in its out-of-line copy in the same unit, or 0 */
    struct pt_source_frame identity; /* starts zeroed, for the caller to cache in */
};

struct pt_debug_frame {
    struct pt_debug_function *function; /* NULL if the physical function has no entry */
    const char *file;                   /* or "" */
    uint32_t line;
};

struct pt_debug_info;

/* NULL if the module has no DWARF that can be read. */
struct pt_debug_info *pt_debug_info_create(struct pt_module_state *state);
void pt_debug_info_destroy(struct pt_debug_info *info); /* NULL is fine */

/* The same for a reader of variables: it has their locations, and no use for lines. */
struct pt_debug_info *pt_debug_info_create_for_data(struct pt_module_state *state);

/* The entries of the unit of that number, and of the unit and the function at @elf_addr. False
 * where there is none. */
bool pt_debug_info_unit_entry(struct pt_debug_info *info, size_t index, Dwarf_Die *entry);
bool pt_debug_info_unit_entry_at(struct pt_debug_info *info, uint64_t elf_addr, Dwarf_Die *entry);
bool pt_debug_info_function_entry_at(struct pt_debug_info *info, uint64_t elf_addr,
                                     Dwarf_Die *entry);

/* Fills @frames with a struct pt_debug_frame for the physical function and each inlined one, or
 * with none if no unit covers @elf_addr. What they point to lasts as long as @info. */
void pt_debug_info_frames(struct pt_debug_info *info, uint64_t elf_addr, GArray *frames);

/* The physical function at @elf_addr, or NULL. */
struct pt_debug_function *pt_debug_info_function(struct pt_debug_info *info, uint64_t elf_addr);

/* The function that @region was written in, given the @site of a use of it; or NULL. */
struct pt_debug_function *pt_debug_info_author(struct pt_debug_info *info,
                                               const struct pt_debug_function *region,
                                               uint64_t site);

/* Whether a part was left unread, for the memory that it would take. */
bool pt_debug_info_is_too_costly(const struct pt_debug_info *info);

/* The rows of line tables read so far, which is what takes most memory. */
size_t pt_debug_info_rows(const struct pt_debug_info *info);

/* The build id of the dwz file that the module's DWARF needs and that cannot be found here, or
 * NULL. The caller frees it. */
char *pt_debug_info_missing_part(struct pt_module_state *state);

/* Whether libelf cannot inflate it, as before 0.189 for zstd. */
bool pt_debug_info_is_packed_unreadably(struct pt_module_state *state);
