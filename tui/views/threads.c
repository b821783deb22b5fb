/* Each thread's state, now and over time, its CPU use and its top function. Many processes are
 * grouped. */
#include "tui/views/thread_groups.h"

#include <math.h>

#include "src/profile/programs.h"
#include "src/profile/thread_states.h"

/* The key has one line, and leaves out a state with less than this part of the time. */
#define SLIGHT_DIVISOR 200

/* In the order of the key. */
static const struct state_look {
    enum pt_thread_state state;
    enum pt_role role;
    const char *glyph;
    const char *short_name; /* where its own does not fit the column */
} looks[] = {
    {PT_THREAD_RUNNING, PT_ROLE_GOOD, "█", NULL},
    {PT_THREAD_RUNNABLE, PT_ROLE_HOT, "q", "queued"},
    {PT_THREAD_THROTTLED, PT_ROLE_ALARM, "Q", "quota"},
    {PT_THREAD_ON_LOCK, PT_ROLE_WARM, "L", NULL},
    {PT_THREAD_ON_CONDITION, PT_ROLE_WARM, "c", "cond"},
    {PT_THREAD_WAITING, PT_ROLE_WARM, "▄", NULL},
    {PT_THREAD_SPINNING, PT_ROLE_HOT, "s", NULL},
    {PT_THREAD_ON_PIPE, PT_ROLE_LABEL, "p", NULL},
    {PT_THREAD_ON_SOCKET, PT_ROLE_LABEL, "n", NULL},
    {PT_THREAD_ON_FILE, PT_ROLE_LABEL, "f", NULL},
    {PT_THREAD_ON_POLL, PT_ROLE_LABEL, "e", NULL},
    {PT_THREAD_IN_IO, PT_ROLE_LABEL, "▁", NULL},
    {PT_THREAD_ON_CHILD, PT_ROLE_FAINT, "w", NULL},
    {PT_THREAD_SLEEPING, PT_ROLE_FAINT, "·", NULL},
    {PT_THREAD_STOPPED, PT_ROLE_ALARM, "T", NULL},
    {PT_THREAD_BLOCKED, PT_ROLE_FAINT, "?", "blocked"},
};

static struct state_look look_of(enum pt_thread_state state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(looks); i++) {
        if (looks[i].state == state)
            return looks[i];
    }
    return (struct state_look){state, PT_ROLE_FAINT, " ", NULL};
}

static enum pt_thread_grouping grouping_of(const struct pt_page *page)
{
    return ((const struct pt_thread_groups *)page->state)->grouping;
}

static bool lists_threads(const struct pt_page *page)
{
    return grouping_of(page) == PT_GROUP_NOTHING;
}

static bool lists_groups(const struct pt_page *page)
{
    return !lists_threads(page);
}

static bool lists_processes(const struct pt_page *page)
{
    return grouping_of(page) == PT_GROUP_BY_PROCESS;
}

static bool lists_programs(const struct pt_page *page)
{
    return grouping_of(page) == PT_GROUP_BY_PROGRAM;
}

static const struct pt_thread_usage *usage_of(const struct pt_page *page,
                                              const struct pt_entry *entry)
{
    return &pt_snapshot_usage(page->snapshot, pt_screen_weight(page->screen))[entry->id];
}

static const char *top_function(const struct pt_page *page, const struct pt_entry *entry)
{
    uint32_t function = usage_of(page, entry)->top_function;

    return function == PT_NONE ? "" : pt_profile_function(page->screen->profile, function)->name;
}

static enum pt_thread_state state_of(const struct pt_page *page, const struct pt_entry *entry)
{
    return pt_profile_thread(page->screen->profile, entry->id)->state;
}

static const char *state_name(const struct pt_page *page, const struct pt_entry *entry)
{
    enum pt_thread_state state = state_of(page, entry);

    return look_of(state).short_name ?: pt_thread_state_name(state);
}

static void draw_state(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    pt_pen_text(pen, look_of(state_of(page, entry)).role, state_name(page, entry));
}

static bool has_histories(const struct pt_page *page)
{
    return lists_threads(page) &&
           pt_snapshot_find_metric(page->snapshot, PT_OFF_CPU_METRIC) != PT_NONE;
}

