#include "tests/support/sanitizers.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/check.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED true
#else
#define SANITIZED false
#endif

static char *folder;
static pid_t owner;

static void add_option(const char *variable, const char *option)
{
    g_autofree char *all = g_strconcat(g_getenv(variable) ?: "", ":", option, NULL);

    g_setenv(variable, all, true);
}

static void remove_folder(void)
{
    if (getpid() == owner)
        rmdir(folder);
}

void sanitizers_redirect_reports(void)
{
    if (!SANITIZED)
        return;
    folder = g_dir_make_tmp("prof-top-reports-XXXXXX", NULL);
    if (!folder || chmod(folder, 0777))
        g_error("cannot make a folder for the sanitizers' reports");
    owner = getpid();
    atexit(remove_folder);

    /* ASan reads the first two as well, so a test is free to replace ASAN_OPTIONS. */
    g_autofree char *log_path = g_strdup_printf("log_path=%s/report", folder);
    add_option("LSAN_OPTIONS", log_path);
    add_option("UBSAN_OPTIONS", log_path);
    add_option("TSAN_OPTIONS", log_path);
    add_option("ASAN_OPTIONS", "handle_abort=1:handle_sigill=1");
    add_option("TSAN_OPTIONS", "handle_abort=1:handle_sigill=1");
}

void sanitizers_check_reports(void)
{
    g_autoptr(GDir) reports = folder ? g_dir_open(folder, 0, NULL) : NULL;

    for (const char *name; reports && (name = g_dir_read_name(reports));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autofree char *report = NULL;

        /* A child that is killed during its search for leaks leaves remarks that name no fault. */
        if (!g_file_get_contents(path, &report, NULL, NULL) ||
            g_regex_match_simple("Sanitizer|runtime error", report, G_REGEX_RAW, 0))
            CHECK_THAT(false, "a child has a sanitizer's report:\n%s", report ?: path);
        unlink(path);
    }
}
