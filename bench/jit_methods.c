/* Times the loading of 200,000 methods from each source into the table of generated code, in a
 * random order of addresses. The peer is sort(1), on the same methods as a perf map. Fails if one
 * takes a second, or if a method is missing afterwards. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "agents/jit/ijit/writer.h"
#include "agents/jit/jitdump.h"
#include "agents/jit/log_records.h"
#include "agents/jit/perf_map.h"
#include "agents/jit/tail.h"
#include "src/base/clock.h"
#include "src/base/machine.h"
#include "src/jitcode/table.h"

#define METHODS 200000
#define METHOD_SIZE 128

static struct pt_code_table *table;
static uint8_t code[(size_t)METHODS * METHOD_SIZE];

static void declare(struct pt_agent_host *host, struct pt_agent_process *process,
                    const struct pt_agent_code *method)
{
    pt_code_table_declare(table, method);
}

static void note(struct pt_agent_host *host, bool warning, const char *text, const char *remedy)
{
    puts(text);
}

static uint64_t address_of(uint64_t method)
{
    return (uint64_t)code + method * 104729 % METHODS * METHOD_SIZE;
}

static void write_methods(FILE *map, FILE *dump, struct pt_ijit_writer *log)
{
    fwrite((uint32_t[10]){0x4a695444, 1, 40, PT_ELF_MACHINE}, 4, 10, dump);
    for (uint64_t i = 0; i < METHODS; i++) {
        g_autofree char *name = g_strdup_printf("org.example.Class%lu.method%lu", i / 20, i);
        uint64_t address = address_of(i);
        uint64_t size = 56 + strlen(name) + 1 + METHOD_SIZE;

        fprintf(map, "%lx %x %s\n", address, METHOD_SIZE, name);
        fwrite((uint64_t[]){size << 32, 1, 0, address, address, METHOD_SIZE, i}, 8, 7, dump);
        fwrite(name, 1, strlen(name) + 1, dump);
        fwrite((void *)address, 1, METHOD_SIZE, dump);
        pt_ijit_writer_add(
            log,
            (struct pt_ijit_record){.key = i + 1, .address = address, .code_size = METHOD_SIZE},
            NULL, (const char *[PT_IJIT_STRINGS]){name});
    }
    fflush(map);
    fflush(dump);
}

static double seconds_to_sort(FILE *map)
{
    g_autofree char *command =
        g_strdup_printf("sort -o /dev/null --parallel=1 /proc/%d/fd/%d", getpid(), fileno(map));
    struct rusage used;

    g_spawn_command_line_sync(command, NULL, NULL, NULL, NULL);
    getrusage(RUSAGE_CHILDREN, &used);
    timeradd(&used.ru_utime, &used.ru_stime, &used.ru_utime);
    return (double)used.ru_utime.tv_sec + (double)used.ru_utime.tv_usec / 1e6;
}

static uint32_t count_found(void)
{
    struct pt_module anonymous = {.kind = PT_MODULE_ANONYMOUS};
    struct pt_mapping everything = {.end = UINT64_MAX, .module = &anonymous, .executable = true};
    struct pt_space space = {.mappings = &everything, .count = 1};
    uint32_t found = 0;

    for (uint64_t i = 0; i < METHODS; i++)
        found += pt_code_table_find(table, &space, address_of(i)) != NULL;
    return found;
}

static bool load(const char *source, int fd, uint64_t first, uint64_t end, pt_jit_take_fn *take,
                 void *parser, double peer)
{
    g_autoptr(pt_profile) profile = pt_profile_create();
    struct pt_jit_tail tail;
    uint64_t start = pt_clock_read(CLOCK_THREAD_CPUTIME_ID);

    table = pt_code_table_create(profile, NULL, 0);
    pt_code_table_advance(table, pt_now());
    pt_jit_tail_init(&tail, dup(fd), first);
    pt_jit_tail_read(&tail, end, take, parser);

    double seconds = (double)(pt_clock_read(CLOCK_THREAD_CPUTIME_ID) - start) / PT_SECOND;
    uint32_t found = count_found();
    printf("%-9s %u methods in %.3f s of CPU, %.1f times sort\n", source, found, seconds,
           seconds / peer);
    pt_jit_tail_deinit(&tail);
    pt_code_table_destroy(table);
    return found == METHODS && seconds < 1;
}

int main(void)
{
    struct pt_agent_host host = {.declare_code = declare, .note = note};
    struct pt_jit_sink sink = {&host, .path = "the input"};
    struct pt_ijit_writer log = {0};
    FILE *map_file = tmpfile();
    FILE *dump_file = tmpfile();

    if (!map_file || !dump_file || !pt_ijit_writer_open(&log))
        g_error("cannot make the inputs");
    write_methods(map_file, dump_file, &log);

    struct pt_perf_map map = {.sink = sink};
    struct pt_jit_records records = {sink, UINT64_MAX, .now = pt_now()};
    struct pt_jitdump dump;
    pt_jitdump_init(&dump, sink);

    double peer = seconds_to_sort(map_file);
    bool met = load("perf map", fileno(map_file), 0, ftell(map_file), pt_perf_map_take, &map, peer);
    met &= load("jitdump", fileno(dump_file), 0, ftell(dump_file), pt_jitdump_take, &dump, peer);
    met &=
        load("iJIT", log.fd, PT_IJIT_RECORDS_START, log.end, pt_jit_records_take, &records, peer);
    fclose(map_file);
    fclose(dump_file);
    return !met;
}