static void draw_history(struct pt_pen *pen, const struct pt_page *page,
                         const struct pt_entry *entry)
{
    const struct pt_history *history = &pt_snapshot_histories(page->snapshot)[entry->id];
    int width = MIN(pt_pen_room(pen), PT_HISTORY_BUCKETS);

    for (int cell = 0; cell < width; cell++) {
        enum pt_thread_state state = pt_history_main_state(
            history, cell * PT_HISTORY_BUCKETS / width, (cell + 1) * PT_HISTORY_BUCKETS / width);

        pt_pen_clip(pen, look_of(state).role, look_of(state).glyph);
    }
}

/* The command line, which its column seldom has room for. */
static void draw_group_detail(const struct pt_entry *entry, int y)
{
    struct pt_pen pen = pt_pen_at(y);

    pt_pen_format(&pen, PT_ROLE_STRONG, " %s", entry->name);
    pen = pt_pen_at(y + 1);
    pt_pen_format(&pen, PT_ROLE_FAINT, " %s", entry->place);
}

/* The selected thread's time by state, which is also the key to the glyphs. */
static void detail(struct pt_page *page, const struct pt_entry *entry, int y)
{
    if (lists_groups(page)) {
        draw_group_detail(entry, y);
        return;
    }

    const struct pt_history *history = &pt_snapshot_histories(page->snapshot)[entry->id];
    struct pt_pen pen = pt_pen_at(y);
    uint64_t whole = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(looks); i++)
        whole += history->total[looks[i].state];
    for (const struct state_look *look = looks; look < looks + G_N_ELEMENTS(looks); look++) {
        if (history->total[look->state] <= whole / SLIGHT_DIVISOR)
            continue;
        pt_pen_format(&pen, look->role, " %s %s ", look->glyph, pt_thread_state_name(look->state));
        pt_pen_format(&pen, PT_ROLE_PLAIN, "%s ",
                      pt_text_duration((double)history->total[look->state]).text);
    }
    pt_detail_draw_identity(page, entry, y + 1);
}

static double cpu_share(const struct pt_page *page, const struct pt_entry *entry)
{
    const struct pt_quality *quality = &page->snapshot->quality;

    if (!quality->cpu_time || !quality->duration)
        return NAN;
    if (lists_groups(page))
        return (double)pt_thread_group_of(page, entry)->cpu_time / quality->duration;

    const struct pt_thread_usage *usage = usage_of(page, entry);
    /* It ran, but its time has not been read, or it ended before that could be done. */
    if (!usage->cpu_time && (usage->seen_time || entry->self[0].samples))
        return NAN;
    return (double)usage->cpu_time / quality->duration;
}

static void draw_cpu(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    double share = cpu_share(page, entry);

    pt_pen_right(pen, share > 0 ? PT_ROLE_PLAIN : PT_ROLE_FAINT, pt_format_share(share).text);
}

void pt_threads_add(struct pt_page *page, const uint64_t *trends, uint32_t buckets)
{
    static const struct pt_cell nothing[PT_MAX_METRICS];
    struct pt_snapshot *snapshot = page->snapshot;
    const struct pt_rows *rows = pt_snapshot_rows(snapshot, PT_ROWS_OF_THREADS, 0);
    const char *text = page->screen->filter_text->str;
    g_autofree const struct pt_cell **cells =
        g_new0(const struct pt_cell *, snapshot->thread_count);

    for (uint32_t i = 0; i < rows->count; i++)
        if (rows->rows[i].id < snapshot->thread_count)
            cells[rows->rows[i].id] = rows->rows[i].self;
    for (uint32_t id = 0; id < snapshot->thread_count; id++) {
        const struct pt_thread *thread = pt_profile_thread(snapshot->profile, id);
        const uint64_t *trend = trends + (size_t)id * buckets;
        /* A process's stand-in is no thread, and may be there only for another metric. */
        bool shown = pt_thread_is_alive(thread) ||
                     (cells[id] && (thread->tid || cells[id][pt_screen_weight(page->screen)].sum));

        for (uint32_t bucket = 0; !shown && bucket < buckets; bucket++)
            shown = trend[bucket];
        if (!shown || !pt_filter_takes_thread(&snapshot->filter, snapshot->profile, id))
            continue;

        struct pt_entry entry = pt_page_describe(page, PT_ENTRY_THREAD, id);
        entry.self = entry.total = cells[id] ? cells[id] : nothing;
        entry.trend = trend;

        const char *command = pt_profile_process(snapshot->profile, thread->process)->command;
        if (*command)
            entry.place = g_str_equal(entry.place, entry.name)
                              ? command
                              : pt_page_format(page, "%s  %s", entry.place, command);
        if (pt_entry_matches(&entry, text) || strcasestr(top_function(page, &entry), text))
            pt_page_add(page, &entry);
    }
}

