/* Servers copy their code onto anonymous memory at the same addresses, to get huge pages. Such a
 * page is still the file's, for as far as its bytes are seen to be. */
#pragma once

#include "src/process/space.h"

/* Maps the executable memory @mapping, which has no ELF file, into the @space of the live process
 * that @event tells of. Pages that equal the file which belongs there are mapped as that file.
 * Returns whether they all do. */
bool pt_moved_code_map(struct pt_module_set *modules, struct pt_space *space,
                       const struct pt_event *event, const struct pt_mapping *mapping);
