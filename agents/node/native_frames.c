#include "agents/node/native_frames.h"

#include "agents/lib/markers.h"
#include "agents/node/probation.h"
#include "agents/node/workers.h"

#define INTERNAL "_ZN2v88internal"
#define MOST_ROLES (1 << 18)

enum role {
    OUTSIDE_V8 = 1,
    RUNS_WORKER,
    IN_V8,
    COLLECTS,
    COLLECTS_ALL, /* and may move or free code */
};

/* How the mangled names start, after the namespace. */
static const char *const full_collector[] = {"4Heap11MarkCompactE",
                                             "20MarkCompactCollector14CollectGarbage", NULL};
static const char *const collector[] = {"4Heap14CollectGarbage",
                                        "4Heap24PerformGarbageCollection",
                                        "4Heap23EnsureSweepingCompleted",
                                        "18IncrementalMarking4Step",
                                        "18IncrementalMarking5Start",
                                        "18IncrementalMarking19Advance",
                                        "21IncrementalMarkingJob4Task",
                                        "17ConcurrentMarking",
                                        "18ScavengerCollector",
                                        "16ScavengerJobTask",
                                        "9Scavenger",
                                        "7Sweeper",
                                        "18ArrayBufferSweeper13Sweeping",
                                        "17PageEvacuationJob",
                                        "19PointersUpdatingJob",
                                        "25YoungGenerationMarkingJob",
                                        "12_GLOBAL__N_119ParallelClearingJob",
                                        "19ParallelClearingJob",
                                        "15MemoryAllocator8Unmapper",
                                        NULL};
static const char *const namespaces[] = {"_ZN2v8",
                                         "_ZNK2v8",
                                         "_ZZN2v8",
                                         "_ZThn32_N2v8",
                                         "_ZN4heap4base",
                                         "_ZN5cppgc",
                                         "PushAllRegistersAndIterateStack",
                                         NULL};

static bool starts_with_any(const char *symbol, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(symbol, *prefixes))
        prefixes++;
    return *prefixes;
}

static enum role role_of(const char *symbol)
{
    if (!symbol)
        return OUTSIDE_V8;
    if (g_str_has_prefix(symbol, INTERNAL)) {
        symbol += strlen(INTERNAL);
        return starts_with_any(symbol, full_collector) ? COLLECTS_ALL
               : starts_with_any(symbol, collector)    ? COLLECTS
                                                       : IN_V8;
    }
    if (g_str_equal(symbol, "_ZN4node6worker6Worker3RunEv"))
        return RUNS_WORKER;
    return starts_with_any(symbol, namespaces) ? IN_V8 : OUTSIDE_V8;
}

enum pt_agent_step pt_v8_step_native(struct pt_v8 *v8, const struct pt_agent_walk *walk,
                                     const struct pt_agent_module *module)
{
    struct pt_agent_host *host = v8->host;
    uint64_t address = walk->pc - walk->after_call;
    uint64_t sp = walk->sp;
    enum role role = pt_int_map_get(&v8->native_roles, address);

    if (!role) {
        if (v8->native_roles.count == MOST_ROLES)
            pt_int_map_clear(&v8->native_roles);
        role = pt_int_map_intern(&v8->native_roles, address,
                                 role_of(host->symbol_at(host, module, address)));
    }
    if (role >= COLLECTS)
        v8->collector_depth = walk->depth + 1;
    if (role == COLLECTS_ALL)
        pt_v8_see_collection(v8);

    host->push_native(host, role >= IN_V8);

    enum pt_agent_step step = host->step_native(host);
    if (role == RUNS_WORKER && step == PT_AGENT_CALLER)
        pt_node_name_worker(v8, walk->thread, sp, walk->sp);
    return step;
}

void pt_v8_mark_collector(struct pt_v8 *v8)
{
    struct pt_agent_host *host = v8->host;

    if (v8->collector_depth)
        host->insert_frames(
            host, v8->collector_depth,
            &(pt_agent_frame_id){host->intern_frame(host, PT_GARBAGE_COLLECTION_FRAME)}, 1);
    v8->collector_depth = 0;
}
