#include "agents/pthread/preload/real.h"

#include <dlfcn.h>
#include <errno.h>

struct pt_real pt_real;

/* Also a constructor, since sem_post() may be called first from a signal handler. */
__attribute__((constructor)) void pt_real_find_all(void)
{
    int saved_errno = errno;

#define FIND(name) pt_real.name = dlsym(RTLD_NEXT, #name);
    PT_REAL_FUNCTIONS(FIND)
    __atomic_store_n(&pt_real.found, true, __ATOMIC_RELEASE);
    errno = saved_errno;
}
