/* Fetches debug files from the servers in DEBUGINFOD_URLS. One thread at a time. */
#pragma once

#include "src/base/error.h"
#include "src/process/module_state.h"

struct pt_downloader;

/* NULL unless DEBUGINFOD_URLS is set. Loads nothing yet. A download ends within about a second of
 * *@cancelled becoming true. */
struct pt_downloader *pt_downloader_create(const atomic_bool *cancelled);
void pt_downloader_destroy(struct pt_downloader *downloader); /* NULL is fine */

/* Why nothing could be downloaded, whatever the servers; or NULL. Asks none of them. */
struct pt_error *pt_downloader_probe(void);

/* Gives the module the debug files that it lacks, and counts each in its downloads. That no server
 * has them is no error. */
struct pt_error *pt_downloader_fetch(struct pt_downloader *downloader,
                                     struct pt_module_state *state);
