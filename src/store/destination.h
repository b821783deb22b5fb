/* Where a recording goes. A file is written under a temporary name until it is published, so that
 * a run that fails to start displaces nothing. Devices and pipes are just written to. */
#pragma once

#include "src/base/error.h"

struct pt_destination {
    int fd;
    char *path;
    char *temporary; /* NULL once published, and for a device or a pipe */
    char *folder;    /* of the path, without links; NULL if it is written in place */
};

typedef struct pt_destination pt_destination;

struct pt_error *pt_destination_create(const char *path, struct pt_destination **ret);

/* Opens @path itself for writing, with @flags besides, and creates it if need be. It refuses a link
 * or a named pipe of another user's, which a target may have left there for root. */
struct pt_error *pt_destination_open_directly(const char *path, int flags, int *fd);

/* Whether another prof-top is recording to @path. */
bool pt_destination_is_in_use(const char *path);

/* Moves what is at the path to PATH.old, and takes its place. Writing may go on. */
struct pt_error *pt_destination_publish(struct pt_destination *destination);

/* Closes the descriptor, which is when a network file system reports a failed write. */
struct pt_error *pt_destination_close(struct pt_destination *destination);

/* For a file that is written whole: puts it on the disk, closes it, and only then publishes it. */
struct pt_error *pt_destination_complete(struct pt_destination *destination);

void pt_destination_destroy(struct pt_destination *destination); /* removes it if unpublished */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_destination, pt_destination_destroy)
