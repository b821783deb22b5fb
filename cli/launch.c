#include "cli/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/output_capture.h"
#include "src/base/clock.h"

struct pt_launch {
    char *const *argv;
    pid_t pid;
    int gate; /* a byte goes in to release it; errno comes back if exec fails, else the end */
    struct pt_output_capture *capture; /* or NULL */
};

static const int changed_signals[] = {SIGCHLD, SIGPIPE, SIGXFSZ};
static const int raised_limits[] = {RLIMIT_NOFILE, RLIMIT_MEMLOCK};

/* What we change for ourselves, as it was at the first launch. */
static struct {
    bool is_saved;
    sigset_t blocked;
    struct sigaction actions[G_N_ELEMENTS(changed_signals)];
    struct rlimit limits[G_N_ELEMENTS(raised_limits)];
} original;

static void save_original(void)
{
    if (original.is_saved)
        return;
    original.is_saved = true;
    pthread_sigmask(SIG_BLOCK, NULL, &original.blocked);
    for (size_t i = 0; i < G_N_ELEMENTS(changed_signals); i++)
        sigaction(changed_signals[i], NULL, &original.actions[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(raised_limits); i++)
        getrlimit(raised_limits[i], &original.limits[i]);
}

static void restore_original(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(changed_signals); i++)
        sigaction(changed_signals[i], &original.actions[i], NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(raised_limits); i++)
        setrlimit(raised_limits[i], &original.limits[i]);
    pthread_sigmask(SIG_SETMASK, &original.blocked, NULL);
}

static G_NORETURN void run_child(char *const *argv, char *const *environment, int gate, int output)
{
    char go;

    restore_original();
    if (read(gate, &go, 1) != 1)
        _exit(127);
    if (output >= 0) {
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(output, STDOUT_FILENO);
        dup2(output, STDERR_FILENO);
    }
    execvpe(argv[0], argv, environment);

    int failure = errno;
    send(gate, &failure, sizeof(failure), MSG_NOSIGNAL);
    _exit(127);
}

static struct pt_error *fork_child(struct pt_launch *launch, char *const *environment, int output)
{
    int gate[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate))
        return pt_error_advise(pt_error_from_errno(errno, "cannot launch"), "raise ulimit -n");
    launch->gate = gate[0];
    save_original();
    launch->pid = fork();
    if (launch->pid == 0) {
        close(gate[0]);
        run_child(launch->argv, environment, gate[1], output);
    }

    int failure = errno;
    close(gate[1]);
    if (launch->pid < 0)
        return pt_error_advise(pt_error_from_errno(failure, "cannot launch"), "raise ulimit -u");
    /* If our parent ignored it, the child would be reaped before we learnt its status. */
    signal(SIGCHLD, SIG_DFL);
    return NULL;
}

struct pt_error *pt_launch_create(char *const *argv, char *const *environment, bool capture,
                                  struct pt_launch **ret)
{
    struct pt_launch *launch = g_new(struct pt_launch, 1);

    *launch = (struct pt_launch){.argv = argv, .pid = -1, .gate = -1};

    int output = -1;
    struct pt_error *error = capture ? pt_output_capture_create(&launch->capture, &output) : NULL;
    error = error ?: fork_child(launch, environment, output);
    if (output >= 0)
        close(output);
    if (error)
        pt_launch_destroy(launch);
    else
        *ret = launch;
    return error;
}

void pt_launch_destroy(struct pt_launch *launch)
{
    if (!launch)
        return;
    if (launch->gate >= 0)
        close(launch->gate);
    if (launch->pid > 0)
        waitpid(launch->pid, NULL, launch->gate >= 0 ? 0 : WNOHANG);
    pt_output_capture_destroy(launch->capture);
    g_free(launch);
}

uint32_t pt_launch_pid(const struct pt_launch *launch)
{
    return launch->pid;
}

static struct pt_error *explain_exec(const char *program, int failure)
{
    struct pt_error *error = pt_error_from_errno(failure, "cannot run '%s'", program);

    if (failure == ENOENT && !strchr(program, '/') && !access(program, X_OK))
        return pt_error_advise(error, "it is in this folder, not on PATH: write ./%s", program);
    if (failure == ENOENT && !program[strspn(program, "0123456789")])
        return pt_error_advise(error, "to attach to that process: prof-top -p %s", program);
    if (failure == ENOENT && !access(program, X_OK))
        return pt_error_advise(error, "its interpreter is missing; see: file %s", program);
    if (failure == ENOENT && strpbrk(program, " |<>;"))
        return pt_error_advise(error, "give a line for the shell as: sh -c '%s'", program);
    if (failure == EACCES || (failure == ENOENT && !access(program, F_OK)))
        return pt_error_advise(error,
                               "if it is a program: chmod +x %s; if a recording: prof-top view %s",
                               program, program);
    return pt_error_advise(error, "check the name; prof-top --help lists the subcommands");
}

struct pt_error *pt_launch_release(struct pt_launch *launch)
{
    int failure;

    send(launch->gate, "", 1, MSG_NOSIGNAL);
    if (TEMP_FAILURE_RETRY(recv(launch->gate, &failure, sizeof(failure), MSG_WAITALL)) ==
        sizeof(failure))
        return explain_exec(launch->argv[0], failure);
    close(launch->gate);
    launch->gate = -1;
    return NULL;
}

static uint64_t nanoseconds_in(struct timeval time)
{
    return time.tv_sec * PT_SECOND + time.tv_usec * PT_MICROSECOND;
}

struct pt_launch_end pt_launch_poll(const struct pt_launch *launch)
{
    siginfo_t info = {0};
    struct rusage usage;

    /* libc's waitid hides the last argument. */
    if (syscall(SYS_waitid, P_PID, launch->pid, &info, WEXITED | WNOHANG | WNOWAIT, &usage) ||
        !info.si_pid)
        return (struct pt_launch_end){0};

    bool exited = info.si_code == CLD_EXITED;
    return (struct pt_launch_end){true, exited ? 0 : info.si_status,
                                  exited ? info.si_status : 128 + info.si_status,
                                  nanoseconds_in(usage.ru_utime), nanoseconds_in(usage.ru_stime)};
}

const struct pt_output_capture *pt_launch_capture(const struct pt_launch *launch)
{
    return launch->capture;
}
