/* The rows under a table that say more about the selected entry. */
#include <math.h>

#include "src/profile/derived.h"
#include "tui/views/views.h"

#define SEPARATOR " › "
#define WIDEST_STEP 28
#define SHORTEST_CAUSE 30

static void draw_function(const struct pt_page *page, const struct pt_entry *entry,
                          struct pt_pen *pen)
{
    const struct pt_function *function = pt_profile_function(page->screen->profile, entry->id);
    const struct pt_image *image = pt_profile_image(page->screen->profile, function->image);
    const char *name = *function->signature ? function->signature : function->name;
    int room = pt_pen_room(pen) - pt_pen_measure(name) - 2;
    const char *place =
        *image->path && pt_pen_measure(image->path) <= room ? image->path : image->name;

    pt_pen_text(pen, PT_ROLE_STRONG, name);
    if (entry->id == PT_FUNCTION_TRUNCATED)
        place = "stacks that could not be followed to their root";
    else if (function->flags & PT_FUNCTION_GLUE)
        place = "the runtime's own code, which H hides";
    pt_pen_format(pen, PT_ROLE_FAINT, "  %s", place);
}

/* The chosen metric if its figures need a comment, or else the first such column; or PT_NONE. */
static uint32_t metric_to_comment_on(const struct pt_page *page)
{
    const struct pt_profile *profile = page->screen->profile;
    uint32_t metrics[PT_MAX_METRICS + 1] = {page->screen->metric};
    uint32_t count = 1 + pt_columns_other_metrics(page, metrics + 1);

    for (uint32_t *id = metrics; id < metrics + count && *id < page->snapshot->metric_count; id++)
        if (pt_profile_metric(profile, *id)->kind == PT_METRIC_DERIVED ||
            pt_metric_is_blurred(profile, *id))
            return *id;
    return PT_NONE;
}

/* How far the row's ratio can be trusted, or NULL. The caller frees it. */
static char *describe_trust(const struct pt_page *page, const struct pt_entry *entry)
{
    const struct pt_profile *profile = page->screen->profile;
    const struct pt_cell *cells = page->sort ? pt_columns_cells(page, entry) : entry->total;
    uint32_t id = metric_to_comment_on(page);
    if (id == PT_NONE || !cells || pt_cells_empty(cells, page->snapshot->metric_count))
        return NULL;

    const struct pt_metric *metric = pt_profile_metric(profile, id);
    struct pt_estimate estimate = pt_metric_estimate(profile, id, cells);
    if (isnan(estimate.value)) {
        g_autofree char *reason = pt_metric_why_blank(profile, id, cells);

        return g_strdup_printf("%s: %s", metric->name, reason);
    }
    if (pt_metric_is_blurred(profile, id) && !page->view->lists_threads)
        return g_strdup_printf("%s is blurred between functions", metric->name);
    if (isnan(estimate.error))
        return NULL;
    return g_strdup_printf("%s %s +/- %s", metric->name,
                           pt_format_value(metric->unit, estimate.value).text,
                           pt_format_value(metric->unit, estimate.error).text);
}

void pt_detail_draw_identity(struct pt_page *page, const struct pt_entry *entry, int y)
{
    struct pt_pen pen = pt_pen_at(y);
    g_autofree char *trust = describe_trust(page, entry);

    if (trust) {
        struct pt_pen right = pen;

        right.end--;
        right.x = pen.end = MAX(pen.end / 3, right.end - pt_pen_measure(trust) - 2);
        pt_pen_right(&right, PT_ROLE_PLAIN, trust);
    }
    pt_pen_take(&pen, 1);
    if (entry->kind == PT_ENTRY_FUNCTION) {
        draw_function(page, entry, &pen);
    } else if (entry->kind != PT_ENTRY_MORE) {
        const char *place = entry->kind == PT_ENTRY_IMAGE
                                ? pt_profile_image(page->screen->profile, entry->id)->path
                                : entry->place;

        pt_pen_text(&pen, PT_ROLE_STRONG, entry->name);
        if (!g_str_equal(place, entry->name))
            pt_pen_format(&pen, PT_ROLE_FAINT, "  %s", place);
    }
}

