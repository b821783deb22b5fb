#include "agents/pthread/interposed/lock_thread.h"

static pt_agent_frame_id frame_of(const struct pt_lock_thread *party, struct pt_agent_host *host,
                                  const struct pt_lock_site *site, uint64_t *callers_sp)
{
    return host->call_frame(host, party->thread->process, site->return_address, site->sp,
                            site->frame_pointer, callers_sp);
}

pt_agent_context_id pt_lock_thread_locate(struct pt_lock_thread *party, struct pt_agent_host *host,
                                          const struct pt_lock_site *site)
{
    uint64_t key = pt_lock_site_key(site);
    __auto_type known = &party->sites[pt_lock_hash(key, PT_LOCK_SITE_BITS)];
    pt_agent_context_id context = host->message_context(host);

    if (context) {
        known->context =
            host->either_context(host, known->key == key ? known->context : 0, context);
        known->key = key;
        return context;
    }
    if (known->key == key && known->context)
        return known->context;

    pt_agent_frame_id cut =
        host->intern_frame(host, &(struct pt_agent_frame){.name = "[truncated]"});
    return host->extend_context(host, host->extend_context(host, 0, cut),
                                frame_of(party, host, site, &(uint64_t){0}));
}

pt_agent_context_id pt_lock_thread_locate_hold(struct pt_lock_thread *party,
                                               struct pt_agent_host *host,
                                               const struct pt_lock_report *release)
{
    pt_agent_context_id context = pt_lock_thread_locate(party, host, &release->site);
    uint64_t callers_sp;

    if (!release->taken.sp || release->taken.sp >= release->site.sp)
        return context;

    /* The function that took the lock is gone. It belongs here if it was called from this frame. */
    pt_agent_frame_id taker = frame_of(party, host, &release->taken, &callers_sp);
    return callers_sp == release->site.sp ? host->extend_context(host, context, taker) : context;
}

void pt_lock_thread_switch(struct pt_lock_thread *party, enum pt_agent_thread_event event,
                           uint64_t time)
{
    if (party->preempted_at)
        party->delay += time - party->preempted_at;
    party->preempted_at = event == PT_AGENT_PREEMPTED ? time : 0;
}

void pt_lock_thread_add_sample(struct pt_lock_thread *party, const struct pt_agent_sample *sample)
{
    party->samples[party->sample_count++ % PT_PARTY_SAMPLES] =
        (struct pt_lock_thread_sample){sample->time, MIN(sample->run_time, UINT32_MAX),
                                       MIN(party->delay, UINT32_MAX), sample->context};
    party->delay = 0;
}

const struct pt_lock_thread_sample *pt_lock_thread_sample(const struct pt_lock_thread *party,
                                                          uint32_t age, uint64_t since)
{
    if (age >= MIN(party->sample_count, PT_PARTY_SAMPLES))
        return NULL;

    const struct pt_lock_thread_sample *sample =
        &party->samples[(party->sample_count - 1 - age) % PT_PARTY_SAMPLES];
    return sample->time > since ? sample : NULL;
}

uint64_t pt_lock_thread_sample_weight(const struct pt_lock_thread_sample *sample, uint64_t since)
{
    return sample->run_time + MIN(sample->delay, sample->time - since);
}
