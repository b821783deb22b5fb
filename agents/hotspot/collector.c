#include "agents/hotspot/collector.h"

#include "agents/lib/markers.h"

#define CONCURRENT (PT_JVM_CMS | PT_JVM_G1 | PT_JVM_Z | PT_JVM_SHENANDOAH)
#define WITH_WORKERS (PT_JVM_PARALLEL | CONCURRENT)
#define STOPPING (PT_JVM_SERIAL | PT_JVM_PARALLEL | PT_JVM_CMS | PT_JVM_G1)

/* A search for a symbol takes milliseconds, so each says where it is worth one. */
static const struct {
    const char *class, *method;
    uint32_t collectors;
    uint8_t first_release, last_release;
} entry_points[] = {
    {"ConcurrentGCThread", "run", CONCURRENT, 11, 25},
    {"AbstractGangWorker", "run", CONCURRENT, 11, 11},
    {"YieldingFlexibleGangWorker", "loop", PT_JVM_CMS, 11, 11},
    {"GangWorker", "loop", WITH_WORKERS, 11, 17},
    {"GangWorker", "run", WITH_WORKERS, 17, 17},
    {"GCTaskThread", "run", PT_JVM_PARALLEL, 11, 11},
    {"WorkerThread", "run", WITH_WORKERS, 21, 25},

    /* The VM thread also has other work. */
    {"VM_CollectForMetadataAllocation", "doit", STOPPING, 11, 25},
    {"VM_GenCollectForAllocation", "doit", PT_JVM_SERIAL | PT_JVM_CMS, 11, 21},
    {"VM_GenCollectFull", "doit", PT_JVM_SERIAL | PT_JVM_CMS, 11, 21},
    {"VM_SerialCollectForAllocation", "doit", PT_JVM_SERIAL, 25, 25},
    {"VM_SerialGCCollect", "doit", PT_JVM_SERIAL, 25, 25},
    {"VM_ParallelGCFailedAllocation", "doit", PT_JVM_PARALLEL, 11, 21},
    {"VM_ParallelGCSystemGC", "doit", PT_JVM_PARALLEL, 11, 21},
    {"VM_ParallelCollectForAllocation", "doit", PT_JVM_PARALLEL, 25, 25},
    {"VM_ParallelGCCollect", "doit", PT_JVM_PARALLEL, 25, 25},
    {"VM_CMS_Initial_Mark", "doit", PT_JVM_CMS, 11, 11},
    {"VM_CMS_Final_Remark", "doit", PT_JVM_CMS, 11, 11},
    {"VM_GenCollectFullConcurrent", "doit", PT_JVM_CMS, 11, 11},
    {"VM_G1CollectForAllocation", "doit", PT_JVM_G1, 11, 25},
    {"VM_G1CollectFull", "doit", PT_JVM_G1, 11, 25},
    {"VM_CGC_Operation", "doit", PT_JVM_G1, 11, 11},
    {"VM_G1PauseConcurrent", "doit", PT_JVM_G1, 17, 25},
    {"VM_G1TryInitiateConcMark", "doit", PT_JVM_G1, 17, 25},
    {"VM_ZOperation", "doit", PT_JVM_Z, 11, 25},
    {"VM_XOperation", "doit", PT_JVM_Z, 21, 21},
    {"VM_ShenandoahInitMark", "doit", PT_JVM_SHENANDOAH, 11, 25},
    {"VM_ShenandoahFinalMarkStartEvac", "doit", PT_JVM_SHENANDOAH, 11, 25},
    {"VM_ShenandoahInitUpdateRefs", "doit", PT_JVM_SHENANDOAH, 11, 25},
    {"VM_ShenandoahFinalUpdateRefs", "doit", PT_JVM_SHENANDOAH, 11, 25},
    {"VM_ShenandoahFinalRoots", "doit", PT_JVM_SHENANDOAH, 17, 25},
    {"VM_ShenandoahDegeneratedGC", "doit", PT_JVM_SHENANDOAH, 11, 25},
    {"VM_ShenandoahFullGC", "doit", PT_JVM_SHENANDOAH, 11, 25},
};

void pt_jvm_collector_find(struct pt_jvm_collector *collector, const struct pt_jvm *jvm,
                           const struct pt_agent_module *library)
{
    for (size_t i = 0; i < G_N_ELEMENTS(entry_points); i++) {
        const char *class = entry_points[i].class;
        const char *method = entry_points[i].method;
        struct pt_jvm_collector_entry entry = {.idles = !g_str_has_prefix(class, "VM_")};

        if (!(jvm->layout.options & entry_points[i].collectors) ||
            jvm->layout.version < entry_points[i].first_release ||
            jvm->layout.version > entry_points[i].last_release)
            continue;

        g_autofree char *symbol =
            g_strdup_printf("_ZN%zu%s%zu%sEv", strlen(class), class, strlen(method), method);
        entry.start = jvm->host->find_symbol(jvm->host, library, symbol, &entry.size);
        if (entry.start && collector->count < PT_JVM_MAX_COLLECTOR_ENTRIES)
            collector->entries[collector->count++] = entry;
    }
}

void pt_jvm_collector_claim(const struct pt_jvm_collector *collector, struct pt_agent_host *host,
                            struct pt_agent_process *process)
{
    for (const struct pt_jvm_collector_entry *entry = collector->entries;
         entry < collector->entries + collector->count; entry++)
        host->claim(host, process, entry->start, entry->start + entry->size);
}

enum pt_agent_step pt_jvm_collector_step(const struct pt_jvm_collector *collector,
                                         struct pt_jvm *jvm, const struct pt_agent_walk *walk)
{
    struct pt_agent_host *host = jvm->host;

    for (const struct pt_jvm_collector_entry *entry = collector->entries;
         entry < collector->entries + collector->count; entry++) {
        if (walk->pc - walk->after_call - entry->start >= entry->size ||
            jvm->has_collector_marker || (entry->idles && !walk->of_sample))
            continue;
        jvm->has_collector_marker = true;
        jvm->collector_marker =
            jvm->collector_marker ?: host->intern_frame(host, PT_GARBAGE_COLLECTION_FRAME);
        host->push_native(host, false);
        host->push_frame(host, jvm->collector_marker);
        return host->step_native(host);
    }
    return PT_AGENT_DECLINED;
}
