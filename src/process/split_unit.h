/* The entries of a unit that was built with -gsplit-dwarf, from its .dwo or the module's .dwp. */
#pragma once

#include <elfutils/libdw.h>

#include "src/process/module_state.h"

/* The files that one reader of a module has open. One thread at a time. */
struct pt_split_files;

struct pt_split_files *pt_split_files_create(struct pt_module_state *state);
void pt_split_files_destroy(struct pt_split_files *files);

/* The other half of @skeleton, which lasts as long as @files. False if it cannot be found.
 * libdw does not know that the two belong together. So the lines and file names are the skeleton's,
 * and a range list counts from 0 where it should from the skeleton's low address. */
bool pt_split_unit_find(struct pt_split_files *files, Dwarf_Die *skeleton, Dwarf_Die *unit);
