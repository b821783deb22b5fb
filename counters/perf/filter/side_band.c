#include "counters/perf/filter/side_band.h"

#include <glib.h>
#include <unistd.h>

#include "counters/perf/overflow/output_record.h"

#define MINOR_BITS 20
#define DELETED " (deleted)"

/* As the kernel's own records spell it. */
static const char *path_of(const struct pt_side_band_mapping *mapping, const char *names,
                           struct pt_side_band_text *text)
{
    if (!mapping->is_file)
        return mapping->names_size ? names : "//anon";
    if (!mapping->whole)
        return "//toolong";

    char *start = text->bytes + mapping->names_size;
    g_strlcpy(start, mapping->deleted ? DELETED : "", sizeof(DELETED));
    for (const char *name = names; start > text->bytes; name += strlen(name) + 1) {
        for (size_t left = strlen(name); left > 0; left--)
            *--start = name[left - 1];
        *--start = '/';
    }
    return start;
}

static struct pt_mapping_event decode_mapping(const uint8_t *bytes, struct pt_side_band_text *text)
{
    const size_t head_size = offsetof(struct pt_side_band_mapping, names);
    struct pt_side_band_mapping head;

    memcpy(&head, bytes, head_size);
    return (struct pt_mapping_event){
        .start = head.start,
        .length = head.end - head.start,
        .file_offset = head.first_page * getpagesize(),
        .path = path_of(&head, (const char *)bytes + head_size, text),
        .executable = true,
        .shared = head.shared,
        .device_major = head.device >> MINOR_BITS,
        .device_minor = head.device & ((1 << MINOR_BITS) - 1),
        .inode = head.inode,
    };
}

void pt_side_band_decode(const struct perf_event_header *record, struct pt_side_band_text *text,
                         struct pt_event *event)
{
    static const enum pt_event_kind kinds[] = {
        [PT_SIDE_BAND_FORK] = PT_EVENT_FORK,       [PT_SIDE_BAND_EXEC] = PT_EVENT_EXEC,
        [PT_SIDE_BAND_NAME] = PT_EVENT_NAME,       [PT_SIDE_BAND_EXIT] = PT_EVENT_EXIT,
        [PT_SIDE_BAND_MAPPING] = PT_EVENT_MAPPING,
    };
    const struct pt_output_record *output = (const struct pt_output_record *)record;
    const struct pt_side_band_task *task = (const struct pt_side_band_task *)output->bytes;

    memset(event, 0, sizeof(*event));
    event->kind = kinds[task->kind];
    event->cpu = output->cpu;
    event->pid = task->pid;
    event->tid = task->tid;
    event->time = output->time;
    if (event->kind == PT_EVENT_MAPPING) {
        event->mapping = decode_mapping(output->bytes, text);
    } else if (event->kind == PT_EVENT_FORK) {
        event->fork.parent_pid = task->parent_pid;
        event->fork.parent_tid = task->parent_tid;
    } else if (event->kind != PT_EVENT_EXIT) {
        event->name = task->name;
    }
}
