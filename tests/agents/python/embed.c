/* A program with Python inside: embed LIBRARY ARGUMENT..., or with LINKED_IN just the arguments. */
#include <dlfcn.h>
#include <stdio.h>

int Py_BytesMain(int count, char **arguments);

__attribute__((noipa)) static int run_scripts(int count, char **arguments)
{
#ifdef LINKED_IN
    return Py_BytesMain(count, arguments);
#else
    void *library = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL);
    int (*python)(int, char **) = library ? dlsym(library, "Py_BytesMain") : NULL;

    if (!python)
        fprintf(stderr, "%s\n", dlerror());
    return python ? python(count - 1, arguments + 1) : 1;
#endif
}

int main(int count, char **arguments)
{
    return run_scripts(count, arguments);
}
