#include "tui/page.h"

#include <math.h>

#include "src/base/int_map.h"
#include "tui/columns.h"
#include "tui/screen.h"

struct pt_page *pt_page_create(struct pt_screen *screen, const struct pt_view *view)
{
    struct pt_page *page = g_new(struct pt_page, 1);

    *page = (struct pt_page){
        .view = view,
        .screen = screen,
        .scope = {PT_NONE, PT_NONE, .datum = PT_NONE, .process = PT_NONE},
        .subject = PT_NONE,
        .metric_below = PT_NONE,
        .state = g_malloc0(view->state_size),
        .sort = view->sort,
        .entries = g_array_new(FALSE, FALSE, sizeof(struct pt_entry)),
        .owned = g_ptr_array_new_with_free_func(g_free),
    };
    return page;
}

void pt_page_destroy(struct pt_page *page)
{
    if (page->view->finish)
        page->view->finish(page->state);
    g_array_unref(page->entries);
    g_ptr_array_unref(page->owned);
    g_free(page->state);
    g_free(page->title);
    g_free(page);
}

void pt_page_invalidate(struct pt_page *page)
{
    page->snapshot = NULL;
    g_array_set_size(page->entries, 0);
    g_ptr_array_set_size(page->owned, 0);
}

/* The row nearest to @index that can be selected, looking in @direction first. */
static int nearest_selectable(const struct pt_page *page, int index, int direction)
{
    int count = pt_page_count(page);

    index = CLAMP(index, 0, MAX(count - 1, 0));
    for (int turn = 0; turn < 2; turn++, direction = -direction)
        for (int i = index; i >= 0 && i < count; i += direction)
            if (pt_page_entry(page, i)->kind != PT_ENTRY_HEADING)
                return i;
    return index;
}

static void restore_selection(struct pt_page *page)
{
    int index = page->pinned ? page->cursor : 0;

    /* That row has no callers, lines or hot path. */
    if (!page->pinned && pt_page_count(page) &&
        pt_page_entry(page, 0)->kind == PT_ENTRY_NOT_SAMPLED)
        index = 1;
    for (int i = 0; page->pinned && i < pt_page_count(page); i++) {
        if (pt_page_entry(page, i)->key == page->selected_key) {
            index = i;
            break;
        }
    }
    page->cursor = nearest_selectable(page, index, 1);
}

void pt_page_prepare(struct pt_page *page)
{
    if (page->snapshot)
        return;

    struct pt_filter filter = pt_screen_filter(page->screen, &page->scope);
    pt_screen_announce_work(page->screen, page->view, &filter);
    page->snapshot = pt_screen_snapshot(page->screen, &filter);
    if (page->snapshot->metric_count || page->view->document)
        page->view->build(page);
    page->largest = 0;
    for (int i = 0; i < pt_page_count(page); i++)
        page->largest = fmax(page->largest, pt_columns_rank(page, pt_page_entry(page, i)));
    restore_selection(page);
}

struct pt_entry *pt_page_add(struct pt_page *page, const struct pt_entry *entry)
{
    g_array_append_vals(page->entries, entry, 1);
    return pt_page_entry(page, pt_page_count(page) - 1);
}

struct pt_entry *pt_page_add_text(struct pt_page *page, enum pt_entry_kind kind, enum pt_role role,
                                  const char *text)
{
    return pt_page_add(page, &(struct pt_entry){.kind = kind,
                                                .key = pt_int_pair(kind, pt_page_count(page)),
                                                .name = text,
                                                .place = "",
                                                .role = role});
}

void pt_page_cut_short(struct pt_page *page, int first, uint32_t list)
{
    const char *text = pt_page_format(page, "… %d more", pt_page_count(page) - first);

    g_array_set_size(page->entries, first);

    struct pt_entry *more = pt_page_add_text(page, PT_ENTRY_MORE, PT_ROLE_FAINT, text);
    more->id = list;
    more->key = pt_int_pair(PT_ENTRY_MORE, list);
}

static void describe_function(const struct pt_profile *profile, struct pt_entry *entry)
{
    const struct pt_function *function = pt_profile_function(profile, entry->id);
    const struct pt_image *image = pt_profile_image(profile, function->image);

    entry->name = function->name;
    entry->place = image->name;
    if (image->kind == PT_MODULE_KERNEL)
        entry->role = PT_ROLE_KERNEL;
    else if (image->kind == PT_MODULE_MARKER)
        entry->role = PT_ROLE_WARM;
}

static void describe_process(struct pt_page *page, struct pt_entry *entry)
{
    const struct pt_process *process = pt_profile_process(page->screen->profile, entry->id);

    entry->name = process->rank == PT_NONE
                      ? pt_page_format(page, "%s %u", process->name, process->pid)
                      : pt_page_format(page, "rank %u %s", process->rank, process->name);
    entry->place = process->rank == PT_NONE ? process->command : process->host;
}

static void describe_thread(struct pt_page *page, struct pt_entry *entry)
{
    const struct pt_thread *thread = pt_profile_thread(page->screen->profile, entry->id);
    struct pt_entry process = {.id = thread->process};

    describe_process(page, &process);
    entry->name = thread->tid ? pt_page_format(page, "%s %u", thread->name, thread->tid)
                              : pt_page_own(page, pt_thread_name(page->screen->profile, entry->id));
    entry->place = process.name;
}

