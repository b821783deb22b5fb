#include "src/process/downloader.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

#include "src/process/debug_file.h"
#include "src/process/debug_info.h"

#ifdef PT_HAVE_DEBUGINFOD
#include <elfutils/debuginfod.h>

/* The library is loaded on demand, because linking it would load curl and TLS at every start. */
#define LIBRARY "libdebuginfod.so.1"
#define CALL(downloader, function)                                                                 \
    ((__typeof__(&(function)))dlsym((downloader)->library, #function))
#endif

struct pt_downloader {
    const atomic_bool *cancelled;
    void *library;
    struct debuginfod_client *client;
};

struct pt_downloader *pt_downloader_create(const atomic_bool *cancelled)
{
    const char *urls = g_getenv("DEBUGINFOD_URLS");

    if (!urls || !*urls)
        return NULL;

    struct pt_downloader *downloader = g_new0(struct pt_downloader, 1);
    downloader->cancelled = cancelled;
    return downloader;
}

#ifdef PT_HAVE_DEBUGINFOD
static _Thread_local const atomic_bool *cancelled_here;

static struct pt_error *explain_missing_library(void)
{
    return pt_error_advise(
        pt_error_create("debug information cannot be downloaded: libdebuginfod cannot be loaded"),
        "sudo apt install libdebuginfod1");
}

struct pt_error *pt_downloader_probe(void)
{
    return dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL) ? NULL : explain_missing_library();
}

static int on_progress(debuginfod_client *client, long done, long total)
{
    return *cancelled_here;
}

static struct pt_error *download(struct pt_downloader *downloader, const char *build_id,
                                 char **path)
{
    if (!downloader->library)
        downloader->library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    if (downloader->library && !downloader->client)
        downloader->client = CALL(downloader, debuginfod_begin)();
    if (!downloader->client)
        return explain_missing_library();

    cancelled_here = downloader->cancelled;
    CALL(downloader, debuginfod_set_progressfn)(downloader->client, on_progress);

    int fd = CALL(downloader, debuginfod_find_debuginfo)(downloader->client,
                                                         (const unsigned char *)build_id, 0, path);
    if (fd >= 0)
        close(fd);
    if (fd >= 0 || fd == -ENOENT || *downloader->cancelled)
        return NULL;
    return pt_error_advise(pt_error_from_errno(-fd, "cannot download debug information"),
                           "check DEBUGINFOD_URLS, or unset it");
}
#else
struct pt_error *pt_downloader_probe(void)
{
    return pt_error_advise(
        pt_error_create("debug information cannot be downloaded: built without debuginfod"),
        "install libdebuginfod-dev, and build with -Ddebuginfod=enabled");
}

static struct pt_error *download(struct pt_downloader *downloader, const char *build_id,
                                 char **path)
{
    return pt_downloader_probe();
}
#endif

void pt_downloader_destroy(struct pt_downloader *downloader)
{
#ifdef PT_HAVE_DEBUGINFOD
    if (downloader && downloader->client)
        CALL(downloader, debuginfod_end)(downloader->client);
#endif
    g_free(downloader);
}

static struct pt_error *fetch_shared_part(struct pt_downloader *downloader,
                                          struct pt_module_state *state, const char *build_id)
{
    char *path = NULL;
    struct pt_error *error = download(downloader, build_id, &path);

    if (path) {
        pthread_mutex_lock(&state->lock);
        g_free(state->shared_debug_path);
        state->shared_debug_path = path;
        pthread_mutex_unlock(&state->lock);
        state->downloads++;
    }
    return error;
}

struct pt_error *pt_downloader_fetch(struct pt_downloader *downloader,
                                     struct pt_module_state *state)
{
    g_autofree char *missing = pt_debug_info_missing_part(state);

    if (!missing && !pt_debug_file(state, PT_EFFORT_FULL)) {
        g_autofree char *path = NULL;
        struct pt_error *error = download(downloader, state->module.build_id, &path);

        if (!path || !pt_debug_file_adopt(state, path))
            return error;
        state->downloads++;
        missing = pt_debug_info_missing_part(state);
    }
    return missing && *missing ? fetch_shared_part(downloader, state, missing) : NULL;
}
