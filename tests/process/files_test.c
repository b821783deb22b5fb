/* Which file is read, when the one at the path is not the one that was mapped. */
#include <inttypes.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/file_head.h"
#include "src/os/safe_open.h"
#include "tests/process/subject.h"

static void set_capabilities(void *enabled)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2];

    syscall(SYS_capget, &header, sets);
    sets[0].effective = sets[0].permitted & ~(enabled ? 0 : CAP_TO_MASK(CAP_SYS_ADMIN));
    sets[1].effective = enabled ? sets[1].permitted : 0;
    syscall(SYS_capset, &header, sets);
}

/* Leaves this thread as unable to follow map_files as an ordinary user is. */
static void give_up_map_files(void)
{
    set_capabilities(NULL);
    check_defer(set_capabilities, "enabled");
}

static void build_plugins(const char *options)
{
    SHELL("for name in first later; do gcc -O2 -shared -fPIC %s -DNAME=$name -o $name.so "
          "$SRC/plugin.c; done;"
          "cp first.so plugin.so",
          options);
}

static struct subject *start_host(const char *options, const char *manner)
{
    struct subject *subject = subject_create(true);

    build_plugins(options);
    SHELL("gcc -O2 -D_GNU_SOURCE -pthread -o host $SRC/host.c $SRC/mark.c -ldl");
    subject_launch(subject, ARGV(scratch("host"), scratch("plugin.so"), manner));
    return subject;
}

static const char *plugin_name(struct subject *subject, struct pt_module *module)
{
    return names(frames_in(subject, module, symbol_value("first.so", "first")));
}

TEST(root_reads_replaced_files)
{
    need_root();

    struct subject *subject = start_host("-g", NULL);
    SHELL("mv later.so plugin.so; rm host");
    subject_apply(subject, subject_mappings(subject));
    CHECK_TEXT(names(frames_at(subject, "plugin")), "first");
    CHECK_CONTAINS(innermost(frames_at(subject, "plugin"))->file, "plugin.c");
    CHECK_TEXT(mark_mapping(subject, "plugin")->module->name, "plugin.so");
}

TEST(others_read_replaced_files_from_the_process)
{
    struct subject *subject = start_host("-g", NULL);

    give_up_map_files();
    SHELL("mv later.so plugin.so; rm host");
    subject_apply(subject, subject_mappings(subject));
    CHECK_TEXT(names(frames_at(subject, "host")), "main");
    CHECK_TEXT(names(frames_at(subject, "plugin")), "first");
    CHECK_TEXT(innermost(frames_at(subject, "plugin"))->file, "");
    CHECK_TEXT(mark_mapping(subject, "plugin")->module->build_id, build_id_of("first.so"));
}

TEST(an_exited_leader)
{
    struct subject *subject = start_host("", "leave");

    give_up_map_files();
    WAIT_UNTIL(strstr(file_text(text("/proc/%d/status", subject->child->pid)), "zombie"));
    SHELL("rm host");
    subject_apply(subject, subject_mappings(subject));
    CHECK_TEXT(names(frames_at(subject, "host")), "main");
}

TEST(a_process_that_has_gone)
{
    struct subject *subject = start_host("", NULL);
    const GArray *mappings = subject_mappings(subject);

    child_wait(subject->child);
    SHELL("mv later.so plugin.so");
    subject_apply(subject, mappings);
    CHECK_TEXT(names(frames_at(subject, "host")), "main");
    CHECK(innermost(frames_at(subject, "plugin"))->unnamed);
    CHECK_CONTAINS(subject->notes->str,
                   "plugin.so: the file at its path is not the one that was mapped");
}

TEST(another_mount_namespace)
{
    need_root();

    struct subject *subject = subject_create(true);
    build_plugins("-g");
    SHELL("gcc -O2 -D_GNU_SOURCE -pthread -o host $SRC/host.c $SRC/mark.c -ldl; mkdir inside;"
          "objcopy --only-keep-debug later.so inside/plugin.debug;"
          "objcopy -S --add-gnu-debuglink=inside/plugin.debug later.so inside/plugin.so");
    subject_launch(subject, ARGV(scratch("host"), scratch("plugin.so"), "jail", scratch("inside")));
    if (!strstr(child_stdout(subject->child), "plugin"))
        check_skip("mount namespaces are not permitted");
    give_up_map_files();
    subject_apply(subject, subject_mappings(subject));
    CHECK_TEXT(names(frames_at(subject, "plugin")), "later");
    CHECK_CONTAINS(innermost(frames_at(subject, "plugin"))->file, "plugin.c");
}

