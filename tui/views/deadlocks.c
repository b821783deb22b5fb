/* Each deadlock in full: who waits for what, and every stack. */
#include "src/profile/deadlocks.h"
#include "tui/views/views.h"

static void add_deadlock(struct pt_page *page, const struct pt_deadlock *deadlock)
{
    const struct pt_profile *profile = page->screen->profile;

    pt_document_add(page, PT_ROLE_ALARM, 1,
                    pt_page_format(page, "Deadlock: %s, seen from %.2f s on",
                                   (char *)pt_page_own(page, pt_deadlock_describe(deadlock)),
                                   pt_period_seconds(&page->screen->period, deadlock->since)));
    for (uint32_t i = 0; i < deadlock->count; i++) {
        g_autofree char *wait = pt_deadlock_describe_wait(profile, &deadlock->waits[i]);
        g_autofree const char **names =
            pt_deadlock_stack(profile, deadlock->waits[i].context, false);
        g_autofree char *stack = g_strjoinv(" › ", (char **)names);

        pt_document_add(page, PT_ROLE_PLAIN, 0, "");
        pt_document_add(page, PT_ROLE_STRONG, 1, wait);
        pt_document_add(page, PT_ROLE_PLAIN, 5, stack);
    }
    pt_document_add(page, PT_ROLE_PLAIN, 0, "");
}

static void build(struct pt_page *page)
{
    const GPtrArray *deadlocks = pt_snapshot_deadlocks(page->snapshot);

    for (uint32_t i = 0; i < deadlocks->len; i++)
        add_deadlock(page, deadlocks->pdata[i]);
}

const struct pt_view pt_view_deadlocks = {
    .name = "Deadlocks",
    .empty = "No deadlock was found in this stretch of time.",
    .document = true,
    .build = build,
    .draw = pt_document_draw,
};
