/* The ways to the file behind a mapping, and whether what lies at the end of one is that file. */
#pragma once

#include <sys/stat.h>

#include "src/base/event.h"

#define PT_DELETED " (deleted)" /* ends the kernel's path of a file that has lost its name */

enum pt_file_route {
    PT_ROUTE_MAPPING,  /* the kernel's link to what is mapped there now */
    PT_ROUTE_ITS_PATH, /* the path, in the target's root */
    PT_ROUTE_OUR_PATH, /* the path, in ours */
    PT_ROUTE_PROGRAM,  /* the kernel's link to the executable */
    PT_ROUTES,
};

/* What is known of the file. All of it is borrowed. */
struct pt_mapped_file {
    const struct pt_event *event; /* NULL for a recording's module */
    const char *path;
    const char *task; /* "/proc/PID/task/TID", or NULL when not live */
    bool deleted;
    bool has_build_id;
};

/* A descriptor for reading, or -1. */
int pt_mapped_file_open(const struct pt_mapped_file *file, enum pt_file_route route);

enum pt_file_match {
    PT_FILE_SAME, /* given that its build id is the mapping's, if that has one */
    PT_FILE_OTHER,
    PT_FILE_NEWER, /* written or put in its place since it was mapped, so it may be either */
};

/* What @fd, which @route gave, is to the file that was mapped. */
enum pt_file_match pt_mapped_file_match(const struct pt_mapped_file *file, enum pt_file_route route,
                                        int fd, const struct stat *status);

/* perf reads build ids when it ends. Whether @build_id is that of a file which had taken the place
 * of @event's by then. */
bool pt_mapped_file_is_successors_id(const struct pt_event *event, const char *build_id);
