/* What C++ does to a stack, with the trampoline in the frames concerned. */
#include <cstdio>
#include <exception>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "tests/agents/runtime/programs/here.h"
#include "tests/workloads/burn.h"

namespace
{

struct Guard {
    const char *name;
    bool samples;

    explicit Guard(const char *given, bool sampling = false) : name(given), samples(sampling)
    {
    }
    Guard(const Guard &) = delete;
    Guard &operator=(const Guard &) = delete;
    ~Guard()
    {
        if (samples)
            sample();
        std::printf("left %s with %d in flight\n", name, std::uncaught_exceptions());
    }
};

FRAME void thrower(int value)
{
    sample();
    throw value;
}

FRAME void guarded_thrower(int value)
{
    Guard guard("guarded_thrower");

    sample();
    thrower(value);
}

FRAME void catch_in_direct_caller()
{
    try {
        thrower(1);
    } catch (int value) {
        std::printf("caught %d\n", value);
    }
}

FRAME void rethrower()
{
    sample();
    try {
        guarded_thrower(2);
    } catch (...) {
        sample();
        throw;
    }
}

FRAME void catch_rethrown()
{
    try {
        rethrower();
    } catch (int value) {
        std::printf("caught %d again\n", value);
    }
}

FRAME void quiet_thrower(int value)
{
    throw value;
}

/* It gets its mark only after the search for a handler is over. */
FRAME void marked_while_unwinding()
{
    Guard guard("marked_while_unwinding", true);

    quiet_thrower(3);
}

FRAME void catch_after_late_mark()
{
    try {
        marked_while_unwinding();
    } catch (int value) {
        std::printf("caught %d past a late mark\n", value);
    }
}

FRAME void catch_stored()
{
    std::exception_ptr stored;

    try {
        guarded_thrower(4);
    } catch (...) {
        stored = std::current_exception();
    }
    sample();
    try {
        std::rethrow_exception(stored);
    } catch (int value) {
        std::printf("caught %d from store\n", value);
    }
}

FRAME void leave_thread()
{
    Guard guard("leave_thread", true);

    sample();
    pthread_exit(const_cast<char *>("exited"));
}

FRAME void await_cancellation(sem_t *ready)
{
    Guard guard("await_cancellation", true);

    sample();
    sem_post(ready);
    for (;;)
        pause();
}

} // namespace

void throw_scenes(void)
{
    catch_in_direct_caller();
    catch_rethrown();
    catch_after_late_mark();
    catch_stored();
    NO_TAIL_CALL();
}

void *exit_through_destructors(void *)
{
    Guard guard("exit_through_destructors");

    sample();
    leave_thread();
    return nullptr;
}

void *wait_under_destructors(void *ready)
{
    Guard guard("wait_under_destructors");

    try {
        await_cancellation(static_cast<sem_t *>(ready));
    } catch (...) {
        sample();
        throw;
    }
    return nullptr;
}
