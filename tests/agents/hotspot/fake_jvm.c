/* Poses as a JVM that prof-top does not know, with a perf map. Usage: fake_jvm RELEASE */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

extern int release;

#ifdef __x86_64__
static const char count_down[] = "\x48\xff\xcf\x75\xfb\xc3";
#else
static const char count_down[] = "\x00\x04\x00\xf1\xe1\xff\xff\x54\xc0\x03\x5f\xd6";
#endif

int main(int argc, char **argv)
{
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];

    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

    FILE *map = fopen(path, "w");
    if (argc != 2 || code == MAP_FAILED || !map)
        return 1;
    release = (int)strtol(argv[1], NULL, 10);
    memcpy(code, count_down, sizeof(count_down));
    __builtin___clear_cache(code, code + sizeof(count_down));
    fprintf(map, "%p 0x%zx Mapped.method\n", (void *)code, sizeof(count_down));
    fclose(map);

    puts("ready");
    fflush(stdout);
    getchar();
    ((void (*)(long))code)(300000000);
    getchar();
    return 0;
}
