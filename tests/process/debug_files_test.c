/* Debug information that is kept apart from the program, here or on a server. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "tests/process/subject.h"

#define WHOLE "outer > middle > inner"

static void build_split(const char *options)
{
    SHELL("gcc -O2 -g %s -o whole " PLAIN_SOURCES "; mkdir -p store;"
          "objcopy --only-keep-debug --compress-debug-sections whole store/plain.debug;"
          "objcopy -S --add-gnu-debuglink=store/plain.debug whole plain",
          options);
}

static const char *names_in_plain(void)
{
    return names(frames_at(subject_start("plain"), "inlined"));
}

static void unset(void *name)
{
    g_unsetenv(name);
}

static void set_variable(const char *name, const char *value)
{
    g_setenv(name, value, true);
    check_defer(unset, (char *)name);
}

/* Where perf would keep its files for @program. */
static const char *perf_cache_folder(const char *program)
{
    const char *build_id = build_id_of(program);
    const char *folder = scratch(text(".debug/.build-id/%.2s/%s", build_id, build_id + 2));

    set_variable("HOME", scratch(""));
    SHELL("mkdir -p %s", folder);
    return folder;
}

TEST(debuglink)
{
    build_split("-Wl,--build-id");
    CHECK_CONTAINS(names_in_plain(), "plain+0x");
    SHELL("mkdir .debug; mkfifo plain.debug; cp store/plain.debug .debug");
    CHECK_TEXT(names_in_plain(), WHOLE);
    SHELL("gcc -O1 -g -o .debug/plain.debug " PLAIN_SOURCES);
    CHECK_CONTAINS(names_in_plain(), "plain+0x");
}

TEST(debuglink_by_checksum)
{
    build_split("-Wl,--build-id=none");
    SHELL("cp store/plain.debug .");
    CHECK_TEXT(names_in_plain(), WHOLE);
    SHELL("echo >>plain.debug");
    CHECK_CONTAINS(names_in_plain(), "plain+0x");
}

TEST(the_first_answer_does_not_wait_for_a_large_checksum)
{
    build_split("-Wl,--build-id=none");
    SHELL("cp store/plain.debug .; truncate -s 20M plain.debug; objcopy -S "
          "--add-gnu-debuglink=plain.debug whole plain");

    struct subject *subject = subject_start("plain");
    CHECK_TEXT(names(frames_at(subject, "inlined")), WHOLE);
    CHECK(frame(subject->answers->pdata[0], 0)->unnamed);
}

TEST(by_build_id)
{
    build_split("-Wl,--build-id");
    SHELL("cp store/plain.debug %s/debug", perf_cache_folder("plain"));
    CHECK_TEXT(names_in_plain(), WHOLE);
}

static void check_file_that_is_gone(const char *kept, const char *role)
{
    struct subject *subject = subject_create(false);

    build_split("-Wl,--build-id");
    subject_launch(subject, ARGV(scratch("plain")));

    GArray *mappings = subject_mappings(subject);
    for (size_t i = 0; i < mappings->len; i++) {
        struct pt_mapping_event *mapping = &g_array_index(mappings, struct pt_event, i).mapping;

        if (g_str_has_suffix(mapping->path, "/plain"))
            set_build_id(mapping, build_id_of("whole"));
    }
    SHELL("cp %s %s/%s; rm plain", kept, perf_cache_folder("whole"), role);
    subject_apply(subject, mappings);
    CHECK_TEXT(names(frames_at(subject, "inlined")), WHOLE);
}

TEST(a_file_that_only_perf_has_kept)
{
    check_file_that_is_gone("whole", "elf");
}

TEST(a_file_of_which_only_the_debug_file_is_left)
{
    check_file_that_is_gone("store/plain.debug", "debug");
}

TEST(mini_debug_info)
{
    build_split("");
    SHELL("objcopy --only-keep-debug whole mini; strip -g mini; %s mini;"
          "objcopy --add-section .gnu_debugdata=mini.xz plain",
          needed_program("xz"));
    CHECK_TEXT(names_in_plain(), "outer");
}

static void build_with_dwz(void)
{
    SHELL("gcc -O2 -g -Wl,--build-id -o plain " PLAIN_SOURCES "; cp plain sibling; mkdir store;"
          "%s -m store/common -M $PWD/common plain sibling",
          needed_program("dwz"));
}

/* Zeros after its strings leave the section as good as it was. */
static struct subject *start_with_padded_strings(const char *padding)
{
    SHELL("gcc -O2 -g -o plain " PLAIN_SOURCES "; objcopy --dump-section .debug_str=strings plain;"
          "truncate -s +%s strings; objcopy --update-section .debug_str=strings plain;"
          "objcopy --compress-debug-sections plain",
          padding);
    return subject_start("plain");
}

