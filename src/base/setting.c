#include "src/base/setting.h"

static const struct {
    const char *variable;
    uint32_t least, most;
} settings[PT_SETTINGS] = {
    [PT_SETTING_WORKERS] = {"PROF_TOP_WORKERS", 1, PT_MAX_WORKERS},
    [PT_SETTING_CONTEXTS] = {"PROF_TOP_CONTEXTS", 1000, 100000000},
};

static const char *text_of(enum pt_setting setting)
{
    return g_getenv(settings[setting].variable) ?: "";
}

uint32_t pt_setting(enum pt_setting setting)
{
    guint64 number = 0;

    g_ascii_string_to_unsigned(text_of(setting), 10, settings[setting].least,
                               settings[setting].most, &number, NULL);
    return number;
}

struct pt_error *pt_settings_check(void)
{
    for (enum pt_setting setting = 0; setting < PT_SETTINGS; setting++) {
        if (*text_of(setting) && !pt_setting(setting)) {
            return pt_error_advise(
                pt_error_create("%s is '%s'", settings[setting].variable, text_of(setting)),
                "set it to a whole number from %u to %u, or unset it", settings[setting].least,
                settings[setting].most);
        }
    }
    return NULL;
}
