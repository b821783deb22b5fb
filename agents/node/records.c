#include "agents/node/records.h"

#include "agents/node/collections.h"
#include "agents/node/probation.h"
#include "src/base/clock.h"

#define OVERHEAD 192 /* a guess at a record's strings and slots */
#define LONGEST_TRUST (2 * PT_SECOND)

bool pt_v8_record_holds(struct pt_v8 *v8, struct pt_v8_record *record, pt_v8_comparison *compare)
{
    if (record->gone || v8->time <= record->checked_at)
        return !record->gone;

    if (v8->time < record->checked_at + LONGEST_TRUST &&
        record->checked_at > pt_v8_last_collection(v8) &&
        pt_v8_was_calm_since(v8, record->checked_at))
        return true;

    uint64_t now = pt_now();
    if (compare(v8, record)) {
        record->checked_at = now;
        return true;
    }

    /* A heap that has been freed, as at an exit, had its objects up to the next full collection. */
    if (!pt_v8_field(&v8->heap, record->object, 0) &&
        record->checked_at > pt_v8_last_collection(v8) &&
        !pt_v8_has_collected_since(v8, record->checked_at))
        return true;
    pt_v8_see_change(v8, now);
    record->gone = true;
    return false;
}

void *pt_v8_table_find(const struct pt_v8_table *table, uint64_t key)
{
    uint32_t number = pt_int_map_get(&table->numbers, key);

    return number ? table->records->pdata[number - 1] : NULL;
}

static void destroy_record(void *record)
{
    ((struct pt_v8_record *)record)->clear(record);
    g_free(record);
}

void *pt_v8_table_add(struct pt_v8 *v8, struct pt_v8_table *table, uint64_t key,
                      const struct pt_v8_record *record, size_t size)
{
    struct pt_v8_record *kept = g_memdup2(record, size);

    table->records = table->records ?: g_ptr_array_new_with_free_func(destroy_record);
    g_ptr_array_add(table->records, kept);
    kept->read_at = kept->checked_at = pt_now();
    kept->follows_another =
        pt_int_map_intern(&table->numbers, key, table->records->len) != table->records->len;
    pt_int_map_probe(&table->numbers, key)->value = table->records->len;
    v8->kept_bytes += size + OVERHEAD;
    return kept;
}

void pt_v8_table_clear(struct pt_v8_table *table)
{
    pt_int_map_clear(&table->numbers);
    g_clear_pointer(&table->records, g_ptr_array_unref);
}

GBytes *pt_v8_keep(struct pt_v8 *v8, GBytes *bytes)
{
    v8->kept_bytes += bytes ? g_bytes_get_size(bytes) : 0;
    return bytes;
}