TEST(a_section_may_inflate_to_the_limit)
{
    struct subject *subject = start_with_padded_strings("15M");

    CHECK_TEXT(names(frames_at(subject, "inlined")), WHOLE);
    CHECK_TEXT(subject->notes->str, "");
}

TEST(a_section_that_inflates_past_the_limit_is_left_out)
{
    struct subject *subject = start_with_padded_strings("20M");

    CHECK(!g_str_equal(names(frames_at(subject, "inlined")), WHOLE));
    CHECK_CONTAINS(subject->notes->str, "inflates past the limit");
}

TEST(dwz)
{
    build_with_dwz();
    SHELL("mkfifo common");

    struct subject *subject = subject_start("plain");
    CHECK_TEXT(names(frames_at(subject, "inlined")), "outer");
    CHECK_CONTAINS(subject->notes->str, build_id_of("store/common"));
    SHELL("mv store/common common");
    CHECK_TEXT(names_in_plain(), WHOLE);
}

static void close_socket(void *fd)
{
    close(GPOINTER_TO_INT(fd));
}

/* Listens on loopback, and makes that the only server. */
static int listen_as_server(int *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof(address);

#ifndef PT_HAVE_DEBUGINFOD
    check_skip("built without debuginfod");
#endif
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(bind(fd, (void *)&address, size) == 0 && listen(fd, 4) == 0);
    REQUIRE(getsockname(fd, (void *)&address, &size) == 0);
    *port = ntohs(address.sin_port);
    set_variable("DEBUGINFOD_URLS", text("http://127.0.0.1:%d", *port));
    set_variable("DEBUGINFOD_CACHE_PATH", scratch("cache"));
    set_variable("no_proxy", "127.0.0.1");
    return fd;
}

static void return_to_network(void *namespace)
{
    setns(GPOINTER_TO_INT(namespace), CLONE_NEWNET);
    close(GPOINTER_TO_INT(namespace));
}

/* debuginfod listens on every interface, so it gets a network that has only loopback. */
static void enter_private_network(void)
{
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};

    need_root();
    check_defer(return_to_network,
                GINT_TO_POINTER(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC)));
    REQUIRE(unshare(CLONE_NEWNET) == 0);

    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    REQUIRE(ioctl(fd, SIOCSIFFLAGS, &loopback) == 0);
    close(fd);
}

static bool has_scanned(int port)
{
    const char *metrics = SHELL("curl -s http://127.0.0.1:%d/metrics || true", port);

    return strstr(metrics, "found_debuginfo_total{source=\"files\"} 2");
}

TEST(debuginfod_gives_a_debug_file_and_its_shared_part)
{
    const char *server = needed_program("debuginfod");
    int port;

    needed_program("curl");
    enter_private_network();
    build_with_dwz();
    SHELL("objcopy --only-keep-debug plain store/plain.debug; strip plain");
    close(listen_as_server(&port));
    child_start(ARGV(server, "-F", "-p", text("%d", port), "-d", ":memory:", scratch("store")),
                &(struct child_options){.env = ARGV("DEBUGINFOD_URLS")});
    WAIT_UNTIL(has_scanned(port));

    struct subject *subject = subject_start("plain");
    CHECK_TEXT(names(frames_at(subject, "inlined")), WHOLE);
    CHECK(frame(subject->answers->pdata[0], 0)->unnamed);
    CHECK_TEXT(subject->notes->str, "");
}

TEST(a_silent_server_holds_nothing_up)
{
    int port;
    struct pollfd server = {.fd = listen_as_server(&port), .events = POLLIN};

    check_defer(close_socket, GINT_TO_POINTER(server.fd));
    set_variable("DEBUGINFOD_TIMEOUT", "100000");
    build_split("-Wl,--build-id");

    struct subject *subject = subject_start("plain");
    subject_request(subject, mark_mapping(subject, "outer")->module,
                    mark_elf_address(subject, "outer"));
    WAIT_UNTIL(poll(&server, 1, 0) == 1);
    CHECK_EQUAL(subject_answer_count(subject), 1);

    struct pt_event event = mapping_of_file(scratch("whole"));
    subject_request(subject, pt_module_set_open(subject->set, &event),
                    mark_elf_address(subject, "inlined"));
    WAIT_UNTIL(subject_answer_count(subject) == 2);
    CHECK_TEXT(names(subject->answers->pdata[1]), WHOLE);
    CHECK(!pt_symbolizer_wait(subject->symbolizer, PT_MILLISECOND));
    /* The test can only end if this abandons the download. */
    g_clear_pointer(&subject->symbolizer, pt_symbolizer_destroy);
}

TEST(a_server_that_refuses_is_reported)
{
    int port;

    close(listen_as_server(&port));
    build_split("-Wl,--build-id");

    struct subject *subject = subject_start("plain");
    CHECK(innermost(frames_at(subject, "outer"))->unnamed);
    CHECK_CONTAINS(subject->notes->str, "cannot download debug information");
}
