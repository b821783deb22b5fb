/* A real server, which listens only on a socket in the test's folder. */
#include <glob.h>
#include <signal.h>

#include "tests/support/folded.h"

static const struct child_options as_owner = {.unprivileged = true};

static const char *server_program(const char *name)
{
    glob_t found;

    if (glob(text("/usr/lib/postgresql/*/bin/%s", name), 0, NULL, &found))
        return needed_program(name);

    const char *path = text("%s", found.gl_pathv[found.gl_pathc - 1]);
    globfree(&found);
    return path;
}

static struct child *start_server(void)
{
    struct child *setup = child_run(ARGV(server_program("initdb"), "--no-sync", "--no-locale",
                                         "--auth=trust", "--username=test", scratch("data")),
                                    &as_owner);
    REQUIRE_THAT(setup->status == 0, "%s", child_stderr(setup));

    struct child *server =
        child_start(ARGV(server_program("postgres"), "-D", scratch("data"), "-k", scratch(""), "-c",
                         "listen_addresses=", "-c", "fsync=off"),
                    &as_owner);
    child_await_output(server, "ready to accept connections");
    return server;
}

/* It sends @statements, and is then left waiting for more. */
static struct child *start_session(const char *statements)
{
    struct child *client = child_start(
        ARGV(server_program("psql"), "-X", "-h", scratch(""), "-U", "test", "postgres"), &as_owner);

    child_send(client, statements);
    return client;
}

static bool has_every_wait(const char *recording)
{
    g_usleep(100000);

    const char *off_cpu = folded_so_far(recording, "off-cpu");
    for (const char *const *label = ARGV("Lock:transactionid", "Lock:relation", "Timeout",
                                         "Client:ClientRead", "Activity");
         *label; label++) {
        if (!strstr(off_cpu, text("[%s]", *label)))
            return false;
    }

    /* The first polls may come before any stack, which a busy machine can delay for long. */
    const char *waits = folded_so_far(recording, "lock-wait");
    const char *blame = folded_so_far(recording, "lock-blame");
    return folded_sum(blame, ";pg_sleep;") > 0 && folded_sum(blame, ";secure_read;") > 0 &&
           folded_percent(waits, ";(XactLockTableWait|LockTableCommand);") > 92 &&
           folded_percent(blame, ";(pg_sleep|secure_read);") > 92;
}

static void check_recording(struct child *recorder, const char *recording)
{
    WAIT_UNTIL(has_every_wait(recording));
    stop_recording(recorder);

    const char *waits = folded_of(recording, "lock-wait");
    const char *blame = folded_of(recording, "lock-blame");
    const char *report = prof_top_output(ARGV("report", recording));
    CHECK_THAT(g_regex_match_simple("PostgreSQL +Lock:transactionid\n", report, 0, 0), "%s",
               report);
    CHECK_THAT(!strstr(report, "locks of PostgreSQL") && !strstr(report, "Deadlock"), "%s", report);
    /* The session that holds the table in a mode without conflict is not blamed. */
    CHECK_NEAR(folded_percent(blame, ";pg_sleep;"), folded_percent(waits, ";XactLockTableWait;"),
               10);
    CHECK_NEAR(folded_percent(blame, ";secure_read;"), folded_percent(waits, ";LockTableCommand;"),
               10);
}

TEST(waits_go_by_the_servers_classes_and_locks_have_holders)
{
    need_root();

    struct child *server = start_server();
    child_await_output(
        start_session("create table a as select 1 n; create table b(); begin; update a set n = 2;\n"
                      "lock b in access share mode; select 'holding'; select pg_sleep(1000);\n"),
        "holding");
    child_await_output(start_session("begin; lock b in share mode; select 'holding';\n"),
                       "holding");
    start_session("update a set n = 3;\n");
    start_session("begin; lock b in exclusive mode;\n");

    struct child *as_root = record_process(server->pid, scratch("root.prof"), ARGV(NULL), NULL);
    struct child *as_user =
        record_process(server->pid, scratch("user.prof"), ARGV(NULL), &as_owner);
    check_recording(as_root, scratch("root.prof"));
    check_recording(as_user, scratch("user.prof"));

    /* Its children have sessions of their own, and only it can end them. */
    kill(server->pid, SIGQUIT);
    child_wait(server);
}
