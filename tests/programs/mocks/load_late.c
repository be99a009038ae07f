/* load_late MODULE ARGUMENT...
 * Links no MPI. Loads a module that does into a scope of its own, as Python would, and runs it. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *module = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    int (*run)(int, char **) = module ? (int (*)(int, char **))dlsym(module, "main") : NULL;
    if (!run) {
        fprintf(stderr, "load_late: %s\n", argc > 1 ? dlerror() : "name a module");
        return 2;
    }
    return run(argc - 1, argv + 1);
}
