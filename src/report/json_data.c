/* The members "data" and "cache_lines" of the JSON report. */
#include <inttypes.h>

#include "src/report/data.h"
#include "src/report/json.h"

static json_t *describe_use(const struct pt_profile *profile, const struct pt_data_use *use,
                            json_t *entry)
{
    json_t *served = json_object();

    for (unsigned source = 0; source < PT_DATA_SOURCES; source++) {
        if (use->served[source] && pt_data_source_name(source))
            json_object_set_new(served, pt_data_source_name(source),
                                json_integer((json_int_t)use->served[source]));
    }
    json_object_set_new(entry, "total", pt_json_by_metric(profile, use->cells));
    json_object_set_new(entry, "estimated", json_boolean(use->estimated));
    json_object_set_new(entry, "latency",
                        use->timed ? json_real((double)use->latency / (double)use->timed)
                                   : json_null());
    json_object_set_new(entry, "served_by", served);
    return entry;
}

static json_t *describe_data(const struct pt_report *report, const struct pt_data *data)
{
    g_autoptr(GPtrArray) fields = g_ptr_array_new();
    json_t *list = json_array();

    for (guint at = 0; at < data->rows->len; at++)
        g_ptr_array_extend(fields, ((struct pt_data_row *)data->rows->pdata[at])->fields, NULL,
                           NULL);
    pt_data_rank(fields, report->profile, report->options->metric);
    for (guint at = 0; at < fields->len; at++) {
        const struct pt_data_row *field = fields->pdata[at];
        const struct pt_datum *datum = pt_profile_datum(report->profile, field->datum);

        json_array_append_new(
            list, describe_use(report->profile, &field->use,
                               json_pack("{ss ss ss?}", "name", field->name, "within", datum->name,
                                         "place", *datum->place ? datum->place : NULL)));
    }
    return list;
}

/* A thread's touches of one field come one after the other. */
static void add_tid(json_t *tids, uint32_t tid)
{
    if (!json_array_size(tids) ||
        json_integer_value(json_array_get(tids, json_array_size(tids) - 1)) != tid)
        json_array_append_new(tids, json_integer(tid));
}

/* Of the touches from *@next on that have one offset. */
static json_t *describe_field(const struct pt_profile *profile, const GPtrArray *touches,
                              guint *next)
{
    const struct pt_touch *first = touches->pdata[*next];
    struct pt_cell cells[PT_MAX_METRICS] = {0};
    json_t *tids = json_array(), *writers = json_array();
    int size = 0;

    for (; *next < touches->len; ++*next) {
        const struct pt_touch *touch = touches->pdata[*next];
        uint32_t tid = pt_profile_thread(profile, touch->thread)->tid;

        if (touch->offset != first->offset)
            break;
        add_tid(tids, tid);
        if (touch->write)
            add_tid(writers, tid);
        size = MAX(size, touch->size);
        pt_cells_add(cells, touch->use.cells, pt_profile_count(profile, PT_TABLE_METRICS));
    }
    return json_pack("{ss si so so sb so so}", "name", first->name, "offset", first->offset, "size",
                     size ? json_integer(size) : json_null(), "tids", tids, "written",
                     json_array_size(writers) > 0, "writers", writers, "total",
                     pt_json_by_metric(profile, cells));
}

static json_t *describe_line(const struct pt_profile *profile, const struct pt_cache_line *line)
{
    g_autofree char *address = g_strdup_printf("0x%" PRIx64, line->address);
    json_t *entry =
        describe_use(profile, &line->use,
                     json_pack("{ss ss sb ss}", "sharing", pt_sharing_name(line->sharing),
                               "address", address, "in_shared_memory", line->in_shared_memory,
                               "within", pt_profile_datum(profile, line->datum)->name));
    json_t *fields = json_array();

    for (guint next = 0; next < line->touches->len;)
        json_array_append_new(fields, describe_field(profile, line->touches, &next));
    json_object_set_new(entry, "fields", fields);
    return entry;
}

void pt_json_add_data(json_t *root, const struct pt_report *report)
{
    g_autoptr(pt_data) data =
        pt_data_create(report->profile, &report->options->filter, report->options->metric, NULL);

    json_object_set_new(root, "data", describe_data(report, data));
    if (!pt_profile_count(report->profile, PT_TABLE_ACCESSES))
        return;

    json_t *lines = json_array();
    for (guint at = 0; at < data->lines->len; at++) {
        if (((const struct pt_cache_line *)data->lines->pdata[at])->sharing)
            json_array_append_new(lines, describe_line(report->profile, data->lines->pdata[at]));
    }
    json_object_set_new(root, "cache_lines", lines);
}
