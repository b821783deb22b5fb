/* The JSON report's branches and blocks. */
#include <jansson.h>

#include "src/report/branches.h"
#include "src/report/names.h"

static json_t *count_or_null(uint64_t count, bool known)
{
    return known ? json_integer((json_int_t)MIN(count, INT64_MAX)) : json_null();
}

/* The kernel's addresses are too large for a number that scripts can read. */
static json_t *describe_place(const struct pt_profile *profile, uint32_t location)
{
    const struct pt_frame *frame = pt_branch_frame(profile, location);
    const char *module = pt_module_name(profile, frame->function);
    g_autofree char *digits = pt_branch_address(profile, location);
    g_autofree char *address = *digits ? g_strconcat("0x", digits, NULL) : NULL;

    return json_pack("{ss ss? ss? ss? so}", "function", pt_frame_name(profile, frame->function),
                     "module", *module ? module : NULL, "address", address, "file",
                     frame->line ? frame->file : NULL, "line",
                     count_or_null(frame->line, frame->line));
}

static json_t *describe_branch(const struct pt_profile *profile, const struct pt_branch_row *row)
{
    const struct pt_branch_counts *counts = &row->counts;

    return json_pack(
        "{so so so so so so so}", "from", describe_place(profile, row->from), "to",
        describe_place(profile, row->to), "taken", count_or_null(counts->taken, true),
        "mispredicted", count_or_null(counts->mispredicted, counts->judged), "taken_share",
        counts->exits ? json_real(pt_branch_taken_share(counts)) : json_null(), "cycles",
        count_or_null(counts->cycles, counts->timed), "timed", count_or_null(counts->timed, true));
}

static json_t *describe_block(const struct pt_profile *profile, const struct pt_branch_row *row)
{
    const struct pt_branch_counts *counts = &row->counts;

    return json_pack("{so so so so so}", "start", describe_place(profile, row->from), "end",
                     describe_place(profile, row->to), "runs", count_or_null(counts->taken, true),
                     "cycles", count_or_null(counts->cycles, counts->timed), "timed",
                     count_or_null(counts->timed, true));
}

/* A line each, made and freed in turn, as the functions are. */
static void stream_rows(const struct pt_report *report, const char *key, struct pt_branch_row *rows,
                        uint32_t count,
                        json_t *(*describe)(const struct pt_profile *,
                                            const struct pt_branch_row *))
{
    g_autoptr(GPtrArray) chosen = pt_branch_rows_choose(report, rows, count);

    fprintf(report->out, ",\n \"%s\": [", key);
    for (guint at = 0; at < chosen->len && !ferror(report->out); at++) {
        json_auto_t *entry = describe(report->profile, chosen->pdata[at]);

        fputs(at ? ",\n  " : "\n  ", report->out);
        json_dumpf(entry, report->out, JSON_REAL_PRECISION(9));
    }
    fputs("\n ]", report->out);
}

void pt_branches_stream_json(const struct pt_report *report)
{
    if (!pt_profile_has_branches(report->profile))
        return;

    g_autoptr(pt_branches) all = pt_branches_create(report->profile, &report->options->filter);
    stream_rows(report, "branches", all->branches, all->branch_count, describe_branch);
    stream_rows(report, "blocks", all->blocks, all->block_count, describe_block);
}
