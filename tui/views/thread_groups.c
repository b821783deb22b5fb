#include "tui/views/thread_groups.h"

#include "src/base/int_map.h"
#include "src/profile/programs.h"

/* Up to here, all threads are easier to take in at once. */
#define FEW_PROCESSES 4

/* The first group has all processes of the page's program. */
#define WHOLE_PROGRAM 0

static enum pt_thread_grouping choose_grouping(const struct pt_page *page, const uint32_t *programs)
{
    const struct pt_thread_groups *state = page->state;
    const struct pt_filter *filter = &page->snapshot->filter;
    uint32_t count = pt_profile_count(page->screen->profile, PT_TABLE_PROCESSES);
    bool many = count > FEW_PROCESSES || page->scope.program;

    if (filter->process != PT_NONE || filter->thread != PT_NONE || many == state->switched)
        return PT_GROUP_NOTHING;
    for (uint32_t id = 0; !page->scope.program && id < count; id++) {
        if (programs[id] != programs[0])
            return PT_GROUP_BY_PROGRAM;
    }
    return PT_GROUP_BY_PROCESS;
}

static void add_thread(struct pt_page *page, struct pt_thread_group *group,
                       const struct pt_entry *thread, uint32_t process)
{
    uint32_t weight = pt_screen_weight(page->screen), width = page->snapshot->metric_count;
    const struct pt_thread_usage *usage = &pt_snapshot_usage(page->snapshot, weight)[thread->id];

    if (!group->cells || thread->self[weight].sum > group->busiest_sum) {
        group->busiest = process;
        group->busiest_sum = thread->self[weight].sum;
    }
    if (!group->cells)
        group->cells = pt_page_own(page, g_new0(struct pt_cell, width));
    pt_cells_add(group->cells, thread->self, width);
    /* A thread may end before its time can be read. */
    group->cpu_time += usage->cpu_time ?: usage->seen_time;
    for (int bucket = 0; bucket < PT_TREND_BUCKETS; bucket++)
        group->trend[bucket] += thread->trend[bucket];
}

static void add_group(struct pt_page *page, struct pt_entry entry)
{
    const struct pt_thread_group *group = pt_thread_group_of(page, &entry);

    entry.self = entry.total = group->cells;
    entry.trend = group->trend;
    pt_page_add(page, &entry);
}

static void add_groups(struct pt_page *page, uint32_t processes)
{
    const struct pt_thread_groups *state = page->state;
    const struct pt_profile *profile = page->screen->profile;
    bool has_whole = page->scope.program && state->groups[WHOLE_PROGRAM].cells;

    g_array_set_size(page->entries, 0);
    if (has_whole)
        add_group(page, (struct pt_entry){PT_ENTRY_TEXT, PT_NONE, pt_int_pair(PT_ENTRY_TEXT, 0),
                                          "all", .place = "", .role = PT_ROLE_STRONG});
    for (uint32_t id = 0; id < processes; id++) {
        if (!state->places[id])
            continue;

        struct pt_entry entry = pt_page_describe(page, PT_ENTRY_PROCESS, id);
        if (state->grouping == PT_GROUP_BY_PROGRAM)
            entry.name = pt_profile_process(profile, id)->name;
        entry.place =
            pt_profile_process(profile, pt_thread_group_of(page, &entry)->busiest)->command;
        add_group(page, entry);
    }
    pt_page_sort(page, has_whole);
}

void pt_thread_groups_build(struct pt_page *page)
{
    struct pt_thread_groups *state = page->state;
    const struct pt_profile *profile = page->screen->profile;
    uint32_t processes = pt_profile_count(profile, PT_TABLE_PROCESSES), count = WHOLE_PROGRAM;
    g_autofree uint32_t *programs = pt_programs_of_processes(profile);
    enum pt_thread_grouping grouping = choose_grouping(page, programs);

    /* Most columns belong to one kind of row. */
    if (grouping != state->grouping && page->sort->applies)
        page->sort = page->view->sort;
    state->grouping = grouping;
    if (grouping == PT_GROUP_NOTHING) {
        pt_page_sort(page, 0);
        return;
    }

    g_autofree bool *counted = g_new0(bool, processes);
    state->places = pt_page_own(page, g_new0(uint32_t, processes));
    state->groups = pt_page_own(page, g_new0(struct pt_thread_group, pt_page_count(page) + 1));
    for (int i = 0; i < pt_page_count(page); i++) {
        const struct pt_entry *entry = pt_page_entry(page, i);
        const struct pt_thread *thread = pt_profile_thread(profile, entry->id);
        uint32_t process = thread->process;
        uint32_t *place =
            &state->places[grouping == PT_GROUP_BY_PROGRAM ? programs[process] : process];
        bool is_member = grouping == PT_GROUP_BY_PROGRAM
                             ? !counted[process]
                             : thread->tid && thread->state != PT_THREAD_RENAMED;

        *place = *place ?: ++count;
        counted[process] = true;
        state->groups[*place].members += is_member;
        state->groups[WHOLE_PROGRAM].members += is_member;
        add_thread(page, &state->groups[*place], entry, process);
        add_thread(page, &state->groups[WHOLE_PROGRAM], entry, process);
    }
    add_groups(page, processes);
}

const struct pt_thread_group *pt_thread_group_of(const struct pt_page *page,
                                                 const struct pt_entry *entry)
{
    const struct pt_thread_groups *state = page->state;

    return &state->groups[entry->id == PT_NONE ? WHOLE_PROGRAM : state->places[entry->id]];
}

static void open_group(struct pt_page *page, const struct pt_entry *entry)
{
    const struct pt_thread_groups *state = page->state;

    pt_page_select(page, page->cursor);
    if (entry->id == PT_NONE)
        pt_screen_push(page->screen, &pt_view_breakdown, entry->name, PT_NONE);
    else if (state->grouping == PT_GROUP_BY_PROGRAM)
        pt_screen_push(page->screen, page->view, entry->name, PT_NONE)->scope.program =
            g_intern_string(entry->name);
    else
        pt_screen_push(page->screen, page->view, entry->name, PT_NONE)->scope.process = entry->id;
}

bool pt_thread_groups_act(struct pt_page *page, enum pt_action action)
{
    struct pt_thread_groups *state = page->state;
    const struct pt_entry *entry = pt_page_selected(page);

    if (action == PT_ACTION_EXPAND_ALL) {
        state->switched = !state->switched;
        page->pinned = false;
        pt_page_invalidate(page);
        return true;
    }
    if (action != PT_ACTION_OPEN || !entry || state->grouping == PT_GROUP_NOTHING)
        return false;
    open_group(page, entry);
    return true;
}
