#include "counters/records/hardware_fields.h"

#define BRANCH_COUNTERS (UINT64_C(1) << 19) /* PERF_SAMPLE_BRANCH_COUNTERS, from Linux 6.8 */

/* Two records that lie further apart have lost others between them. */
#define LONGEST_BLOCK 16384

#define REMOTE_RAM (PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2)
#define REMOTE_CACHE (PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2)

static void set_block_start(struct pt_branch *branch, uint64_t previous_target)
{
    if (previous_target <= branch->from && branch->from - previous_target < LONGEST_BLOCK)
        branch->block_start = previous_target;
}

void pt_read_branches(struct pt_bytes *body, uint64_t filter, GArray *branches)
{
    uint64_t count = pt_bytes_u64(body);
    bool follows_last = false; /* the last of @branches came right after the next entry */

    g_array_set_size(branches, 0);
    if (filter & PERF_SAMPLE_BRANCH_HW_INDEX)
        pt_bytes_u64(body);
    for (uint64_t i = 0; i < count && !body->overrun; i++) {
        struct perf_branch_entry entry = {0};

        pt_bytes_copy(body, &entry, sizeof(entry));
        /* AMD also records branches that it ran ahead of time and then threw away. */
        if (filter & PERF_SAMPLE_BRANCH_CALL_STACK || entry.spec == PERF_BR_SPEC_WRONG_PATH)
            continue;
        if (follows_last && filter & PERF_SAMPLE_BRANCH_ANY)
            set_block_start(&g_array_index(branches, struct pt_branch, branches->len - 1),
                            entry.to);

        struct pt_branch branch = {entry.from, entry.to, entry.mispred,
                                   .unjudged = !entry.mispred && !entry.predicted,
                                   .cycles = entry.cycles};

        follows_last = entry.from || entry.to;
        if (follows_last)
            g_array_append_val(branches, branch);
    }
    if (filter & BRANCH_COUNTERS)
        pt_bytes_array(body, count, sizeof(uint64_t));
}

static uint8_t level_by_old_bits(unsigned bits)
{
    static const struct {
        unsigned bits;
        uint8_t level;
    } levels[] = {
        {PERF_MEM_LVL_L1, PERF_MEM_LVLNUM_L1},     {PERF_MEM_LVL_LFB, PERF_MEM_LVLNUM_LFB},
        {PERF_MEM_LVL_L2, PERF_MEM_LVLNUM_L2},     {PERF_MEM_LVL_L3, PERF_MEM_LVLNUM_L3},
        {REMOTE_CACHE, PERF_MEM_LVLNUM_ANY_CACHE}, {PERF_MEM_LVL_IO, PERF_MEM_LVLNUM_IO},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(levels); i++)
        if (bits & levels[i].bits)
            return levels[i].level;
    return 0;
}

static uint8_t serving_level(union perf_mem_data_src source)
{
    /* A level that was only missed does not say which one served. */
    if (source.mem_lvl & PERF_MEM_LVL_MISS && !(source.mem_lvl & PERF_MEM_LVL_HIT))
        return 0;
    /* For one kind of remote memory, Intel's driver gives the number of level 3. */
    if (source.mem_lvl & (PERF_MEM_LVL_LOC_RAM | REMOTE_RAM))
        return PERF_MEM_LVLNUM_RAM;
    if (source.mem_lvl_num && source.mem_lvl_num != PERF_MEM_LVLNUM_NA)
        return source.mem_lvl_num;
    return level_by_old_bits(source.mem_lvl);
}

bool pt_read_access(struct pt_bytes *body, uint64_t fields, uint64_t data_address,
                    struct pt_access *access)
{
    union perf_sample_weight weight = {fields & PERF_SAMPLE_WEIGHT_TYPE ? pt_bytes_u64(body) : 0};
    union perf_mem_data_src source = {fields & PERF_SAMPLE_DATA_SRC ? pt_bytes_u64(body) : 0};
    uint32_t latency =
        fields & PERF_SAMPLE_WEIGHT_STRUCT ? weight.var1_dw : MIN(weight.full, UINT32_MAX);

    /* Other events have weights too, such as the cost of an aborted transaction. */
    if (!(source.mem_op & (PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE | PERF_MEM_OP_PFETCH)) &&
        !(latency && data_address)) {
        *access = (struct pt_access){0};
        return false;
    }
    *access = (struct pt_access){
        .latency = latency,
        .level = serving_level(source),
        .write = source.mem_op & PERF_MEM_OP_STORE,
        .modified_elsewhere = source.mem_snoop & PERF_MEM_SNOOP_HITM,
        .remote = (source.mem_remote || source.mem_lvl & (REMOTE_RAM | REMOTE_CACHE)) &&
                  source.mem_hops != PERF_MEM_HOPS_0,
    };
    return true;
}
