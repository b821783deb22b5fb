/* Finds the field or element at an offset in one of DWARF's types. One thread at a time. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdbool.h>

/* The way from an object to one of its bytes. */
struct pt_type_path {
    GString *text;    /* ".count" for each member, and "[/STRIDE]" for each index */
    uint64_t offset;  /* the sum of the members' offsets */
    unsigned members; /* that the text names */
    Dwarf_Die leaf;   /* the type where it ended */
    uint64_t rest;    /* the byte's offset in that */
};

/* Remembers the layouts of structs, so it must go before the DWARF that it has seen. */
struct pt_types;

struct pt_types *pt_types_create(void);
void pt_types_destroy(struct pt_types *types);

/* Extends @path to the byte at @position in @type. It ends early where several members overlap. */
void pt_types_descend(struct pt_types *types, Dwarf_Die type, uint64_t position,
                      struct pt_type_path *path);

/* How far the data of a @type reaches: without padding at the end, and without limit where it ends
 * in an array of unknown length. */
uint64_t pt_types_extent(struct pt_types *types, Dwarf_Die type);

/* "struct node"; NULL for what has no members. It lasts as long as @types. */
const char *pt_types_struct_name(struct pt_types *types, Dwarf_Die type);

uint64_t pt_type_size(Dwarf_Die type); /* 0 if unknown */

/* False unless @type is a pointer or reference to something. */
bool pt_type_target(Dwarf_Die type, Dwarf_Die *target);