/* Unlike a file that was built just now, an old one is not copied. */
static void check_rewriting(const char *options)
{
    struct subject *subject = subject_create(true);

    build_plugins(options);
    SHELL("touch -d yesterday plugin.so");

    struct pt_event event = mapping_of_file(scratch("plugin.so"));
    struct pt_module *before = pt_module_set_open(subject->set, &event);
    CHECK(pt_module_set_open(subject->set, &event) == before);
    SHELL("cat later.so >plugin.so; touch -d '+1 second' plugin.so");

    struct pt_module *after = pt_module_set_open(subject->set, &event);
    CHECK(after != before);
    CHECK_TEXT(plugin_name(subject, after), "later");
    CHECK_CONTAINS(plugin_name(subject, before), "plugin.so+0x");
    CHECK_CONTAINS(subject->notes->str, "overwritten");
}

TEST(rewritten_in_place)
{
    check_rewriting("-Wl,--build-id");
    check_rewriting("-Wl,--build-id=none");
}

#define ONE_BUILD_ID "-Wl,--build-id=0x0123456789abcdef"

static struct pt_event mapping_now(const char *file)
{
    struct pt_event event = mapping_of_file(scratch(file));
    const char *build_id = build_id_of(file);

    /* The kernel gives the one or the other. */
    if (*build_id)
        set_build_id(&event.mapping, build_id);
    event.time = pt_now();
    WAIT_UNTIL(pt_now() > event.time + 20 * PT_MILLISECOND); /* file times move in ticks */
    return event;
}

static struct pt_module *map_now(struct subject *subject, const char *file)
{
    struct pt_event event = mapping_now(file);

    return pt_module_set_open(subject->set, &event);
}

TEST(each_build_at_a_path_keeps_its_own_names)
{
    for (const char *const *options = ARGV("-Wl,--build-id=none", ONE_BUILD_ID); *options;
         options++) {
        build_plugins(*options);
        SHELL("touch -r first.so later.so");
        for (const char *const *change =
                 ARGV("cp -p later.so plugin.so", "dd if=later.so of=plugin.so conv=notrunc",
                      "cp -p later.so new.so; mv new.so plugin.so",
                      "rm plugin.so; cp -p later.so plugin.so");
             *change; change++) {
            struct subject *subject = subject_create(true);

            SHELL("cp -p first.so plugin.so");

            struct pt_module *before = map_now(subject, "plugin.so");
            SHELL("%s", *change);

            struct pt_module *after = map_now(subject, "plugin.so");
            CHECK_TEXT(plugin_name(subject, before), "first");
            CHECK_TEXT(plugin_name(subject, after), "later");
            CHECK(pt_fingerprints_conflict(before->fingerprint, after->fingerprint));
        }
    }
}

TEST(an_old_file_is_overwritten_with_one_that_begins_and_ends_alike)
{
    struct subject *subject = subject_create(true);

    build_plugins("-Wl,--build-id=none");
    SHELL("touch -d yesterday plugin.so; cp first.so later.so; sed -i s/first/later/g later.so");

    struct pt_module *module = map_now(subject, "plugin.so");
    SHELL("cp later.so plugin.so");
    CHECK_CONTAINS(plugin_name(subject, module), "plugin.so+0x");
}

TEST(a_build_id_is_no_proof_of_a_file_that_came_later)
{
    build_plugins(ONE_BUILD_ID);
    for (int was_seen = 0; was_seen < 2; was_seen++) {
        struct subject *subject = subject_create(true);

        SHELL("cp first.so plugin.so; cp later.so new.so");
        if (was_seen)
            map_now(subject, "plugin.so");

        struct pt_event late = mapping_now("plugin.so");
        SHELL("mv new.so plugin.so");
        CHECK(pt_module_set_open(subject->set, &late)->unreadable);
    }
}

TEST(the_same_build_may_be_installed_again)
{
    struct subject *subject = subject_create(true);

    build_plugins("");

    struct pt_module *module = map_now(subject, "plugin.so");
    struct pt_event late = mapping_now("plugin.so");
    SHELL("install first.so plugin.so");
    CHECK(pt_module_set_open(subject->set, &late) == module);
    CHECK(map_now(subject, "plugin.so") == module);
}

TEST(a_library_is_not_taken_for_the_program_with_its_build_id)
{
    struct subject *subject = start_host("", NULL);
    GArray *mappings = subject_mappings(subject);

    give_up_map_files();
    SHELL("rm plugin.so");
    for (guint i = 0; i < mappings->len; i++) {
        struct pt_event *event = &g_array_index(mappings, struct pt_event, i);

        if (event->mapping.executable && g_str_has_suffix(event->mapping.path, "plugin.so")) {
            set_build_id(&event->mapping, build_id_of("host"));
            CHECK(pt_module_set_open(subject->set, event)->unreadable);
            return;
        }
    }
    CHECK_THAT(false, "the plugin is not mapped");
}

