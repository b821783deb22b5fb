/* A target that the tests compile, with data that no compiler would write. Its debug information
 * describes one function that covers everything, whose name or origin is in a dwz file.
 *   LINK_SECTION  the name of the section that leads to that file
 *   LINK          that section's contents, in assembly
 *   BY_ORIGIN     the function's origin is there, and not its name
 *   RULE          bytes for its unwind data */
#include <time.h>

#ifdef BY_ORIGIN
#define ATTRIBUTE "0x31, 0xa0, 0x3e" /* DW_AT_abstract_origin, DW_FORM_GNU_ref_alt */
#define VALUE "28"
#else
#define ATTRIBUTE "0x03, 0xa1, 0x3e" /* DW_AT_name, DW_FORM_GNU_strp_alt */
#define VALUE "0"
#endif

#ifdef LINK
__asm__(".section .debug_abbrev\n"
        ".byte 1, 0x11, 1, 0x11, 1, 0x12, 7, 0, 0\n"
        ".byte 2, 0x2e, 0, 0x11, 1, 0x12, 7, " ATTRIBUTE ", 0, 0, 0\n"
        ".section .debug_info\n"
        ".long 46\n.short 4\n.long 0\n.byte 8\n"
        ".byte 1\n.quad 16, 1 << 20\n"
        ".byte 2\n.quad 16, 1 << 20\n.long " VALUE "\n.byte 0\n"
        ".section " LINK_SECTION "\n" LINK "\n.text");
#endif

int main(void)
{
#ifdef RULE
    __asm__(".cfi_escape " RULE);
#endif
    while (clock() < CLOCKS_PER_SEC / 5) {
        for (volatile int i = 0; i < 1000000; i++)
            continue;
    }
}
