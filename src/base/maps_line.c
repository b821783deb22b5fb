#include "src/base/maps_line.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

bool pt_maps_line_parse(const char *line, struct pt_mapping_event *mapping)
{
    char access[5];
    uint64_t end;
    int path_at = 0;

    *mapping = (struct pt_mapping_event){0};
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
               &mapping->start, &end, access, &mapping->file_offset, &mapping->device_major,
               &mapping->device_minor, &mapping->inode, &path_at) != 7)
        return false;
    mapping->length = end - mapping->start;
    mapping->executable = strchr(access, 'x');
    mapping->path = line[path_at] ? line + path_at : "//anon";
    return true;
}