struct pt_entry pt_page_describe(struct pt_page *page, enum pt_entry_kind kind, uint32_t id)
{
    const struct pt_profile *profile = page->screen->profile;
    struct pt_entry entry = {.kind = kind, .id = id, .key = pt_int_pair(kind, id), .place = ""};

    if (kind == PT_ENTRY_FUNCTION) {
        describe_function(profile, &entry);
    } else if (kind == PT_ENTRY_THREAD) {
        describe_thread(page, &entry);
    } else if (kind == PT_ENTRY_PROCESS) {
        describe_process(page, &entry);
    } else if (kind == PT_ENTRY_IMAGE) {
        entry.name = id == PT_IMAGE_MARKERS ? "[no module]" : pt_profile_image(profile, id)->name;
    } else if (kind == PT_ENTRY_DATUM) {
        entry.name = pt_profile_datum(profile, id)->name;
        entry.place = pt_profile_datum(profile, id)->place;
    } else {
        entry.name = pt_profile_metric(profile, id)->name;
    }
    return entry;
}

void pt_page_add_rows(struct pt_page *page, enum pt_entry_kind kind, const struct pt_rows *rows,
                      const uint64_t *trends)
{
    int first = pt_page_count(page);

    for (uint32_t i = 0; i < rows->count; i++) {
        struct pt_entry entry = pt_page_describe(page, kind, rows->rows[i].id);

        entry.self = rows->rows[i].self;
        entry.total = rows->rows[i].total;
        entry.trend = trends ? trends + (size_t)i * PT_TREND_BUCKETS : NULL;
        if (kind != PT_ENTRY_FUNCTION || pt_entry_matches(&entry, page->screen->filter_text->str))
            pt_page_add(page, &entry);
    }
    pt_page_sort(page, first);
}

/* Largest first, and blanks last whatever the direction. */
static int compare_numbers(double left, double right, int direction)
{
    if (isnan(left) || isnan(right))
        return !!isnan(left) - !!isnan(right);
    return direction * ((left < right) - (left > right));
}

static int compare_entries(const void *left_entry, const void *right_entry, void *user)
{
    const struct pt_entry *left = left_entry, *right = right_entry;
    const struct pt_page *page = user;
    int direction = page->reversed ? -1 : 1;
    int order = 0;

    if (page->sort->text)
        order = direction *
                g_ascii_strcasecmp(page->sort->text(page, left), page->sort->text(page, right));
    for (size_t i = 0; !order && i < G_N_ELEMENTS(left->order); i++)
        order = compare_numbers(left->order[i], right->order[i], direction);
    return order ? order : (left->id > right->id) - (left->id < right->id);
}

void pt_page_sort(struct pt_page *page, int first)
{
    int count = pt_page_count(page) - first;

    if (count < 2)
        return;
    for (int i = first; i < first + count; i++) {
        struct pt_entry *entry = pt_page_entry(page, i);

        entry->order[0] = page->sort->number ? page->sort->number(page, entry) : 0;
        entry->order[1] = entry->total ? entry->total[pt_screen_weight(page->screen)].sum : 0;
    }
    qsort_r(pt_page_entry(page, first), count, sizeof(struct pt_entry), compare_entries, page);
}

void *pt_page_own(struct pt_page *page, void *memory)
{
    g_ptr_array_add(page->owned, memory);
    return memory;
}

const char *pt_page_format(struct pt_page *page, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return pt_page_own(page, text);
}

const struct pt_entry *pt_page_selected(const struct pt_page *page)
{
    if (page->view->document || page->cursor >= pt_page_count(page))
        return NULL;

    const struct pt_entry *entry = pt_page_entry(page, page->cursor);
    return entry->kind == PT_ENTRY_HEADING ? NULL : entry;
}

void pt_page_select_key(struct pt_page *page, uint64_t key)
{
    page->selected_key = key;
    page->pinned = true;
}

void pt_page_select(struct pt_page *page, int index)
{
    if (!pt_page_count(page))
        return;
    page->cursor = nearest_selectable(page, index, index < page->cursor ? -1 : 1);
    pt_page_select_key(page, pt_page_entry(page, page->cursor)->key);
}

void pt_page_move(struct pt_page *page, int rows)
{
    if (page->view->document || abs(rows) > 1)
        page->top += rows;
    if (!page->view->document)
        pt_page_select(page, page->cursor + rows);
}

bool pt_page_search(struct pt_page *page, const char *text, int start, int direction)
{
    int count = pt_page_count(page);

    for (int step = 0; step < count; step++) {
        int index = (start + count + step * direction) % count;
        const struct pt_entry *entry = pt_page_entry(page, index);

        if (entry->kind != PT_ENTRY_HEADING && pt_entry_matches(entry, text)) {
            pt_page_select(page, index);
            if (page->view->document)
                page->top = index;
            return true;
        }
    }
    return false;
}

void pt_page_scroll(struct pt_page *page, struct pt_area area)
{
    int height = MAX(area.bottom - area.top, 1);
    int margin = MIN(2, (height - 1) / 2); /* shows what is next to the selection */

    page->area = area;
    if (!page->view->document)
        page->top = CLAMP(page->top, page->cursor + margin - height + 1, page->cursor - margin);
    page->top = CLAMP(page->top, 0, MAX(pt_page_count(page) - height, 0));
}
