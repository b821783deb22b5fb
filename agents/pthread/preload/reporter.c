#include "agents/pthread/preload/reporter.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agents/runtime/channel.h"
#include "src/base/clock.h"

/* Each report and each stack uses up some time of an allowance, which the credit may overdraw. So a
 * thread sends 20,000 reports and 1,000 small stacks a second at most, or a burst of either. */
#define REPORT_COST (50 * PT_MICROSECOND)
#define REPORT_CREDIT (256 * REPORT_COST)
#define STACK_COST PT_MILLISECOND
#define STACK_BYTE_COST 64
#define STACK_CREDIT (16 * STACK_COST)
/* For a site that has no stack yet, and for a long wait or hold. */
#define URGENT_STACK_CREDIT (256 * STACK_COST)
#define LONG PT_MILLISECOND

static struct pt_channel channel;
static uint32_t *process_id; /* 0 after a fork */

static PT_THREAD_LOCAL struct {
    uint32_t pid;
    uint32_t tid;
    uint64_t reports_refilled_at;
    uint64_t stacks_refilled_at;
    uint64_t sent_sites[1 << PT_LOCK_SITE_BITS];
} self;

void *pt_reporter_map_private(uint64_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    /* Unlike a fork handler, this also covers _Fork() and a bare clone(). */
    return memory == MAP_FAILED || madvise(memory, size, MADV_WIPEONFORK) ? NULL : memory;
}

bool pt_reporter_open(void)
{
    if (!pt_channel_open(&channel, PT_LOCKS_VARIABLE))
        return false;
    process_id = pt_reporter_map_private(sizeof(*process_id));
    if (process_id)
        pt_reporter_send(&(struct pt_lock_report){.event = PT_LOCK_LOADED}, pt_now(), false);
    return process_id;
}

bool pt_reporter_is_heard(uint64_t now)
{
    bool heard = pt_channel_is_heard(&channel, now);

    if (!heard && channel.header->heard_until)
        pt_channel_count_drops(&channel, 1);
    return heard;
}

static void spend(uint64_t *refilled_at, uint64_t now, uint64_t cost)
{
    *refilled_at = (*refilled_at > now ? *refilled_at : now) + cost;
}

bool pt_reporter_admits(uint64_t now)
{
    if (self.reports_refilled_at > now + REPORT_CREDIT)
        return false;
    spend(&self.reports_refilled_at, now, REPORT_COST);
    return true;
}

static void update_ids(void)
{
    if (!*process_id)
        *process_id = getpid();
    if (self.pid == *process_id)
        return;
    memset(&self, 0, sizeof(self));
    self.tid = gettid();
    self.pid = *process_id;
}

static bool send_with_stack(struct pt_channel_message message, const struct pt_lock_site *site)
{
    struct pt_registers registers;
    struct pt_channel_draft draft;

    /* The walk starts inside the program's call, so that none of our frames shows. */
    registers.valid = UINT64_C(1) << PT_REGISTER_PC | UINT64_C(1) << PT_REGISTER_SP |
                      UINT64_C(1) << PT_REGISTER_FP;
    registers.value[PT_REGISTER_PC] = site->return_address - 1;
    registers.value[PT_REGISTER_SP] = site->sp;
    registers.value[PT_REGISTER_FP] = site->frame_pointer;
    message.registers = &registers;
    message.stack_limit = PT_LOCKS_STACK_LIMIT;
    /* The program may have guarded a page of it since, and this library does not see that. */
    pt_stack_forget();
    if (!pt_channel_begin(&channel, &message, &draft))
        return false;
    pt_channel_commit(&draft);
    spend(&self.stacks_refilled_at, message.time,
          STACK_COST + (uint64_t)draft.stack_size * STACK_BYTE_COST);
    return true;
}

bool pt_reporter_send(const struct pt_lock_report *report, uint64_t now, bool at_site)
{
    update_ids();

    struct pt_channel_message message = {
        .time = now, .pid = self.pid, .tid = self.tid, .bytes = report, .size = sizeof(*report)};
    uint64_t key = pt_lock_site_key(&report->site);
    uint64_t *sent = &self.sent_sites[pt_lock_hash(key, PT_LOCK_SITE_BITS)];
    bool urgent = *sent != key || report->length >= LONG;

    if (!at_site || self.stacks_refilled_at > now + (urgent ? URGENT_STACK_CREDIT : STACK_CREDIT))
        return pt_channel_send(&channel, &message);
    if (!send_with_stack(message, &report->site))
        return false;
    *sent = key;
    return true;
}