static void build(struct pt_page *page)
{
    pt_threads_add(page,
                   pt_snapshot_trends(page->snapshot, PT_TREND_OF_THREADS,
                                      pt_screen_weight(page->screen), PT_TREND_BUCKETS),
                   PT_TREND_BUCKETS);
    pt_thread_groups_build(page);
}

static double count_members(const struct pt_page *page, const struct pt_entry *entry)
{
    return pt_thread_group_of(page, entry)->members;
}

static void draw_members(struct pt_pen *pen, const struct pt_page *page,
                         const struct pt_entry *entry)
{
    pt_pen_right(pen, PT_ROLE_PLAIN, pt_text_count(count_members(page, entry)).text);
}

static const char *command_of(const struct pt_page *page, const struct pt_entry *entry)
{
    return entry->place;
}

static void draw_command(struct pt_pen *pen, const struct pt_page *page,
                         const struct pt_entry *entry)
{
    g_autofree char *brief =
        pt_pen_measure(entry->place) > pt_pen_room(pen) && lists_processes(page)
            ? pt_process_brief_command(page->screen->profile, entry->id, "…")
            : NULL;

    pt_pen_text(pen, PT_ROLE_PLAIN, brief ?: entry->place);
}

static void draw_thread(struct pt_pen *pen, const struct pt_page *page,
                        const struct pt_entry *entry)
{
    pt_pen_numbered(pen, pt_columns_name_role(page, entry), entry->name);
}

static const struct pt_column cpu_column = {
    .title = "CPU", .width = 6, .right = true, .draw = draw_cpu, .number = cpu_share};
static const struct pt_column state_column = {
    .title = "State", .width = 7, .applies = lists_threads, .draw = draw_state, .text = state_name};
static const struct pt_column history_column = {.title = "Over time",
                                                .width = 10,
                                                .widest = PT_HISTORY_BUCKETS,
                                                .applies = has_histories,
                                                .draw = draw_history};
static const struct pt_column thread_column = {.title = "Thread",
                                               .width = 16,
                                               .widest = 23,
                                               .applies = lists_threads,
                                               .draw = draw_thread,
                                               .text = pt_columns_name};
static const struct pt_column function_column = {.title = "Top function",
                                                 .width = 16,
                                                 .widest = 120,
                                                 .applies = lists_threads,
                                                 .text = top_function};
static const struct pt_column processes_column = {.title = "Processes",
                                                  .width = 9,
                                                  .right = true,
                                                  .applies = lists_programs,
                                                  .draw = draw_members,
                                                  .number = count_members};
static const struct pt_column threads_column = {.title = "Threads",
                                                .width = 7,
                                                .right = true,
                                                .applies = lists_processes,
                                                .draw = draw_members,
                                                .number = count_members};
static const struct pt_column program_column = {.title = "Program",
                                                .width = 12,
                                                .widest = 20,
                                                .applies = lists_programs,
                                                .text = pt_columns_name};
static const struct pt_column process_column = {.title = "Process",
                                                .width = 16,
                                                .widest = 23,
                                                .applies = lists_processes,
                                                .draw = draw_thread,
                                                .text = pt_columns_name};
static const struct pt_column command_column = {.title = "Command",
                                                .width = 22,
                                                .widest = 400,
                                                .applies = lists_groups,
                                                .draw = draw_command,
                                                .text = command_of};

const struct pt_view pt_view_threads = {
    .name = "Threads",
    .columns = PT_COLUMNS(&pt_column_share, &cpu_column, &pt_column_metrics, &pt_column_trend,
                          &history_column, &state_column, &thread_column, &function_column,
                          &processes_column, &threads_column, &program_column, &process_column,
                          &command_column),
    .sort = &pt_column_share,
    .buttons = PT_BUTTONS({PT_ACTION_OPEN, "Open"}),
    .build = build,
    .act = pt_thread_groups_act,
    .state_size = sizeof(struct pt_thread_groups),
    .lists_threads = true,
    .detail = detail,
    .detail_height = 2,
};
