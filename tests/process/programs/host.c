/* host LIBRARY [leave | jail FOLDER]: loads a plugin, and then waits in the way that is asked. */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "mark.h"

static void *outlive(void *leader)
{
    pthread_join((pthread_t)leader, NULL);
    exit(await_end());
}

int main(int count, char **arguments)
{
    const char *manner = count > 2 ? arguments[2] : "";
    pthread_t thread;

    /* Puts FOLDER in place of the working directory, for this process alone. */
    if (strcmp(manner, "jail") == 0 &&
        (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
         mount(arguments[3], ".", NULL, MS_BIND, NULL) != 0))
        return await_end();

    void *library = dlopen(arguments[1], RTLD_NOW);
    if (!library)
        return 1;
    mark_address("plugin", *(void **)dlsym(library, "entry"), 0);
    MARK("host");
    if (strcmp(manner, "leave") == 0) {
        pthread_create(&thread, NULL, outlive, (void *)pthread_self());
        pthread_exit(NULL);
    }
    return await_end();
}
