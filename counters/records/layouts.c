/* Which events a decoder knows, by their ids. */
#include "counters/records/internal.h"

struct pt_decoder *pt_decoder_create(uint16_t machine)
{
    struct pt_decoder *decoder = g_new0(struct pt_decoder, 1);

    decoder->machine = machine;
    decoder->layouts = g_array_new(false, false, sizeof(struct layout));
    decoder->ids = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    decoder->branches = g_array_new(false, false, sizeof(struct pt_branch));
    decoder->totals = pt_running_totals_create();
    return decoder;
}

void pt_decoder_destroy(struct pt_decoder *decoder)
{
    if (!decoder)
        return;
    g_array_unref(decoder->layouts);
    g_array_unref(decoder->branches);
    g_hash_table_unref(decoder->ids);
    pt_running_totals_destroy(decoder->totals);
    g_free(decoder);
}

uint32_t pt_decoder_add_layout(struct pt_decoder *decoder, const struct pt_layout *layout)
{
    struct layout added = {.given = *layout, .scale = 1};

    g_array_append_val(decoder->layouts, added);
    return decoder->layouts->len - 1;
}

void pt_decoder_add_id(struct pt_decoder *decoder, uint64_t id, uint32_t layout)
{
    g_hash_table_insert(decoder->ids, g_memdup2(&id, sizeof(id)), GUINT_TO_POINTER(layout + 1));
}

void pt_decoder_forget_id(struct pt_decoder *decoder, uint64_t id)
{
    g_hash_table_remove(decoder->ids, &id);
    pt_running_totals_forget_id(decoder->totals, id);
}

void pt_decoder_scale(struct pt_decoder *decoder, uint32_t layout, double factor)
{
    pt_decoder_layout_at(decoder, layout)->scale = factor;
}

void pt_decoder_settle(struct pt_decoder *decoder, uint64_t horizon)
{
    pt_running_totals_settle(decoder->totals, horizon);
}

const struct layout *pt_decoder_find_layout(const struct pt_decoder *decoder, uint64_t id)
{
    uint32_t found = GPOINTER_TO_UINT(g_hash_table_lookup(decoder->ids, &id));

    if (found)
        return pt_decoder_layout_at(decoder, found - 1);
    /* What perf makes up itself has id 0. */
    return !id || decoder->layouts->len == 1 ? pt_decoder_layout_at(decoder, 0) : NULL;
}
