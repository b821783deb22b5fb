#include "src/profile/branches.h"

#include <inttypes.h>

#include "src/base/int_map.h"

/* An instruction at which a branch stands, or a block starts. */
struct branch_point {
    uint64_t address;
    uint32_t image;
    uint64_t entries; /* blocks that start here */
    struct pt_branch_counts counts;
};

struct pair_table {
    GArray *rows;              /* of struct pt_branch_row */
    struct pt_int_map indices; /* two locations to their row's index plus one */
};

struct branch_scan {
    const struct pt_profile *profile;
    struct pair_table branches;
    struct pair_table blocks;
};

void pt_branch_counts_add(struct pt_branch_counts *sum, const struct pt_branch_counts *counts)
{
    sum->taken += counts->taken;
    sum->judged += counts->judged;
    sum->mispredicted += counts->mispredicted;
    sum->timed += counts->timed;
    sum->cycles += counts->cycles;
}

static void add_to_pair(struct pair_table *table, uint32_t from, uint32_t to,
                        const struct pt_branch_counts *counts)
{
    uint32_t index =
        pt_int_map_intern(&table->indices, pt_int_pair(from, to), table->rows->len + 1) - 1;

    if (index == table->rows->len)
        g_array_append_vals(table->rows, &(struct pt_branch_row){.from = from, .to = to}, 1);
    pt_branch_counts_add(&g_array_index(table->rows, struct pt_branch_row, index).counts, counts);
}

/* The root, "[folded]" and "[too many]" start no block. */
static bool is_block(const struct pt_profile *profile, uint32_t start, uint32_t end)
{
    const struct pt_location *first = pt_profile_location(profile, start);
    const struct pt_location *last = pt_profile_location(profile, end);

    return first->image != PT_IMAGE_MARKERS && first->image == last->image &&
           first->address <= last->address;
}

static void add_rows(void *user, const struct pt_sample *rows, size_t count)
{
    struct branch_scan *scan = user;

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        const struct pt_context *branch = pt_profile_context(scan->profile, row->context);
        uint32_t target = pt_profile_context(scan->profile, row->other_context)->location;
        uint32_t start = row->context == PT_CONTEXT_ROOT
                             ? PT_LOCATION_ROOT
                             : pt_profile_context(scan->profile, branch->parent)->location;
        struct pt_branch_counts counts = {.taken = row->count,
                                          .judged = row->unjudged ? 0 : row->count,
                                          .mispredicted = row->value,
                                          .timed = row->latency ? row->count : 0,
                                          .cycles = row->latency};

        add_to_pair(&scan->branches, branch->location, target, &counts);
        if (is_block(scan->profile, start, branch->location))
            add_to_pair(&scan->blocks, start, branch->location, &counts);
    }
}

