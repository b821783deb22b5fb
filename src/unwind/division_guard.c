#include "src/unwind/division_guard.h"

#include <setjmp.h>
#include <signal.h>

static struct sigaction displaced;
static _Thread_local sigjmp_buf *landing;

static void on_bad_division(int number)
{
    if (landing)
        siglongjmp(*landing, 1);
    sigaction(number, &displaced, NULL);
    displaced = (struct sigaction){.sa_handler = SIG_DFL};
    raise(number);
}

/* Done every time, to get back in front of a handler that was installed since. */
static void catch_bad_divisions(void)
{
    struct sigaction ours = {.sa_handler = on_bad_division, .sa_flags = SA_NODEFER};
    struct sigaction theirs;

    if (sigaction(SIGFPE, &ours, &theirs) == 0 && theirs.sa_handler != on_bad_division)
        displaced = theirs;
}

/* libunwind has let go of its cache by the time that it evaluates expressions. */
int pt_guarded_unw_step(unw_cursor_t *walk)
{
    sigjmp_buf point;

    catch_bad_divisions();
    if (sigsetjmp(point, 0)) {
        landing = NULL;
        return -UNW_EINVAL;
    }
    landing = &point;

    int status = unw_step(walk);
    landing = NULL;
    return status;
}
