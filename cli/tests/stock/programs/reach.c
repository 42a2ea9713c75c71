/* Prints those of its arguments that it can open by a system call of its own. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	printf("reached:");
	for (int i = 1; i < argc; i++)
		if (syscall(SYS_openat, AT_FDCWD, argv[i], O_RDWR) >= 0)
			printf(" %s", argv[i]);
	puts("");
	return 0;
}
