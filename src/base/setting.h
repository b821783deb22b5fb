/* Numbers that a user may set in the environment. */
#pragma once

#include <stdint.h>

#include "src/base/error.h"

#define PT_MAX_WORKERS 16

enum pt_setting {
    PT_SETTING_WORKERS,
    PT_SETTING_CONTEXTS,
    PT_SETTINGS,
};

/* An error for the first one that is set to something wrong. */
struct pt_error *pt_settings_check(void);

/* 0 if it is unset, empty or wrong. */
uint32_t pt_setting(enum pt_setting setting);
