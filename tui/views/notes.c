/* All that the figures miss, with the way to get it; then the facts of the run. */
#include "tui/views/views.h"

static void add_note(struct pt_page *page, const struct pt_note *note)
{
    pt_document_add(page, note->level == PT_NOTE_WARNING ? PT_ROLE_WARNING : PT_ROLE_PLAIN, 1,
                    note->text);
    if (*note->remedy)
        pt_document_add(page, PT_ROLE_LABEL, 5, note->remedy);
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