TEST(stripping_leaves_the_fingerprint_of_the_code)
{
    struct subject *subject = subject_create(true);

    build_plugins("-g");
    SHELL("strip -o stripped.so plugin.so");

    struct pt_fingerprint whole = map_now(subject, "plugin.so")->fingerprint;
    struct pt_fingerprint stripped = map_now(subject, "stripped.so")->fingerprint;
    CHECK(whole.code && whole.code == stripped.code && whole.names && !stripped.names);
}

TEST(rewritten_before_it_is_opened)
{
    struct subject *subject = subject_create(true);

    build_plugins("");

    struct pt_event event = mapping_of_file(scratch("plugin.so"));
    event.time = pt_now();
    WAIT_UNTIL(pt_now() > event.time + 20 * PT_MILLISECOND); /* file times move in ticks */
    SHELL("cat later.so >plugin.so");
    CHECK(pt_module_set_open(subject->set, &event)->unreadable);
}

TEST(truncated_while_it_is_read)
{
    struct subject *subject = subject_create(true);
    char byte;

    build_plugins("-g");
    SHELL("touch -d yesterday plugin.so");

    struct pt_event event = mapping_of_file(scratch("plugin.so"));
    struct pt_module *module = pt_module_set_open(subject->set, &event);
    CHECK_TEXT(plugin_name(subject, module), "first");
    CHECK(pt_module_read(module, symbol_value("first.so", "first"), &byte, 1));
    REQUIRE(truncate(scratch("plugin.so"), 0) == 0);
    CHECK(!pt_module_read(module, symbol_value("first.so", "first"), &byte, 1));
    CHECK_CONTAINS(plugin_name(subject, module), "plugin.so+0x");
}

TEST(only_regular_files_within_the_root_are_opened)
{
    const char *root = scratch("root");

    SHELL("mkdir -p root/lib; echo outside >secret; echo inside >root/lib/real; mkfifo root/fifo;"
          "ln -s $PWD/secret root/absolute; ln -s ../../secret root/lib/relative; ln -s loop "
          "root/loop;"
          "ln -s /lib root/lib64; ln -s ../lib/real root/lib/link");
    for (const char *const *path =
             ARGV("/fifo", "/absolute", "/lib/relative", "/../secret", "/loop", "/lib");
         *path; path++)
        CHECK_THAT(pt_safe_open(root, *path) < 0, "opened %s", *path);

    int fd = pt_safe_open(root, "/lib64/link");
    CHECK_TEXT(file_text(text("/proc/self/fd/%d", fd)), "inside\n");
    close(fd);

    struct pt_event event = mapping_of_file(scratch("root/fifo"));
    CHECK(pt_module_set_open(subject_create(true)->set, &event)->unreadable);
}

static void restore_limit(void *limit)
{
    setrlimit(RLIMIT_NOFILE, limit);
}

static bool is_read_with_hash(const char *suffix, uint64_t head_hash)
{
    struct pt_event event = mapping_of_file(scratch("folder/program"));

    event.mapping.path = text("%s%s", event.mapping.path, suffix);
    event.mapping.is_hearsay = true;
    event.mapping.head_hash = head_hash;
    set_build_id(&event.mapping, build_id_of(scratch("folder/program")));
    return !pt_module_set_open(subject_create(true)->set, &event)->unreadable;
}

static bool is_read_on_hearsay(const char *suffix)
{
    return is_read_with_hash(suffix, 0);
}

TEST(root_opens_a_private_file_that_the_target_has_read)
{
    need_root();
    SHELL("mkdir -m 700 folder; install -m 600 /bin/true folder/program");

    uint64_t hash = pt_file_head_hash((const uint8_t *)file_text(scratch("folder/program")));
    CHECK(is_read_with_hash("", hash));
    CHECK(!is_read_with_hash("", hash + 1));
}

TEST(root_opens_no_private_file_on_the_targets_word)
{
    need_root();
    SHELL("mkdir -m 755 folder; install -m 755 /bin/true folder/program");
    CHECK(is_read_on_hearsay(""));
    SHELL("chmod 700 folder");
    CHECK(!is_read_on_hearsay("") && !is_read_on_hearsay(" (deleted)"));
    SHELL("chmod 755 folder; chmod 700 folder/program");
    CHECK(!is_read_on_hearsay(""));
}

TEST(only_a_true_copy_shares_its_module)
{
    struct subject *subject = subject_create(true);
    struct pt_module *modules[3];

    SHELL("for n in 0 1 2; do mkdir $n; cp /bin/true $n; done;"
          "printf edited | dd of=2/true bs=1 seek=9000 conv=notrunc");
    for (int i = 0; i < 3; i++) {
        struct pt_event event = mapping_of_file(scratch(text("%d/true", i)));

        set_build_id(&event.mapping, build_id_of("/bin/true"));
        modules[i] = pt_module_set_open(subject->set, &event);
    }
    CHECK(modules[0] == modules[1] && modules[0] != modules[2]);
}

