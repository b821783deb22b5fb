#include "agents/node/v8.h"

#include "agents/node/probation.h"
#include "agents/node/sites.h"

struct pt_v8 *pt_v8_create(struct pt_agent_host *host, struct pt_memory memory)
{
    struct pt_v8 v8 = {host, .heap.memory = memory,
                       .sites = g_array_new(false, false, sizeof(struct pt_v8_site)),
                       .places = g_array_new(false, false, sizeof(struct pt_v8_place)),
                       .probation = pt_v8_probation_create()};

    return g_memdup2(&v8, sizeof(v8));
}

void pt_v8_forget_heap(struct pt_v8 *v8)
{
    pt_v8_table_clear(&v8->codes);
    pt_v8_table_clear(&v8->bytecodes);
    pt_v8_table_clear(&v8->functions);
    pt_v8_table_clear(&v8->scripts);
    pt_int_map_clear(&v8->site_numbers);
    g_array_set_size(v8->sites, 0);
    g_array_set_size(v8->places, 0);
    v8->kept_bytes = 0;
}

void pt_v8_destroy(struct pt_v8 *v8)
{
    pt_v8_probation_destroy(v8);
    pt_v8_forget_heap(v8);
    g_array_unref(v8->sites);
    g_array_unref(v8->places);
    pt_int_map_clear(&v8->heap.types);
    pt_int_map_clear(&v8->builtin_rules);
    pt_int_map_clear(&v8->interpreter_places);
    pt_int_map_clear(&v8->native_roles);
    pt_int_map_clear(&v8->not_code);
    g_clear_pointer(&v8->witnesses, g_array_unref);
    g_free(v8);
}
