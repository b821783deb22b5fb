#include "counters/threads/mappings.h"

#include "src/os/procfs.h"

void pt_emit_mappings(uint32_t pid, uint64_t time, bool with_data, uint64_t *digest,
                      struct pt_sink *sink)
{
    g_autofree char *text = pt_procfs_maps(pid);
    g_autoptr(GArray) mappings = g_array_new(false, false, sizeof(struct pt_mapping_event));
    uint64_t found = 1;

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct pt_mapping_event mapping;

        if (pt_procfs_parse_mapping(line, &mapping) && (mapping.executable || with_data)) {
            g_array_append_val(mappings, mapping);
            found = found * 1000003 + g_str_hash(line);
        }
    }
    for (guint i = 0; found != *digest && i < mappings->len; i++)
        sink->emit(sink, &(struct pt_event){
                             .kind = PT_EVENT_MAPPING,
                             .pid = pid,
                             .tid = pid,
                             .time = time,
                             .mapping = g_array_index(mappings, struct pt_mapping_event, i),
                         });
    *digest = found;
}
