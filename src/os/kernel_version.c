#include "src/os/kernel_version.h"

#include <glib.h>
#include <sys/utsname.h>

static uint64_t parse_numbers(const char *text)
{
    uint64_t parts[3] = {0};

    for (size_t i = 0; i < G_N_ELEMENTS(parts) && g_ascii_isdigit(*text); i++) {
        uint64_t number = g_ascii_strtoull(text, (char **)&text, 10);

        parts[i] = MIN(number, UINT16_MAX);
        text += *text == '.';
    }
    return PT_LINUX(parts[0], parts[1], parts[2]);
}

uint64_t pt_kernel_version_parse(const char *release, const char *version)
{
    /* Debian's release stays at 6.1.0, and the true number follows its name in the version. */
    const char *debian = version ? strstr(version, " Debian ") : NULL;
    uint64_t packaged = debian ? parse_numbers(debian + strlen(" Debian ")) : 0;

    return packaged ?: parse_numbers(release);
}

uint64_t pt_kernel_version(void)
{
    struct utsname names = {0};

    uname(&names);
    return pt_kernel_version_parse(names.release, names.version);
}
