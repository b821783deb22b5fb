/* A target that the tests compile. Its debug information says that it was made from SOURCE, and it
 * announces an empty jitdump. Given a user id, it takes that before it works. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

void spin(void);

int main(int argc, char **argv)
{
    char name[32];

    snprintf(name, sizeof(name), "jit-%d.dump", getpid());
    if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(name, O_RDONLY | O_CREAT, 0600),
             0) == MAP_FAILED)
        return 1;
    puts("ready");
    fflush(stdout);
    getchar();
    if (argc > 1 && setuid(atoi(argv[1])))
        return 1;
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
        spin();
}

#ifdef SOURCE
#line 1 SOURCE
#endif
void spin(void)
{
    for (volatile int i = 0; i < 1000000; i++)
        continue;
}
