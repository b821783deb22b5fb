#include "src/report/report.h"

#include <errno.h>

#include "src/profile/critical_path.h"
#include "src/report/names.h"
#include "src/report/writer.h"

const struct pt_report_format pt_report_formats[] = {
    {.name = "flat",
     .suffixes = {".txt"},
     .summary = "a table of functions",
     .shows_calls = true,
     .write = pt_write_flat},
    {.name = "graph",
     .summary = "each function with its callers and callees",
     .shows_calls = true,
     .write = pt_write_graph},
    {.name = "json",
     .suffixes = {".json"},
     .summary = "every figure, for scripts",
     .shows_calls = true,
     .write = pt_write_json},
    {.name = "html",
     .suffixes = {".html", ".htm"},
     .summary = "a page with a flame graph and a table",
     .shows_calls = true,
     .write = pt_write_html},
    {.name = "svg",
     .suffixes = {".svg"},
     .summary = "a flame graph, as an image that zooms in a browser",
     .sums_only = true,
     .write = pt_write_svg},
    {.name = "folded",
     .suffixes = {".folded", ".collapsed"},
     .summary = "a line per stack, for flame graph tools",
     .sums_only = true,
     .write = pt_write_folded},
    {.name = "pprof",
     .suffixes = {".pb.gz", ".pprof"},
     .summary = "gzipped protobuf, for pprof and its kin",
     .binary = true,
     .sums_only = true,
     .write = pt_write_pprof},
    {.name = "firefox",
     .suffixes = {".firefox.json", ".firefox"},
     .summary = "threads over time, for the Firefox Profiler",
     .sums_only = true,
     .write = pt_write_firefox},
    {.name = "trace",
     .suffixes = {".trace.json", ".trace"},
     .summary = "threads over time, for Perfetto and Chrome",
     .sums_only = true,
     .write = pt_write_trace},
    {.name = "speedscope",
     .suffixes = {".speedscope.json", ".speedscope"},
     .summary = "each thread's stacks in order, for speedscope",
     .sums_only = true,
     .write = pt_write_speedscope},
    {.name = "annotate",
     .summary = "a function's source lines and instructions",
     .write = pt_write_annotate},
    {.name = "branches",
     .summary = "taken and mispredicted branches, and the cycles of blocks",
     .write = pt_write_branches},
    {.name = "data", .summary = "variables, fields and shared cache lines", .write = pt_write_data},
    {0},
};

const char *pt_report_format_of_file(const char *path)
{
    g_autofree char *lower = g_ascii_strdown(path ?: "", -1);
    const char *name = NULL;
    size_t longest = 0;

    for (const struct pt_report_format *each = pt_report_formats; each->name; each++) {
        for (const char *const *suffix = each->suffixes; *suffix; suffix++) {
            if (g_str_has_suffix(lower, *suffix) && strlen(*suffix) > longest) {
                name = each->name;
                longest = strlen(*suffix);
            }
        }
    }
    return name;
}

struct pt_error *pt_report_find_format(const char *name, const struct pt_report_format **format)
{
    g_autoptr(GString) known = g_string_new(NULL);

    for (const struct pt_report_format *each = pt_report_formats; each->name; each++) {
        if (!name || !g_ascii_strcasecmp(name, each->name)) {
            *format = each;
            return NULL;
        }
        pt_list_append(known, each->name);
    }
    return pt_error_as_usage(pt_error_advise(pt_error_create("there is no format named '%s'", name),
                                             "choose from %s", known->str));
}

static struct pt_error *advise_metrics(struct pt_error *error, const struct pt_profile *profile,
                                       bool with_derived)
{
    g_autoptr(GString) known = g_string_new(NULL);

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_METRICS); id++)
        if (with_derived || !pt_is_derived(profile, id))
            pt_list_append(known, pt_profile_metric(profile, id)->name);
    if (known->len)
        pt_error_advise(error, "choose from %s", known->str);
    return pt_error_as_usage(error);
}

struct pt_error *pt_report_find_metric(const struct pt_profile *profile, const char *name,
                                       uint32_t *metric)
{
    uint32_t found = name ? pt_profile_find_metric(profile, name) : 0;

    if (found == PT_NONE && !g_ascii_strcasecmp(name, PT_CRITICAL_PATH_METRIC))
        return pt_error_advise(
            pt_error_create("there is no critical path: " PT_WHY_NO_WAKE_UPS),
            "profile with sudo; or see each thread's own time with --metric wall");
    if (found == PT_NONE)
        return advise_metrics(pt_error_create("the profile has no metric named '%s'", name),
                              profile, true);
    *metric = found;
    return NULL;
}

struct pt_error *pt_report_choose_metric(const struct pt_report_format *format,
                                         const struct pt_profile *profile, const char *name,
                                         struct pt_report_options *options)
{
    if (name || !format->shows_calls)
        return pt_report_find_metric(profile, name, &options->metric);
    options->metric = pt_profile_leading_metric(profile);
    options->per_thread |= options->metric != 0 && !options->per_program;
    return NULL;
}

static struct pt_error *check_metric(const struct pt_report_format *format,
                                     const struct pt_profile *profile, uint32_t metric)
{
    if (metric >= pt_profile_count(profile, PT_TABLE_METRICS))
        return metric ? pt_error_create("the profile has no metric number %u", metric) : NULL;
    if (!format->sums_only || !pt_is_derived(profile, metric))
        return NULL;
    return advise_metrics(
        pt_error_create("the %s format holds sums, and '%s' is a derived metric, which has none",
                        format->name, pt_profile_metric(profile, metric)->name),
        profile, false);
}

struct pt_error *pt_report_finish(FILE *out)
{
    if (fflush(out) == 0 && !ferror(out))
        return NULL;

    int cause = errno ? errno : EIO;
    struct pt_error *error = pt_error_from_errno(cause, "cannot write the report");

    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        pt_error_advise(error, "free some space, or write it elsewhere with -o");
    return error;
}

struct pt_error *pt_report_write(const struct pt_report_format *format,
                                 const struct pt_profile *profile,
                                 const struct pt_report_options *options, FILE *out)
{
    struct pt_error *error = check_metric(format, profile, options->metric);

    if (error)
        return error;

    g_auto(GStrv) labels = pt_labels_create(profile);
    g_autofree bool *chosen = NULL;

    error = pt_functions_choose(profile, labels, options->function, &chosen);
    if (error)
        return error;

    struct pt_report_options following = *options;
    pt_filter_follow_for(&following.filter, profile, options->metric);
    errno = 0;
    error = format->write(&(struct pt_report){profile, &following, out, labels, .chosen = chosen});
    return error ? error : pt_report_finish(out);
}
