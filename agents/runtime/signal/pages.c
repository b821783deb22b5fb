#include "agents/runtime/signal/pages.h"

#include <string.h>

#include "agents/runtime/signal/mappings.h"
#include "agents/runtime/signal/mix.h"
#include "agents/runtime/signal/trampoline.h"

#define PAGE ((uint64_t)PT_STACK_PAGE_SIZE)
#define WORDS (PAGE / sizeof(uint64_t))
#define LANES 8 /* independent, so that the multiplications overlap */

/* In samples. Or a shallow stack would be sent again nearly whole each time. */
#define SHORTEST_ROUND 16

struct batch {
    struct pt_sent_pages *sent;
    uint64_t sp;
    uint64_t top;
    uint32_t count;
    uint32_t indexes[PT_SIGNAL_PAGES_PER_RECORD];
    uint64_t fingerprints[PT_SIGNAL_PAGES_PER_RECORD];
};

static const uint64_t *page_at(uint64_t top, uint32_t index)
{
    return (const uint64_t *)(top - (index + 1) * PAGE);
}

static uint64_t fingerprint(const uint64_t *words, uint32_t index)
{
    uint64_t lanes[LANES] = {0};
    uint64_t result = index;

    for (const uint64_t *word = words; word < words + WORDS; word += LANES) {
#pragma GCC unroll 8
        for (int i = 0; i < LANES; i++)
            lanes[i] = pt_mix(lanes[i], word[i]);
    }
    for (int i = 0; i < LANES; i++)
        result = pt_mix(result, lanes[i]);
    return result | 1;
}

static bool copy_page(const struct batch *batch, uint32_t i, struct pt_stack_page *page)
{
    const uint64_t *words = page_at(batch->top, batch->indexes[i]);
    uint64_t *copy = (uint64_t *)page->words;

    page->fingerprint = batch->fingerprints[i];
    page->index = batch->indexes[i];
    page->readable = true;
    memcpy(copy, words, PAGE);
    pt_trampoline_restore(copy, WORDS);

    size_t dead = batch->sp > (uint64_t)words ? (batch->sp - (uint64_t)words) / sizeof(*words) : 0;
    return pt_mappings_cover_words(copy + dead, WORDS - dead);
}

static bool flush(struct batch *batch)
{
    struct pt_channel_message message = {.pid = pt_signal_engine.pid,
                                         .tid = pt_signal_tid,
                                         .size = sizeof(struct pt_signal_pages) +
                                                 batch->count * sizeof(struct pt_stack_page)};
    struct pt_channel_draft draft;
    bool covered = true;

    if (!pt_channel_begin(&pt_signal_engine.channel, &message, &draft))
        return false;

    struct pt_signal_pages *record = draft.bytes;
    record->kind = PT_SIGNAL_PAGES;
    for (uint32_t i = 0; i < batch->count; i++) {
        uint64_t *known = &batch->sent->fingerprints[batch->indexes[i]];
        uint64_t now = copy_page(batch, i, &record->pages[i]) ? batch->fingerprints[i] : 0;

        covered &= now != 0;
        batch->sent->digest += now - *known;
        *known = now;
    }
    pt_channel_commit(&draft);
    batch->count = 0;
    if (!covered)
        pt_channel_count_drops(&pt_signal_engine.channel, 1);
    return covered;
}

static bool offer(struct batch *batch, uint32_t index, bool forced)
{
    uint64_t now = fingerprint(page_at(batch->top, index), index);

    if (!forced && now == batch->sent->fingerprints[index])
        return true;
    batch->indexes[batch->count] = index;
    batch->fingerprints[batch->count++] = now;
    return batch->count < PT_SIGNAL_PAGES_PER_RECORD || flush(batch);
}

static void resize(struct pt_sent_pages *sent, uint32_t count)
{
    if (count > sent->most)
        sent->most = count;
    while (sent->count < count)
        sent->digest += sent->fingerprints[sent->count++];
    while (sent->count > count)
        sent->digest -= sent->fingerprints[--sent->count];
}

bool pt_pages_send(struct pt_sent_pages *sent, uint64_t sp, uint64_t limit, uint64_t top)
{
    struct batch batch = {.sent = sent, .sp = sp, .top = top};
    uint32_t first = (top - limit) / PAGE;

    resize(sent, (top - sp + PAGE - 1) / PAGE);
    sent->turn = (sent->turn + 1) % (sent->count > SHORTEST_ROUND ? sent->count : SHORTEST_ROUND);
    if (sent->turn < first && !offer(&batch, sent->turn, true))
        return false;
    for (uint32_t index = first; index < sent->count; index++) {
        if (!offer(&batch, index, index == sent->turn))
            return false;
    }
    return !batch.count || flush(&batch);
}

void pt_pages_forget(struct pt_sent_pages *sent)
{
    memset(sent, 0, offsetof(struct pt_sent_pages, fingerprints) + sent->most * sizeof(uint64_t));
}
