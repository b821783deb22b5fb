#include "agents/hotspot/call_sites.h"

#include "agents/hotspot/frame_search.h"

#define LOG2_SETS 13
#define WAYS 2
#define MAX_FRAMES 12 /* so that a site fills a cache line */

struct pt_jvm_call_site {
    uint64_t pc;
    uint32_t epoch;
    uint16_t frame_size, count;
    pt_agent_frame_id frames[MAX_FRAMES];
};

static uint32_t epoch_at(struct pt_jvm *jvm, uint64_t time)
{
    return pt_jvm_epoch_at(jvm->unloading, &jvm->unloading->of_code, time, &jvm->code_epoch).id;
}

static struct pt_jvm_call_site *set_of(const struct pt_jvm *jvm, uint64_t pc)
{
    return jvm->call_sites + WAYS * (pt_int_hash(pc) >> (64 - LOG2_SETS));
}

static const struct pt_jvm_call_site *find(const struct pt_jvm *jvm, uint64_t pc, uint32_t epoch)
{
    const struct pt_jvm_call_site *set = jvm->call_sites && epoch ? set_of(jvm, pc) : NULL;

    for (unsigned way = 0; set && way < WAYS; way++) {
        if (set[way].pc == pc && set[way].epoch == epoch)
            return &set[way];
    }
    return NULL;
}

void pt_jvm_note_call_site(struct pt_jvm *jvm, const struct pt_jvm_frame *frame,
                           const struct pt_agent_walk *walk)
{
    const struct pt_jvm_blob *blob = frame->blob;

    if (blob->kind != PT_JVM_COMPILED || !walk->after_call || frame->at.method ||
        !frame->at.scope || !blob->frame_size || frame->caller.sp != walk->sp + blob->frame_size ||
        blob->frame_size > UINT16_MAX || walk->pc == blob->deopt_handlers[0] ||
        walk->pc == blob->deopt_handlers[1])
        return;

    struct pt_jvm_call_site site = {walk->pc, epoch_at(jvm, walk->time),
                                    .frame_size = blob->frame_size};
    const pt_agent_frame_id *frames = pt_jvm_known_chain(blob, frame->at.scope);
    if (!frames || !site.epoch || site.epoch != blob->epoch || find(jvm, site.pc, site.epoch))
        return;
    for (; frames[site.count]; site.count++) {
        if (site.count == MAX_FRAMES)
            return;
        site.frames[site.count] = frames[site.count];
    }
    if (!jvm->call_sites)
        jvm->call_sites = g_aligned_alloc0(WAYS << LOG2_SETS, sizeof(site), WAYS * sizeof(site));

    struct pt_jvm_call_site *set = set_of(jvm, site.pc);
    memmove(set + 1, set, (WAYS - 1) * sizeof(site));
    *set = site;
}

bool pt_jvm_call_site_is_known(struct pt_jvm *jvm, uint64_t pc, uint64_t time)
{
    return find(jvm, pc, epoch_at(jvm, time));
}

bool pt_jvm_step_call_sites(struct pt_jvm *jvm, const struct pt_agent_walk *walk)
{
    struct pt_agent_host *host = jvm->host;
    uint32_t epoch = walk->after_call ? epoch_at(jvm, walk->time) : 0;
    const struct pt_jvm_call_site *site = find(jvm, walk->pc, epoch);
    uint64_t sp = walk->sp;
    uint64_t word;

    while (site && host->read_stack(host, sp + site->frame_size - PT_WORD, &word)) {
        const struct pt_jvm_call_site *caller = find(jvm, word, epoch);

        if (!caller)
            break;
        for (unsigned i = 0; i < site->count; i++)
            host->push_frame(host, site->frames[i]);
        sp += site->frame_size;
        site = caller;
    }
    if (sp == walk->sp)
        return false;
    host->move_walk(host, site->pc, sp,
                    host->read_stack(host, sp - PT_JVM_FRAME_END, &word) ? word : 0);
    return true;
}
