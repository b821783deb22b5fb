/* Finds the files that hold a module's symbols and debug information on this machine. */
#pragma once

#include "src/process/module_state.h"

enum pt_effort {
    PT_EFFORT_QUICK = 1, /* passes over a large file that only its checksum could vouch for */
    PT_EFFORT_FULL,
};

/* The module's separate debug file, which the module owns; or NULL. Thread-safe. */
struct pt_elf_image *pt_debug_file(struct pt_module_state *state, enum pt_effort effort);

/* Makes the file at @path the module's debug file, if it has none and the build ids agree. */
bool pt_debug_file_adopt(struct pt_module_state *state, const char *path);

/* Offers @take the files at @paths, which the module names, until it returns true and so owns one.
 */
void pt_debug_file_choose(struct pt_module_state *state, const GPtrArray *paths,
                          bool (*take)(void *user, struct pt_elf_image *image), void *user);

/* The caller owns what these three return, which is NULL if nothing is found. */

/* The file that dwz made of what several debug files share. @link is the path that they give. */
struct pt_elf_image *pt_debug_file_shared(struct pt_module_state *state, const char *link,
                                          const char *build_id);

/* The symbols that @image carries compressed within itself (MiniDebugInfo). */
struct pt_elf_image *pt_debug_file_embedded(struct pt_elf_image *image);

/* perf's copy under ~/.debug. @role is "elf", "vdso" or "debug". */
struct pt_elf_image *pt_perf_cache_image(const char *build_id, const char *role);
