/*
 * Prints the first device's name, by the libibumad that it was linked with or that it is told to load,
 * and then whether it can open the machine's own umad device.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>

#include <infiniband/umad.h>

int main(int argc, char **argv)
{
	char names[1][UMAD_CA_NAME_LEN] = { "none" };
#ifdef LINKED
	__auto_type list = umad_get_cas_names;
#else
	__typeof__(&umad_get_cas_names) list = dlsym(dlopen(argv[1], RTLD_NOW), "umad_get_cas_names");
#endif

	list(names, 1);
	printf("%s %s\n", names[0], open("/dev/infiniband/umad0", O_RDWR) < 0 ? "hidden" : "reached");
	return 0;
}
