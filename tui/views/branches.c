/* The branches in the CPU's records, and the blocks of straight code between them. */
#include "src/base/int_map.h"
#include "tui/views/branch_figures.h"
#include "tui/views/views.h"

struct branches_state {
    struct pt_branches *branches;
    uint64_t serial; /* of the snapshot that they go with */
};

static const struct pt_view blocks_view;

static const struct pt_branches *branches_of(const struct pt_page *page)
{
    return ((const struct branches_state *)page->state)->branches;
}

static const struct pt_branch_row *row_at(const struct pt_page *page, uint32_t index)
{
    const struct pt_branches *branches = branches_of(page);

    return page->view == &blocks_view ? &branches->blocks[index] : &branches->branches[index];
}

static const struct pt_branch_counts *counts_of(const struct pt_page *page,
                                                const struct pt_entry *entry)
{
    return &row_at(page, entry->id)->counts;
}

static struct pt_entry describe_function_at(struct pt_page *page, uint32_t location)
{
    return pt_page_describe(page, PT_ENTRY_FUNCTION,
                            pt_branch_frame(page->screen->profile, location)->function);
}

/* Rows that are equal in the sorted column stay in the order of the query, which is that of ids. */
static void build(struct pt_page *page)
{
    struct branches_state *state = page->state;

    if (state->serial != page->snapshot->serial) {
        pt_branches_destroy(state->branches);
        state->branches = pt_branches_create(page->screen->profile, &page->snapshot->filter);
        state->serial = page->snapshot->serial;
    }

    uint32_t count =
        page->view == &blocks_view ? state->branches->block_count : state->branches->branch_count;
    for (uint32_t i = 0; i < count; i++) {
        const struct pt_branch_row *row = row_at(page, i);
        struct pt_entry entry = describe_function_at(page, row->from);

        entry.kind = PT_ENTRY_TEXT;
        entry.id = i;
        entry.key = pt_int_pair(row->from, row->to);
        if (pt_entry_matches(&entry, page->screen->filter_text->str))
            pt_page_add(page, &entry);
    }
    pt_page_sort(page, 0);
}

static double missed(const struct pt_page *page, const struct pt_entry *entry)
{
    return counts_of(page, entry)->judged ? (double)counts_of(page, entry)->mispredicted : NAN;
}

static double miss_share(const struct pt_page *page, const struct pt_entry *entry)
{
    return pt_branch_miss_share(counts_of(page, entry));
}

static double taken(const struct pt_page *page, const struct pt_entry *entry)
{
    return (double)counts_of(page, entry)->taken;
}

static double taken_share(const struct pt_page *page, const struct pt_entry *entry)
{
    return pt_branch_taken_share(counts_of(page, entry));
}

static double mean_cycles(const struct pt_page *page, const struct pt_entry *entry)
{
    return pt_branch_mean_cycles(counts_of(page, entry));
}

static double cycles_share(const struct pt_page *page, const struct pt_entry *entry)
{
    const struct pt_branch_counts *counts = counts_of(page, entry);

    return counts->timed ? (double)counts->cycles / (double)branches_of(page)->block_cycles : NAN;
}

static void draw_missed(struct pt_pen *pen, const struct pt_page *page,
                        const struct pt_entry *entry)
{
    pt_branch_draw_missed(pen, counts_of(page, entry));
}

static void draw_miss_share(struct pt_pen *pen, const struct pt_page *page,
                            const struct pt_entry *entry)
{
    pt_pen_right(pen, PT_ROLE_PLAIN, pt_format_share(miss_share(page, entry)).text);
}

static void draw_taken(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    pt_branch_draw_count(pen, counts_of(page, entry)->taken);
}

static void draw_taken_share(struct pt_pen *pen, const struct pt_page *page,
                             const struct pt_entry *entry)
{
    pt_pen_right(pen, PT_ROLE_PLAIN, pt_format_share(taken_share(page, entry)).text);
}

static void draw_cycles(struct pt_pen *pen, const struct pt_page *page,
                        const struct pt_entry *entry)
{
    pt_branch_draw_cycles(pen, counts_of(page, entry));
}

static void draw_cycles_share(struct pt_pen *pen, const struct pt_page *page,
                              const struct pt_entry *entry)
{
    pt_pen_right(pen, PT_ROLE_STRONG, pt_format_share(cycles_share(page, entry)).text);
}

static void draw_function(struct pt_pen *pen, const struct pt_page *page,
                          const struct pt_entry *entry)
{
    pt_pen_name(pen, pt_columns_name_role(page, entry), entry->name);
}

static void draw_place(struct pt_pen *pen, const struct pt_page *page, uint32_t location)
{
    g_autofree char *place = pt_branch_place(page->screen->profile, location);

    pt_pen_tail(pen, PT_ROLE_LABEL, place);
}

static void draw_from(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    draw_place(pen, page, row_at(page, entry->id)->from);
}

/* One in another function goes by that function's name. */
static void draw_to(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    const struct pt_profile *profile = page->screen->profile;
    const struct pt_branch_row *row = row_at(page, entry->id);
    uint32_t function = pt_branch_frame(profile, row->to)->function;

    if (pt_branch_stays_inside(profile, row))
        draw_place(pen, page, row->to);
    else
        pt_pen_name(pen, PT_ROLE_PLAIN, pt_profile_function(profile, function)->name);
}

