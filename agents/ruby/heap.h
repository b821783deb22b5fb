/* Ruby's objects, read from outside. Nothing in the target is trusted: what does not look as it
 * should gives 0 or NULL. */
#pragma once

#include "agents/lib/memory.h"
#include "agents/ruby/layout.h"

struct pt_ruby_heap {
    const struct pt_ruby_layout *layout;
    const struct pt_memory *memory;
    uint64_t vm;
    uint64_t symbols; /* the Array that maps ids to their text */
};

#define pt_ruby_word(heap, address) pt_memory_pointer((heap)->memory, address)
#define pt_ruby_half_word(heap, address) ((uint32_t)pt_memory_number((heap)->memory, address, 4))

bool pt_ruby_is_memo(const struct pt_ruby_heap *heap, uint64_t object, unsigned kind);
uint64_t pt_ruby_item(const struct pt_ruby_heap *heap, uint64_t array, uint64_t index);
/* @offset is one of the layout's extension_ fields. */
uint64_t pt_ruby_class_member(const struct pt_ruby_heap *heap, uint64_t class, unsigned offset);

/* The caller frees these four. */
char *pt_ruby_string(const struct pt_ruby_heap *heap, uint64_t string);
char *pt_ruby_id_text(const struct pt_ruby_heap *heap, uint64_t id);
char *pt_ruby_serial_text(const struct pt_ruby_heap *heap, uint64_t serial); /* of an id */
/* What goes before the name of a method of @owner: "Work#", or "Work." for a class's own. */
char *pt_ruby_method_prefix(const struct pt_ruby_heap *heap, uint64_t owner);

/* Sets heap->symbols. Distributions strip that variable's name, so it is sought around @neighbour,
 * the address of another. */
bool pt_ruby_find_symbols(struct pt_ruby_heap *heap, uint64_t neighbour);
