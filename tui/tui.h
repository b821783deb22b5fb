/* The screen. It reads a profile, under its lock, and cannot tell a live one from a replay except
 * by the controls that it is given. */
#pragma once

#include "src/profile/profile.h"

struct pt_tui_status {
    const char *ended;     /* why no more samples will come, such as "exited with status 0" */
    const char *recording; /* the file being written */
    const char *saved;     /* where the latest one was when it was finished */
    uint64_t recording_since;
    bool quit; /* the run's duration is over: leave as if the user had asked */
};

/* What the screen can ask of whoever fills the profile. It calls these on its own thread, without
 * the profile's lock. Any may be NULL: the keys that need it then say that they do not apply. */
struct pt_tui_controls {
    void *user;
    /* Fills in a zeroed @status. Its strings last until the next call. */
    void (*status)(void *user, struct pt_tui_status *status);
    /* Starts a recording that includes what has been seen so far, or stops it if @path is NULL. */
    struct pt_error *(*record)(void *user, const char *path);
    /* Saves the samples with @from <= time < @to under a name of its choice, which the screen
     * frees. */
    struct pt_error *(*save)(void *user, uint64_t from, uint64_t to, char **path);
    struct pt_error *(*add_events)(void *user, const char *events);
    struct pt_error *(*drop_event)(void *user, const char *name);
    struct pt_error *(*replace_topdown)(void *user, const char *events);
    /* The user reset the view at @time: samples before and after it must stay distinguishable. */
    void (*reset)(void *user, uint64_t time);
    /* The screen is paused on old samples: those from @time on must not be folded. PT_TIME_END
     * lets go of them. */
    void (*hold)(void *user, uint64_t time);
    /* The latest raw output of a launched command. The screen frees it. */
    char *(*command_output)(void *user);

    char *const *source_paths; /* as for pt_annotator_map_sources */
};

/* Runs until the user quits, the terminal hangs up or a fatal signal comes, and restores the
 * terminal each time. *ending_signal becomes that signal, or 0. */
struct pt_error *pt_tui_run(struct pt_profile *profile, const struct pt_tui_controls *controls,
                            int *ending_signal);

/* Lets the user choose from this machine's processes. *pid becomes 0 if they choose none. */
struct pt_error *pt_tui_choose_process(uint32_t *pid, int *ending_signal);

/* A way round a problem, which needs the user's consent. */
struct pt_tui_consent {
    const struct pt_error *problem;
    const char *explanation;
    char key;          /* that accepts */
    const char *label; /* of that key */
    uint64_t deadline; /* when silence declines; or PT_TIME_END */
};

/* Asks until the user accepts or quits. *ending_signal is as for pt_tui_run. */
struct pt_error *pt_tui_ask_consent(const struct pt_tui_consent *consent, bool *accepted,
                                    int *ending_signal);