/* The caller frees it. */
static char *without_folders(const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);

    for (char **word = words; *word; word++) {
        if (**word == '/') {
            const char *name = strrchr(*word, '/') + 1;

            memmove(*word, name, strlen(name) + 1);
        }
    }
    return g_strjoinv(" ", words);
}

void pt_detail_draw_note(const struct pt_note *note, int y)
{
    enum pt_role role = note->level == PT_NOTE_WARNING ? PT_ROLE_WARNING : PT_ROLE_WARM;
    struct pt_pen pen = pt_pen_at(y), cause = pen;
    bool fits =
        MIN(pt_pen_measure(note->text), SHORTEST_CAUSE) + pt_pen_measure(note->remedy) + 3 <= COLS;
    g_autofree char *remedy =
        g_strconcat(*note->remedy ? ": " : "",
                    fits || !*note->remedy ? note->remedy : "! has the remedy", NULL);

    cause.end -= pt_pen_measure(remedy);

    g_autofree char *brief =
        pt_pen_measure(note->text) < pt_pen_room(&cause) ? NULL : without_folders(note->text);
    pt_pen_format(&cause, role, " %s", brief ?: note->text);
    pen.x = cause.x;
    pt_pen_text(&pen, role, remedy);
}

static int step_width(const char *name)
{
    return MIN(pt_pen_measure(name), WIDEST_STEP);
}

static void draw_step(struct pt_pen *pen, const char *name, bool last)
{
    struct pt_pen field = *pen;

    if (!last)
        field.end = MIN(field.end, field.x + WIDEST_STEP);
    pt_pen_name(&field, PT_ROLE_PLAIN, name);
    pen->x = field.x;
    if (!last)
        pt_pen_clip(pen, PT_ROLE_LABEL, SEPARATOR);
}

/* A path that is too long starts at main, if it has one, and loses its middle. */
void pt_detail_draw_path(const struct pt_page *page, const struct pt_tree *tree, uint32_t node,
                         const char *label, int y)
{
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    struct pt_pen pen = pt_pen_at(y);
    int separator = pt_pen_measure(SEPARATOR);

    for (; node; node = tree->nodes[node].parent) {
        const char *name =
            pt_profile_function(page->screen->profile, tree->nodes[node].function)->name;

        g_ptr_array_add(path, (char *)name);
        if (tree == page->snapshot->tree && g_str_equal(name, "main"))
            break;
    }
    if (!path->len)
        return;
    pt_pen_format(&pen, PT_ROLE_LABEL, " %s: ", label);

    char **names = (char **)path->pdata;
    guint outermost = path->len - 1, inner = 0;
    int room = pt_pen_room(&pen) - step_width(names[outermost]);

    for (; inner < outermost; inner++) {
        room -= separator + step_width(names[inner]);
        if (inner && room < (inner + 1 < outermost ? separator + 1 : 0))
            break;
    }
    draw_step(&pen, names[outermost], !outermost);
    if (inner < outermost)
        draw_step(&pen, "…", false);
    while (inner--)
        draw_step(&pen, names[inner], !inner);
}

void pt_detail_draw(struct pt_page *page, const struct pt_entry *entry, int y)
{
    const struct pt_tree *tree = page->snapshot->tree;
    struct pt_pen pen = pt_pen_at(y + 1);

    pt_detail_draw_identity(page, entry, y);
    if (entry->kind == PT_ENTRY_FUNCTION)
        pt_detail_draw_path(page, tree,
                            pt_tree_hottest_node(tree, entry->id, pt_screen_weight(page->screen)),
                            "hot path", y + 1);
    else if (entry->kind == PT_ENTRY_NOT_SAMPLED)
        pt_pen_text(
            &pen, PT_ROLE_PLAIN,
            " No sample stands for this. Enter shows the notes, which give any known reason.");
}
