#include "tests/agents/runtime/rig.h"

struct child *start_recording(const char *const *options, const char *const *command,
                              const struct child_options *how)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_add_many(builder, how && how->unprivileged ? prof_top() : built("prof-top"),
                            "record", "-o", RECORDING, NULL);
    g_strv_builder_addv(builder, (const char **)options);
    g_strv_builder_add(builder, "--");
    g_strv_builder_addv(builder, (const char **)command);
    return child_start(check_defer((GDestroyNotify)g_strfreev, g_strv_builder_end(builder)), how);
}

struct child *record_command(const char *const *options, const char *const *command,
                             const struct child_options *how, int status)
{
    struct child *recorder = start_recording(options, command, how);

    child_wait(recorder);
    REQUIRE_THAT(recorder->status == status, "status %d: %s", recorder->status,
                 child_stderr(recorder));
    return recorder;
}

struct child *check_undisturbed(const char *const *options, const char *const *command)
{
    struct child *alone = child_run(command, NULL);
    struct child *recorder = record_command(options, command, NULL, 0);

    REQUIRE(alone->status == 0 && *child_stdout(alone));
    CHECK_TEXT(child_stdout(recorder), child_stdout(alone));
    return recorder;
}