static int compare_numbers(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

static int compare_points(const void *left, const void *right)
{
    const struct branch_point *a = left, *b = right;

    return compare_numbers(a->image, b->image) ?: compare_numbers(a->address, b->address);
}

static int compare_taken(const struct pt_branch_row *a, const struct pt_branch_row *b)
{
    return compare_numbers(b->counts.taken, a->counts.taken)
               ?: compare_numbers(pt_int_pair(a->from, a->to), pt_int_pair(b->from, b->to));
}

static int compare_branches(const void *left, const void *right)
{
    const struct pt_branch_row *a = left, *b = right;

    return compare_numbers(b->counts.mispredicted, a->counts.mispredicted) ?: compare_taken(a, b);
}

static int compare_blocks(const void *left, const void *right)
{
    const struct pt_branch_row *a = left, *b = right;

    return compare_numbers(b->counts.cycles, a->counts.cycles) ?: compare_taken(a, b);
}

static struct pt_branch_row *take_rows(struct pair_table *table, GCompareFunc compare,
                                       uint32_t *count)
{
    pt_int_map_clear(&table->indices);
    g_array_sort(table->rows, compare);
    *count = table->rows->len;
    return (struct pt_branch_row *)g_array_free(table->rows, false);
}

static struct branch_point *add_point(GArray *points, const struct pt_profile *profile,
                                      uint32_t location)
{
    const struct pt_location *place = pt_profile_location(profile, location);

    g_array_append_vals(points, &(struct branch_point){place->address, .image = place->image}, 1);
    return &g_array_index(points, struct branch_point, points->len - 1);
}

/* Leaves one point for each address, with the number of blocks that ran through it. */
static void sweep_points(GArray *points)
{
    struct branch_point *all = (struct branch_point *)points->data;
    uint64_t running = 0;
    guint kept = 0;

    g_array_sort(points, compare_points);
    for (guint i = 0; i < points->len; i++) {
        if (!kept || compare_points(&all[kept - 1], &all[i])) {
            all[kept++] = all[i];
            continue;
        }
        all[kept - 1].entries += all[i].entries;
        all[kept - 1].counts.exits += all[i].counts.exits;
        pt_branch_counts_add(&all[kept - 1].counts, &all[i].counts);
    }
    for (guint i = 0; i < kept; i++) {
        all[i].counts.runs = running + all[i].entries;
        running = all[i].counts.runs - all[i].counts.exits;
    }
    g_array_set_size(points, kept);
}

static void find_points(struct pt_branches *branches, const struct pt_profile *profile)
{
    GArray *points = branches->points = g_array_new(false, false, sizeof(struct branch_point));

    for (uint32_t i = 0; i < branches->branch_count; i++)
        add_point(points, profile, branches->branches[i].from)->counts =
            branches->branches[i].counts;
    for (uint32_t i = 0; i < branches->block_count; i++) {
        const struct pt_branch_row *block = &branches->blocks[i];

        add_point(points, profile, block->from)->entries = block->counts.taken;
        add_point(points, profile, block->to)->counts.exits = block->counts.taken;
    }
    sweep_points(points);
}

struct pt_branches *pt_branches_create(const struct pt_profile *profile,
                                       const struct pt_filter *filter)
{
    struct pt_branches *made = g_new0(struct pt_branches, 1);
    struct branch_scan scan = {
        .profile = profile,
        .branches.rows = g_array_new(false, false, sizeof(struct pt_branch_row)),
        .blocks.rows = g_array_new(false, false, sizeof(struct pt_branch_row)),
    };

    pt_filter_scan(filter, profile, PT_LOG_BRANCHES, add_rows, &scan);
    made->branches = take_rows(&scan.branches, compare_branches, &made->branch_count);
    made->blocks = take_rows(&scan.blocks, compare_blocks, &made->block_count);
    find_points(made, profile);
    for (uint32_t i = 0; i < made->branch_count; i++) {
        struct pt_branch_row *row = &made->branches[i];
        const struct pt_location *from = pt_profile_location(profile, row->from);
        struct pt_branch_counts all = pt_branches_at(made, from->image, from->address);

        pt_branch_counts_add(&made->total, &row->counts);
        row->counts.runs = all.runs;
        row->counts.exits = all.exits;
    }
    for (uint32_t i = 0; i < made->block_count; i++)
        made->block_cycles += made->blocks[i].counts.cycles;
    return made;
}

void pt_branches_destroy(struct pt_branches *branches)
{
    if (!branches)
        return;
    g_free(branches->branches);
    g_free(branches->blocks);
    g_array_unref(branches->points);
    g_free(branches);
}

struct pt_branch_counts pt_branches_at(const struct pt_branches *branches, uint32_t image,
                                       uint64_t address)
{
    const struct branch_point *points = (const struct branch_point *)branches->points->data;
    const struct branch_point wanted = {address, .image = image};
    guint low = 0, high = branches->points->len;

    while (low < high) {
        guint middle = low + (high - low) / 2;

        if (compare_points(&points[middle], &wanted) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return (struct pt_branch_counts){0};

    const struct branch_point *before = &points[low - 1];
    if (!compare_points(before, &wanted))
        return before->counts;
    return (struct pt_branch_counts){.runs = before->counts.runs - before->counts.exits};
}

const struct pt_frame *pt_branch_frame(const struct pt_profile *profile, uint32_t location)
{
    const struct pt_frame *frames;
    uint32_t count = pt_profile_frames(profile, location, &frames);

    return &frames[count - 1];
}

bool pt_branch_stays_inside(const struct pt_profile *profile, const struct pt_branch_row *row)
{
    const struct pt_function *from =
        pt_profile_function(profile, pt_branch_frame(profile, row->from)->function);
    const struct pt_function *to =
        pt_profile_function(profile, pt_branch_frame(profile, row->to)->function);

    return to->image != PT_IMAGE_MARKERS && from->image == to->image &&
           (from == to || to->flags & PT_FUNCTION_UNNAMED);
}

char *pt_branch_address(const struct pt_profile *profile, uint32_t location)
{
    const struct pt_location *place = pt_profile_location(profile, location);

    return place->image == PT_IMAGE_MARKERS ? g_strdup("")
                                            : g_strdup_printf("%" PRIx64, place->address);
}

char *pt_branch_place(const struct pt_profile *profile, uint32_t location)
{
    const struct pt_frame *frame = pt_branch_frame(profile, location);
    const char *slash = strrchr(frame->file, '/');

    if (frame->line)
        return g_strdup_printf("%s:%u", slash ? slash + 1 : frame->file, frame->line);
    return pt_branch_address(profile, location);
}