TEST(modules_hold_no_descriptors)
{
    static struct rlimit limit;
    struct subject *subject = subject_create(true);

    build_plugins("-g");

    uint64_t address = symbol_value("first.so", "first");
    getrlimit(RLIMIT_NOFILE, &limit);
    check_defer(restore_limit, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, limit.rlim_max});
    for (unsigned i = 0; i < 400; i++) {
        const char *path = scratch(text("%u.so", i));

        REQUIRE(link(scratch("first.so"), path) == 0);

        struct pt_event event = mapping_of_file(path);
        struct pt_module *module = pt_module_set_open(subject->set, &event);
        CHECK_EQUAL(module->id, i);
        CHECK(innermost(frames_in(subject, module, address))->line > 0);
    }
}

TEST(damaged_files_are_survived)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree char *original = NULL;
    struct subject *subject = subject_create(true);
    size_t size;
    int named = 0;

    SHELL("gcc -O2 -g -o plain " PLAIN_SOURCES);
    REQUIRE(g_file_get_contents(scratch("plain"), &original, &size, NULL));

    uint64_t address = symbol_value("plain", "outer") + 16;
    for (int round = 0; round < 200; round++) {
        g_autofree char *bytes = g_memdup2(original, size);
        const char *path = scratch(text("damaged-%d", round));

        for (int i = 0; i < 60; i++)
            bytes[g_rand_int_range(random, 0, size)] = g_rand_int(random);
        g_file_set_contents_full(path, bytes, round % 10 ? size : size * round / 200, 0, 0600,
                                 NULL);

        struct pt_event event = mapping_of_file(path);
        struct pt_module *module = pt_module_set_open(subject->set, &event);
        named += !frame(frames_in(subject, module, address), 0)->unnamed;
        CHECK(frames_in(subject, module, 8)->len > 0);
    }
    CHECK(named > 0 && named < 200);
}

TEST(many_missing_files_get_few_notes)
{
    struct subject *subject = subject_create(false);

    for (int i = 0; i < 10; i++) {
        struct pt_event event = {.mapping = {.path = text("/nowhere/lib%d.so", i)}};

        CHECK(frame(frames_in(subject, pt_module_set_open(subject->set, &event), 8), 0)->unnamed);
    }
    CHECK_CONTAINS(subject->notes->str, "no names for /nowhere/lib2.so");
    CHECK_CONTAINS(subject->notes->str, "no names for further binaries");
    CHECK(!strstr(subject->notes->str, "lib3.so"));
}

TEST(a_recorded_file_must_be_proven)
{
    struct subject *subject = subject_create(false);

    build_plugins("");

    const char *path = scratch("plugin.so");
    struct pt_event event = mapping_of_file(path);
    struct pt_module *module = pt_module_set_open(subject->set, &event);
    CHECK_TEXT(plugin_name(subject, module), "first");
    event.mapping.inode++;
    CHECK(pt_module_set_open(subject->set, &event)->unreadable);
    set_build_id(&event.mapping, "");
    CHECK(pt_module_set_open(subject->set, &event)->unreadable);
    set_build_id(&event.mapping, build_id_of("later.so"));
    CHECK(pt_module_set_open(subject->set, &event)->unreadable);
    set_build_id(&event.mapping, build_id_of("first.so"));
    CHECK(pt_module_set_open(subject->set, &event) == module);

    CHECK(pt_module_set_find(subject->set, PT_MODULE_FILE, path, module->build_id, NULL) == module);
    CHECK(pt_module_set_find(subject->set, PT_MODULE_FILE, path, "abcdef", NULL)->unreadable);
    CHECK(pt_module_set_find(subject->set, PT_MODULE_FILE, path, "", NULL)->unreadable);
}

TEST(memory_without_a_file)
{
    static const char *const cases[][2] = {
        {"//anon", "[anon]"},
        {"[heap]", "[heap]"},
        {"[stack]", "[stack]"},
        {"/dev/zero (deleted)", "[anon]"},
        {"/memfd:jit (deleted)", "memfd:jit"},
    };
    struct subject *subject = subject_create(true);

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct pt_event event = mapping_of_file("/");

        event.mapping.path = cases[i][0];

        struct pt_module *module = pt_module_set_open(subject->set, &event);
        CHECK_EQUAL(module->kind, PT_MODULE_ANONYMOUS);
        CHECK_EQUAL(pt_module_bias(module, &event.mapping), 0);
        CHECK_TEXT(names(frames_in(subject, module, 0x1234)), text("%s+0x1234", cases[i][1]));
    }
    CHECK_TEXT(subject->notes->str, "");
}