static bool has_predictions(const struct pt_page *page)
{
    return branches_of(page) && branches_of(page)->total.judged;
}

static bool has_cycles(const struct pt_page *page)
{
    return branches_of(page) && branches_of(page)->total.timed;
}

#define FIGURE(name) .title = (name), .width = 7, .right = true
#define PLACE(name) .title = (name), .width = 13, .widest = 20

static const struct pt_column missed_column = {FIGURE("Missed"), .applies = has_predictions,
                                               .draw = draw_missed, .number = missed};
static const struct pt_column miss_share_column = {.title = "Miss%",
                                                   .width = 6,
                                                   .right = true,
                                                   .applies = has_predictions,
                                                   .draw = draw_miss_share,
                                                   .number = miss_share};
static const struct pt_column taken_column = {
    .title = "Taken", .width = 6, .right = true, .draw = draw_taken, .number = taken};
static const struct pt_column taken_share_column = {
    FIGURE("Taken%"), .optional = 1, .draw = draw_taken_share, .number = taken_share};
static const struct pt_column cycles_column = {FIGURE("Cycles"), .applies = has_cycles,
                                               .draw = draw_cycles, .number = mean_cycles};
static const struct pt_column share_column = {FIGURE("Share"), .applies = has_cycles,
                                              .draw = draw_cycles_share, .number = cycles_share};
static const struct pt_column runs_column = {FIGURE("Runs"), .draw = draw_taken, .number = taken};
static const struct pt_column function_column = {.title = "Function",
                                                 .width = 12,
                                                 .widest = 160,
                                                 .draw = draw_function,
                                                 .text = pt_columns_name};
static const struct pt_column branch_column = {PLACE("Branch"), .draw = draw_from};
static const struct pt_column target_column = {PLACE("Target"), .optional = 1, .draw = draw_to};
static const struct pt_column start_column = {PLACE("Start"), .draw = draw_from};
static const struct pt_column end_column = {PLACE("End"), .optional = 1, .draw = draw_to};

static void draw_end(struct pt_page *page, const char *label, uint32_t location, int y)
{
    const struct pt_profile *profile = page->screen->profile;
    struct pt_entry function = describe_function_at(page, location);
    g_autofree char *line = pt_branch_place(profile, location);
    g_autofree char *address = pt_branch_address(profile, location);
    struct pt_pen pen = pt_pen_at(y);

    pt_pen_format(&pen, PT_ROLE_LABEL, " %-6s ", label);
    pt_pen_text(&pen, PT_ROLE_STRONG, function.name);
    if (pt_branch_frame(profile, location)->line)
        pt_pen_format(&pen, PT_ROLE_PLAIN, "  %s", line);
    if (*address)
        pt_pen_format(&pen, PT_ROLE_FAINT, "  %s in %s", address, function.place);
}

static void detail(struct pt_page *page, const struct pt_entry *entry, int y)
{
    bool of_block = page->view == &blocks_view;

    draw_end(page, of_block ? "start" : "branch", row_at(page, entry->id)->from, y);
    draw_end(page, of_block ? "end" : "target", row_at(page, entry->id)->to, y + 1);
}

static bool act(struct pt_page *page, enum pt_action action)
{
    const struct pt_entry *entry = pt_page_selected(page);

    if (action == PT_ACTION_INVERT && page->view == &blocks_view)
        pt_screen_pop(page->screen);
    else if (action == PT_ACTION_INVERT)
        pt_screen_push(page->screen, &blocks_view, "blocks", PT_NONE);
    else if (entry && (action == PT_ACTION_OPEN || action == PT_ACTION_ANNOTATE))
        pt_views_open_instruction(page, row_at(page, entry->id)->from);
    else
        return false;
    return true;
}

static void finish(void *state)
{
    pt_branches_destroy(((struct branches_state *)state)->branches);
}

const struct pt_view pt_view_branches = {
    .name = "Branches",
    .empty = "No branch records pass the filters in this stretch of time.",
    .columns = PT_COLUMNS(&missed_column, &miss_share_column, &taken_column, &taken_share_column,
                          &cycles_column, &function_column, &branch_column, &target_column),
    .sort = &missed_column,
    .buttons = PT_BUTTONS({PT_ACTION_OPEN, "Instruction"}, {PT_ACTION_INVERT, "Blocks"}),
    .has_content = pt_profile_has_branches,
    .build = build,
    .act = act,
    .detail = detail,
    .detail_height = 2,
    .state_size = sizeof(struct branches_state),
    .finish = finish,
};

static const struct pt_view blocks_view = {
    .name = "Blocks",
    .empty = "No blocks are known here. They take records of all kinds of branch.",
    .columns = PT_COLUMNS(&share_column, &runs_column, &cycles_column, &function_column,
                          &start_column, &end_column),
    .sort = &share_column,
    .buttons = PT_BUTTONS({PT_ACTION_OPEN, "Instruction"}),
    .build = build,
    .act = act,
    .detail = detail,
    .detail_height = 2,
    .state_size = sizeof(struct branches_state),
    .finish = finish,
};
