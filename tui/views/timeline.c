/* A lane per thread over time, on which the user selects the range that every view then shows. */
#include "tui/table.h"
#include "tui/views/views.h"

#define NAME_WIDTH 20
#define SHARE_WIDTH 7
#define TICK_SPACING 12

struct timeline_state {
    struct pt_span zoom;
    struct pt_span span; /* what the lanes cover */
    int buckets;
    int cursor;
    bool selecting; /* the range runs from the anchor to the cursor, and follows it */
    int anchor;
    uint64_t tallest; /* in any thread's lane */
};

static int name_width(void)
{
    return MIN(NAME_WIDTH, COLS / 4);
}

static int first_lane_column(void)
{
    return name_width() + SHARE_WIDTH + 1;
}

static uint64_t bucket_start(const struct timeline_state *state, int bucket)
{
    return state->span.from + (double)(state->span.to - state->span.from) * bucket / state->buckets;
}

static struct pt_span whole_span(const struct pt_screen *screen)
{
    bool folded = screen->controls.status;

    return pt_period_window(&screen->period, folded ? PT_WINDOW_60_S : PT_WINDOW_SINCE_START);
}

static uint64_t tallest_of(const uint64_t *series, size_t count)
{
    uint64_t tallest = 0;

    for (size_t i = 0; i < count; i++)
        tallest = MAX(tallest, series[i]);
    return tallest;
}

static void build(struct pt_page *page)
{
    struct timeline_state *state = page->state;

    if (pt_screen_is_live(page->screen) && !page->screen->period.paused)
        *state = (struct timeline_state){.cursor = state->cursor};
    state->span = state->zoom.to ? state->zoom : whole_span(page->screen);
    state->buckets = MAX(COLS - first_lane_column() - 1, 1);
    state->cursor = MIN(state->cursor, state->buckets - 1);

    const uint64_t *trends = pt_snapshot_lanes(page->snapshot, state->span.from, state->span.to,
                                               pt_screen_weight(page->screen), state->buckets);
    size_t cells = (size_t)page->snapshot->thread_count * state->buckets;
    uint64_t *all = pt_page_own(page, g_new0(uint64_t, state->buckets));

    for (size_t i = 0; i < cells; i++)
        all[i % state->buckets] += trends[i];
    state->tallest = tallest_of(trends, cells);

    struct pt_entry *entry = pt_page_add_text(page, PT_ENTRY_TEXT, PT_ROLE_STRONG, "all threads");
    entry->self = entry->total = pt_snapshot_totals(page->snapshot);
    entry->trend = all;
    pt_threads_add(page, trends, state->buckets);
    pt_page_sort(page, 1);
}

static bool in_range(const struct pt_page *page, int bucket)
{
    const struct timeline_state *state = page->state;
    struct pt_span range = page->screen->period.range;

    if (state->selecting)
        return bucket >= MIN(state->anchor, state->cursor) &&
               bucket <= MAX(state->anchor, state->cursor);
    return bucket_start(state, bucket + 1) > range.from && bucket_start(state, bucket) < range.to;
}

static void draw_ruler(const struct pt_page *page, int y)
{
    const struct timeline_state *state = page->state;
    double length = (double)(state->span.to - state->span.from) / PT_SECOND;
    int decimals = length >= 100 ? 0 : length >= 2 ? 1 : length >= 0.2 ? 2 : 4;
    struct pt_pen pen = pt_pen_at(y), background = pen;

    pt_pen_fill(&background, PT_ROLE_TITLES, " ");

    struct pt_pen field = pt_pen_take(&pen, name_width());
    pt_pen_text(&field, PT_ROLE_TITLES, " Thread");
    field = pt_pen_take(&pen, SHARE_WIDTH);
    pt_pen_right(&field, PT_ROLE_TITLES, "Share");
    pt_pen_take(&pen, 1);
    for (int bucket = 0; pt_pen_room(&pen) >= TICK_SPACING / 2 + decimals; bucket += TICK_SPACING) {
        field = pt_pen_take(&pen, TICK_SPACING);
        pt_pen_format(&field, PT_ROLE_TITLES, "▏%.*fs", decimals,
                      pt_period_seconds(&page->screen->period, bucket_start(state, bucket)));
    }
}

static void draw_lane(const struct pt_page *page, int index, int y)
{
    const struct timeline_state *state = page->state;
    const struct pt_entry *entry = pt_page_entry(page, index);
    uint64_t tallest = index ? state->tallest : tallest_of(entry->trend, state->buckets);
    struct pt_pen pen = pt_pen_at(y), label = pt_pen_take(&pen, first_lane_column());

    label.selected = index == page->cursor;

    struct pt_pen field = label;
    pt_pen_fill(&field, PT_ROLE_PLAIN, " ");
    pt_pen_take(&label, 1);
    field = pt_pen_take(&label, name_width() - 1);
    pt_pen_numbered(&field, pt_columns_name_role(page, entry), entry->name);
    field = pt_pen_take(&label, SHARE_WIDTH);
    pt_columns_draw_figure(&field, page, page->screen->metric, entry->self);
    for (int bucket = 0; bucket < state->buckets; bucket++) {
        enum pt_role role = in_range(page, bucket) ? PT_ROLE_RANGE : PT_ROLE_BAR;

        pt_pen_level(&pen, bucket == state->cursor ? PT_ROLE_BADGE : role,
                     tallest ? (double)entry->trend[bucket] / tallest : 0);
    }
}

