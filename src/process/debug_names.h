/* What a function is called, according to its entries in DWARF. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* The entry that every instance of a function, inlined or not, leads back to. */
Dwarf_Die pt_die_origin(Dwarf_Die die);

/* The innermost scope that @die lies in. False at the top of its unit. */
bool pt_die_scope(Dwarf_Die *die, Dwarf_Die *scope);

/* The type that @die has or refers to. False for void. */
bool pt_die_type(Dwarf_Die *die, Dwarf_Die *type);

const char *pt_die_linkage_name(Dwarf_Die *die);            /* or NULL */
uint64_t pt_die_number(Dwarf_Die *die, unsigned attribute); /* or 0 */
int pt_die_language(Dwarf_Die *die);
bool pt_language_is_fortran(int language);
bool pt_language_has_flat_names(int language); /* without scopes or overloads */

/* "ns::Class::method", as its symbol would be demangled; or NULL. GCC gives no linkage name to what
 * is private to a file, and this stands in for it. The caller frees it. */
char *pt_die_qualified_name(Dwarf_Die *die);

/* "(int, char const*)" for a C++ function that has its types described; or NULL. The caller frees
 * it. */
char *pt_die_parameters(Dwarf_Die *die);

/* A hash that differs among a unit's functions that have one name and one line, such as those of
 * one macro or template. */
uint64_t pt_die_rank(Dwarf_Die *die);

/* Whether such an entry lends its name to the functions declared in it. */
bool pt_die_tag_is_scope(int tag);
