/* Keeps the records of objects true while the heap changes. */
#pragma once

#include "agents/node/v8.h"

/* Whether the heap still has the object that @record describes. */
typedef bool pt_v8_comparison(struct pt_v8 *v8, const struct pt_v8_record *record);

/* False if the object may have been gone at the time of the sample. */
bool pt_v8_record_holds(struct pt_v8 *v8, struct pt_v8_record *record, pt_v8_comparison *compare);

/* The latest record under @key, which may be gone; or NULL. */
void *pt_v8_table_find(const struct pt_v8_table *table, uint64_t key);

/* Keeps a copy of the @size bytes at @record, whose object has just been read, and gives it. */
void *pt_v8_table_add(struct pt_v8 *v8, struct pt_v8_table *table, uint64_t key,
                      const struct pt_v8_record *record, size_t size);

void pt_v8_table_clear(struct pt_v8_table *table);

/* Counts @bytes, which may be NULL, against the limit of what is kept, and gives it back. */
GBytes *pt_v8_keep(struct pt_v8 *v8, GBytes *bytes);
