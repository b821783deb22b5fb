/* What a function is called, according to its entries in DWARF. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* The entry that every instance of a function, inlined or not, leads back to. */
Dwarf_Die pt_die_origin(Dwarf_Die die);

const char *pt_die_linkage_name(Dwarf_Die *die); /* or NULL */

/* "ns::Class::method", or NULL. GCC gives no linkage name to what is private to a file, and this
 * stands in for it. The caller frees it. */
char *pt_die_qualified_name(Dwarf_Die *die);

/* Whether such an entry lends its name to the functions declared in it. */
bool pt_die_tag_is_scope(int tag);
