/* Puts a copy of its code in place of the file's, in the way that its argument names, and then
 * works until its input ends. With "altered", the page of altered() differs from the file. */
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "steps.h"

#define PAGE 4096UL
#define ON_ITS_OWN_PAGE __attribute__((noinline, aligned(PAGE)))

extern char _init[], etext[];
static volatile long sum;

ON_ITS_OWN_PAGE void work(void)
{
    for (int i = 0; i < 1000000; i++)
        sum += i;
}

ON_ITS_OWN_PAGE void altered(void)
{
    for (int i = 0; i < 1000000; i++)
        sum -= i;
}

static ON_ITS_OWN_PAGE int move(const char *way)
{
    char *code = (char *)((uintptr_t)_init & -PAGE);
    size_t size = (etext - code + PAGE - 1) & -PAGE;
    int fd = strcmp(way, "memfd") == 0 ? memfd_create("code", 0) : -1;

    if (fd >= 0 && ftruncate(fd, (off_t)size) != 0)
        return 1;

    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
                      fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    memcpy(copy, code, size);
    if (strcmp(way, "altered") == 0)
        copy[(char *)altered - code + PAGE / 2] ^= 1;
    return mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, code) == MAP_FAILED ||
           mprotect(code, size, PROT_READ | PROT_EXEC) != 0;
}

ON_ITS_OWN_PAGE int main(int argc, char **argv)
{
    if (move(argv[1]))
        return 1;
    puts("moved");
    fflush(stdout);
    while (!poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0)) {
        work();
        altered();
    }
    return 0;
}
