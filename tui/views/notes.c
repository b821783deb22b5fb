/* All that the figures miss, with the way to get it; then what the figures mean, and the facts of
 * the run. */
#include "tui/views/views.h"

static void add_note(struct pt_page *page, const struct pt_note *note)
{
    pt_document_add(page, note->level == PT_NOTE_WARNING ? PT_ROLE_WARNING : PT_ROLE_PLAIN, 1,
                    note->text);
    if (*note->remedy)
        pt_document_add(page, PT_ROLE_LABEL, 5, note->remedy);
}

static void add_legend(struct pt_page *page)
{
    static const char *const terms[][2] = {
        {"sampled", "the share of the target's CPU time that the samples cover"},
        {"whole stacks", "the share of samples for which every caller was found"},
        {"named", "the share of samples whose function has a name"},
        {"lost", "records that were dropped before prof-top could read them"},
        {"own cost", "prof-top's own CPU time, as a share of one core"},
        {"times ~", "how exact the times of old, merged samples are"},
        {"Self, Total", "in the function itself; with all that it calls"},
        {"wall, off-cpu", "a thread's whole life; the time for which it was blocked"},
        {"run-queue", "time for which a thread was ready, but had no CPU"},
        {"critical-path", "the main thread's time, at the code that it depended on"},
        {"idleness", "core time lost to waiting, at the code that ran meanwhile"},
        {"lock-blame", "time spent waiting for a lock, at the code that held it"},
        {"internals", "a runtime's own frames (interpreter, JVM, V8), which H hides"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(terms); i++)
        pt_document_add(page, PT_ROLE_PLAIN, 1,
                        pt_page_format(page, "%-15s%s", terms[i][0], terms[i][1]));
}

static void build(struct pt_page *page)
{
    const struct pt_profile *profile = page->screen->profile;
    uint32_t count;
    const struct pt_note *notes = pt_code_notes(page->below, &count);

    for (uint32_t i = 0; i < count; i++)
        add_note(page, &notes[i]);
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_NOTES); id++)
        add_note(page, pt_profile_note(profile, id));
    if (!pt_page_count(page))
        pt_document_add(page, PT_ROLE_PLAIN, 1, "There are no notes.");
    pt_document_add(page, PT_ROLE_PLAIN, 0, "");
    add_legend(page);
    pt_document_add(page, PT_ROLE_PLAIN, 0, "");
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_FACTS); id++) {
        const struct pt_fact *fact = pt_profile_fact(profile, id);

        pt_document_add(page, PT_ROLE_FAINT, 1,
                        pt_page_format(page, "%s: %s", fact->key, fact->value));
    }
}

const struct pt_view pt_view_notes = {
    .name = "Notes",
    .document = true,
    .build = build,
    .draw = pt_document_draw,
};
