#include "tui/note_line.h"

#include "src/profile/advice.h"
#include "tui/views/views.h"

#define ENOUGH_SAMPLED 0.9

static bool applies(const struct pt_screen *screen, const struct pt_note *note)
{
    const struct pt_snapshot *snapshot = screen->page->snapshot;

    if (screen->filter.hide_glue && strstr(note->remedy, "--hide-glue"))
        return false;
    return screen->page->view == &pt_view_waiting ||
           pt_note_applies(screen->profile, note, screen->metric, pt_snapshot_totals(snapshot),
                           snapshot->metric_count);
}

/* Among notes of one level, the reason for a large gap comes first, then any that can be acted on.
 */
static int urgency(const struct pt_snapshot *snapshot, const struct pt_note *note)
{
    bool explains_gap =
        strstr(note->text, "not sampled") &&
        pt_quality_seen_share(snapshot->profile, &snapshot->quality) < ENOUGH_SAMPLED;

    return 4 * (int)note->level + 2 * explains_gap + !!*note->remedy;
}

static const struct pt_note *choose_note(const struct pt_screen *screen)
{
    const struct pt_snapshot *snapshot = screen->page->snapshot;
    const struct pt_note *shown = NULL;

    for (uint32_t id = 0; id < pt_profile_count(screen->profile, PT_TABLE_NOTES); id++) {
        const struct pt_note *note = pt_profile_note(screen->profile, id);

        if (applies(screen, note) &&
            (!shown || urgency(snapshot, note) >= urgency(snapshot, shown)))
            shown = note;
    }
    return shown;
}

/* The last row of the text takes all that is left, and so may be too long for its @width. */
static void break_note(const struct pt_note *note, int width, GPtrArray *rows)
{
    g_autofree char *whole = g_strconcat(note->text, *note->remedy ? ": " : "", note->remedy, NULL);

    if (pt_pen_measure(whole) <= width) {
        g_ptr_array_add(rows, g_steal_pointer(&whole));
        return;
    }
    if (note->level == PT_NOTE_WARNING && pt_pen_measure(note->text) > width) {
        pt_pen_wrap(note->text, width, rows);
        g_ptr_array_set_size(rows, 1);
    }

    const char *rest = note->text + (rows->len ? strlen(rows->pdata[0]) : 0);
    g_ptr_array_add(rows, g_strchug(g_strdup(rest)));

    guint text_rows = rows->len;
    if (*note->remedy)
        pt_pen_wrap(note->remedy, COLS - 1, rows);
    if ((int)rows->len > LINES / 3) {
        g_ptr_array_set_size(rows, (int)text_rows);
        g_ptr_array_add(rows, g_strdup("The notes have the remedy."));
    }
}

int pt_note_line_draw(struct pt_screen *screen, int bottom)
{
    const struct pt_note *note = choose_note(screen);
    uint32_t count;

    if (!note)
        return 0;
    pt_code_notes(screen->page, &count);
    count += pt_profile_count(screen->profile, PT_TABLE_NOTES);

    g_autofree char *more = g_strdup_printf(" %s %u note%s ", pt_bindings[PT_ACTION_NOTES].names,
                                            count, count == 1 ? "" : "s");
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(g_free);

    /* A few letters of the note are worth more than that word. */
    int lack = pt_pen_measure(note->text) + 1 + pt_pen_measure(more) - COLS;
    if (lack > 0 && lack <= (int)strlen("note ") + (count != 1))
        *strstr(more, "note") = '\0';
    break_note(note, COLS - 1 - pt_pen_measure(more), rows);
    for (guint i = 0; i < rows->len; i++) {
        struct pt_pen pen = pt_pen_at(bottom - (int)(rows->len - i)), tail = pen;

        if (!i) {
            pt_pen_right(&tail, PT_ROLE_STRONG, more);
            pen.end -= pt_pen_measure(more);
        }
        pt_pen_format(&pen, note->level == PT_NOTE_WARNING ? PT_ROLE_WARNING : PT_ROLE_FAINT, " %s",
                      (char *)rows->pdata[i]);
        pt_screen_add_click_area(screen, i ? &pen : &tail, 0, PT_ACTION_NOTES);
    }
    return (int)rows->len;
}
