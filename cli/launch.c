#include "cli/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/output_capture.h"

struct pt_launch {
    char *const *argv;
    pid_t pid;
    int gate; /* a byte goes in to release it; errno comes back if exec fails, else the end */
    struct pt_output_capture *capture; /* or NULL */
};

static G_NORETURN void run_child(char *const *argv, char *const *environment, int gate, int output)
{
    char go;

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

struct pt_launch_end pt_launch_poll(const struct pt_launch *launch)
{
    siginfo_t info = {0};

    if (waitid(P_PID, launch->pid, &info, WEXITED | WNOHANG | WNOWAIT) || !info.si_pid)
        return (struct pt_launch_end){0};
    if (info.si_code == CLD_EXITED)
        return (struct pt_launch_end){true, 0, info.si_status};
    return (struct pt_launch_end){true, info.si_status, 128 + info.si_status};
}

const struct pt_output_capture *pt_launch_capture(const struct pt_launch *launch)
{
    return launch->capture;
}