static void draw_cursor(const struct pt_page *page, int y)
{
    const struct timeline_state *state = page->state;
    struct pt_pen pen = pt_pen_at(y), label = pt_pen_take(&pen, first_lane_column() - 1);
    g_autofree char *time = g_strdup_printf(
        "at %.3f s", pt_period_seconds(&page->screen->period, bucket_start(state, state->cursor)));

    pt_pen_right(&label, PT_ROLE_LABEL, time);
    pt_pen_take(&pen, 1);
    for (int bucket = 0; bucket < state->buckets; bucket++)
        pt_pen_clip(&pen, PT_ROLE_WARNING,
                    bucket == state->cursor  ? "▲"
                    : in_range(page, bucket) ? "─"
                                             : " ");
}

static void draw(struct pt_page *page, struct pt_area area)
{
    if (area.bottom - area.top > 2) {
        draw_ruler(page, area.top++);
        area.bottom--;
        draw_cursor(page, MIN(area.bottom, area.top + pt_page_count(page)));
    }
    pt_page_scroll(page, area);
    for (int y = area.top, i = page->top; y < area.bottom && i < pt_page_count(page); y++, i++)
        draw_lane(page, i, y);
}

/* A live timeline would slide away under the selection, so that pauses it. */
static void start_range(struct pt_page *page)
{
    struct timeline_state *state = page->state;

    state->selecting = true;
    state->anchor = state->cursor;
    page->screen->period.paused |= pt_screen_is_live(page->screen);
}

static void end_range(struct pt_page *page)
{
    struct timeline_state *state = page->state;
    struct pt_period *period = &page->screen->period;

    if (state->selecting)
        period->range =
            (struct pt_span){bucket_start(state, MIN(state->anchor, state->cursor)),
                             bucket_start(state, MAX(state->anchor, state->cursor) + 1)};
    else
        period->range = (struct pt_span){state->span.from, bucket_start(state, state->cursor + 1)};
    state->selecting = false;
    period->paused |= pt_screen_is_live(page->screen);
    pt_screen_rebuild(page->screen);
}

static void move_cursor(struct timeline_state *state, int bucket)
{
    state->cursor = CLAMP(bucket, 0, state->buckets - 1);
}

static bool act(struct pt_page *page, enum pt_action action)
{
    struct timeline_state *state = page->state;

    if (!pt_page_count(page))
        return false;
    if (action == PT_ACTION_LEFT || action == PT_ACTION_RIGHT) {
        move_cursor(state, state->cursor + (action == PT_ACTION_LEFT ? -1 : 1));
    } else if (action == PT_ACTION_FIRST || action == PT_ACTION_LAST) {
        move_cursor(state, action == PT_ACTION_FIRST ? 0 : state->buckets);
    } else if (action == PT_ACTION_RANGE_START) {
        start_range(page);
    } else if (action == PT_ACTION_RANGE_END || (action == PT_ACTION_OPEN && state->selecting)) {
        end_range(page);
    } else if (action == PT_ACTION_BACK && state->selecting) {
        state->selecting = false;
    } else if (action == PT_ACTION_EXPAND || action == PT_ACTION_COLLAPSE) {
        state->zoom = action == PT_ACTION_EXPAND ? page->screen->period.range : (struct pt_span){0};
        state->selecting = false;
        pt_page_invalidate(page);
    } else if (action == PT_ACTION_OPEN && !page->cursor) {
        pt_screen_show_tab(page->screen, 0);
    } else {
        return false;
    }
    return true;
}

/* Dragging along the lanes selects a range. */
static bool click(struct pt_page *page, struct pt_input input)
{
    struct timeline_state *state = page->state;
    int bucket = input.x - first_lane_column();

    if (input.kind == PT_INPUT_PRESS) {
        if (bucket < 0 || !pt_page_count(page) || input.y < page->area.top - 1 ||
            input.y > page->area.bottom)
            return false;
        move_cursor(state, bucket);
        start_range(page);
    } else if (state->selecting) {
        move_cursor(state, bucket);
        if (state->cursor == state->anchor)
            state->selecting = false;
        else
            end_range(page);
    }
    return true;
}

static void detail(struct pt_page *page, const struct pt_entry *entry, int y)
{
    const struct timeline_state *state = page->state;
    struct pt_pen pen = pt_pen_at(y), hint = pt_pen_at(y + 1);
    uint32_t metrics[PT_MAX_METRICS];
    uint32_t count = pt_columns_other_metrics(page, metrics);

    pt_pen_format(&pen, PT_ROLE_STRONG, " %s ", entry->name);
    pt_table_draw_figures(&pen, page, metrics, count, entry->self);
    if (state->selecting)
        pt_pen_text(&hint, PT_ROLE_WARNING, " Move with ← and →, then ] ends the range.");
    else if (page->screen->period.range.to)
        pt_pen_text(&hint, PT_ROLE_FAINT, " Every view now shows this range. + zooms in, - out.");
    else
        pt_pen_text(&hint, PT_ROLE_FAINT, " Move with ← and →. [ starts a range; so does a drag.");
}

/* Over the whole lane, so that selecting a range does not reorder the threads. */
static double activity(const struct pt_page *page, const struct pt_entry *entry)
{
    double sum = 0;

    for (int i = 0; i < ((const struct timeline_state *)page->state)->buckets; i++)
        sum += entry->trend[i];
    return sum;
}

const struct pt_view pt_view_timeline = {
    .name = "Timeline",
    .sort = &(const struct pt_column){.number = activity},
    .buttons = PT_BUTTONS({PT_ACTION_RANGE_START, "From"}, {PT_ACTION_RANGE_END, "To"},
                          {PT_ACTION_OPEN, "Open"}),
    .build = build,
    .draw = draw,
    .act = act,
    .click = click,
    .detail = detail,
    .detail_height = 2,
    .state_size = sizeof(struct timeline_state),
};
