/* Usage: papi_count TURNS PRESET. Prints what PAPI itself counts, in user code, over the work. */
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/guest/spin.h"

int main(int argc, char **argv)
{
    int set = PAPI_NULL;
    long long count;

    if (argc != 3 || PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT ||
        PAPI_create_eventset(&set) || PAPI_add_named_event(set, argv[2]) || PAPI_start(set))
        return EXIT_FAILURE;
    work(strtoull(argv[1], NULL, 10));
    if (PAPI_stop(set, &count))
        return EXIT_FAILURE;
    printf("%lld\n", count);
    return EXIT_SUCCESS;
}
