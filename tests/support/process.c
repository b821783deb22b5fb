#include "tests/support/process.h"

#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/check.h"

#define NOBODY 65534

static char *scratch_folder;

const char *text(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *result = g_strdup_vprintf(format, args);
    va_end(args);
    return check_defer(g_free, result);
}

const char *file_text(const char *path)
{
    char *contents = NULL;

    return g_file_get_contents(path, &contents, NULL, NULL) ? check_defer(g_free, contents) : "";
}

/* The variables let the tests run away from where they were built, as in the emulated guest. */
const char *built(const char *relative_path)
{
    return text("%s/%s", getenv("PT_BUILD_ROOT") ?: PT_BUILD_ROOT, relative_path);
}

const char *source_file(const char *relative_path)
{
    return text("%s/%s", getenv("PT_SOURCE_ROOT") ?: PT_SOURCE_ROOT, relative_path);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    remove(path);
    return 0;
}

static void remove_scratch_folder(void *unused)
{
    nftw(scratch_folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    g_clear_pointer(&scratch_folder, g_free);
}

const char *scratch(const char *name)
{
    if (!scratch_folder) {
        scratch_folder = g_dir_make_tmp("prof-top-test-XXXXXX", NULL);
        REQUIRE(scratch_folder && !chmod(scratch_folder, 0777));
        check_defer(remove_scratch_folder, NULL);
    }
    return text("%s/%s", scratch_folder, name);
}

const char *staged(const char *path)
{
    const char *copy = scratch(basename(path));
    g_autofree char *bytes = NULL;
    gsize size = 0;

    if (access(copy, F_OK)) {
        REQUIRE_THAT(g_file_get_contents(path, &bytes, &size, NULL), "cannot read %s", path);
        REQUIRE(g_file_set_contents_full(copy, bytes, size, G_FILE_SET_CONTENTS_NONE, 0755, NULL));
    }
    return copy;
}

const char *needed_program(const char *name)
{
    char *path = g_find_program_in_path(name);

    if (!path)
        check_skip("%s is not installed", name);
    return check_defer(g_free, path);
}

void need_root(void)
{
    if (geteuid())
        check_skip("needs root");
}

static G_NORETURN void become(const struct child *child, int input, const char *const *argv,
                              const struct child_options *options)
{
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;

    setpgid(0, 0);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGINT, SIG_DFL);
    signal(SIGHUP, SIG_DFL);
    dup2(input, STDIN_FILENO);
    dup2(open(child->stdout_path, flags, 0666), STDOUT_FILENO);
    dup2(open(child->stderr_path, flags, 0666), STDERR_FILENO);
    unsetenv("DEBUGINFOD_URLS");
    for (const char *const *setting = options->env; setting && *setting; setting++)
        putenv((char *)*setting);
    if (options->setup)
        options->setup();

    bool drop = options->unprivileged && !geteuid();
    if (!chdir(scratch_folder) &&
        !(drop && (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY))))
        execvp(argv[0], (char *const *)argv);
    perror(argv[0]);
    _exit(127);
}

static void close_input(struct child *child)
{
    if (child->input >= 0)
        close(child->input);
    child->input = -1;
}

static bool is_crash(int status)
{
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGTRAP || number == SIGABRT;
}

static void end_child(void *data)
{
    struct child *child = data;
    int status = 0;

    /* It has not been reaped, so its id still names its own group and no other. */
    kill(-child->pid, SIGKILL);
    kill(child->pid, SIGKILL);
    waitpid(child->pid, &status, 0);
    if (child->is_prof_top && is_crash(status)) {
        g_autofree char *messages = NULL;

        g_file_get_contents(child->stderr_path, &messages, NULL, NULL);
        CHECK_THAT(false, "prof-top crashed: %s\n%s", g_strsignal(WTERMSIG(status)),
                   messages ?: "");
    }
    close_input(child);
    g_free(child);
}

struct child *child_start(const char *const *argv, const struct child_options *options)
{
    static unsigned serial;
    struct child *child = g_new0(struct child, 1);
    int input[2];

    child->stdout_path = scratch(text("child-%u.out", ++serial));
    child->stderr_path = scratch(text("child-%u.err", serial));
    child->is_prof_top = g_str_equal(basename(argv[0]), "prof-top");
    signal(SIGPIPE, SIG_IGN);
    REQUIRE(!pipe2(input, O_CLOEXEC));
    child->pid = fork();
    REQUIRE(child->pid >= 0);
    if (!child->pid)
        become(child, input[0], argv, options ?: &(struct child_options){0});
    close(input[0]);
    child->input = input[1];
    return check_defer(end_child, child);
}

void child_send(struct child *child, const char *input)
{
    REQUIRE(write(child->input, input, strlen(input)) == (ssize_t)strlen(input));
}

bool child_has_ended(struct child *child)
{
    siginfo_t info = {0};

    if (!child->ended && !waitid(P_PID, child->pid, &info, WEXITED | WNOHANG | WNOWAIT) &&
        info.si_pid) {
        child->ended = true;
        child->status = info.si_status + (info.si_code == CLD_EXITED ? 0 : 128);
    }
    return child->ended;
}

static bool file_contains(const char *path, const char *part)
{
    g_autofree char *contents = NULL;

    return g_file_get_contents(path, &contents, NULL, NULL) && strstr(contents, part);
}

static bool has_printed(const struct child *child, const char *part)
{
    return file_contains(child->stdout_path, part) || file_contains(child->stderr_path, part);
}

void child_await_output(struct child *child, const char *part)
{
    WAIT_UNTIL(child_has_ended(child) || has_printed(child, part));
    REQUIRE_THAT(has_printed(child, part), "ended with %d before \"%s\": %s", child->status, part,
                 child_stderr(child));
}

int child_wait(struct child *child)
{
    close_input(child);
    WAIT_UNTIL(child_has_ended(child));
    return child->status;
}

const char *child_stdout(const struct child *child)
{
    return file_text(child->stdout_path);
}

const char *child_stderr(const struct child *child)
{
    return file_text(child->stderr_path);
}

struct child *child_run(const char *const *argv, const struct child_options *options)
{
    struct child *child = child_start(argv, options);

    child_wait(child);
    return child;
}
