/* What the decoder's files share. For this folder only. */
#pragma once

#include <glib.h>

#include "counters/records/decoder.h"
#include "counters/records/running_totals.h"

struct layout {
    struct pt_layout given;
    double scale;
};

struct pt_decoder {
    uint16_t machine;
    GArray *layouts; /* of struct layout */
    GHashTable *ids; /* to a layout's number plus one */
    struct pt_running_totals *totals;
    uint64_t losses; /* records that told of one */

    /* What the latest event borrows. */
    struct pt_counter_value values[PT_MAX_GROUP];
    struct pt_registers registers;
    struct pt_access access;
    GArray *branches; /* of struct pt_branch */
};

/* What a sample says about its weight. */
struct reading {
    uint64_t id;
    uint64_t period;
    uint64_t enabled;
    uint64_t running;
    uint32_t member_count;
    struct {
        uint64_t id;
        uint64_t count;
    } members[PT_MAX_GROUP];
};

static inline struct layout *pt_decoder_layout_at(const struct pt_decoder *decoder, uint32_t number)
{
    return &g_array_index(decoder->layouts, struct layout, number);
}

/* NULL for an unknown @id. */
const struct layout *pt_decoder_find_layout(const struct pt_decoder *decoder, uint64_t id);

/* Gives the sample @event its values, and the run time that it stands for. */
void pt_decoder_weigh(struct pt_decoder *decoder, const struct layout *layout,
                      const struct reading *reading, struct pt_event *event);
