/*
 * What the simulator's connected verbs are measured against.
 *
 *   verbs-peers copy BYTES COUNT   copies one buffer to another, as ib_write_bw does
 *   verbs-peers tcp BYTES COUNT    two processes echo a message over loopback, as ibv_rc_pingpong does
 *
 * Each prints per_second=RATE. Like the stock program, the TCP ends poll and never sleep.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static size_t size;
static long count;
static char *out, *in;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec * 1e-9;
}

static long check(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static char *filled(int byte)
{
	void *buffer;

	if (posix_memalign(&buffer, 4096, size))
		errx(1, "no memory");
	return memset(buffer, byte, size);
}

static double copy(void)
{
	double start = now();

	for (long i = 0; i < count; i++) {
		memcpy(in, out, size);
		__asm__ volatile("" : : "r"(in) : "memory");
	}
	return now() - start;
}

static void put(int socket, const char *bytes)
{
	for (size_t done = 0; done < size;)
		done += check(send(socket, bytes + done, size - done, 0), "send");
}

static void get(int socket)
{
	for (size_t done = 0; done < size;) {
		ssize_t more = recv(socket, in + done, size - done, MSG_DONTWAIT);

		if (!more)
			errx(1, "the other end has gone");
		if (more > 0 || errno != EAGAIN)
			done += check(more, "recv");
	}
}

static double echo(void)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t length = sizeof address;
	int listener = check(socket(AF_INET, SOCK_STREAM, 0), "socket"), client = check(socket(AF_INET, SOCK_STREAM, 0), "socket");

	check(bind(listener, (struct sockaddr *)&address, length), "bind");
	check(getsockname(listener, (struct sockaddr *)&address, &length), "getsockname");
	check(listen(listener, 1), "listen");
	check(connect(client, (struct sockaddr *)&address, length), "connect");
	int server = check(accept(listener, NULL, NULL), "accept"), is_server = !check(fork(), "fork");
	int own = is_server ? server : client;

	close(is_server ? client : server);
	check(setsockopt(own, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "setsockopt");
	double start = now();
	for (long i = 0; i < count; i++) {
		if (!is_server)
			put(own, out);
		get(own);
		if (is_server)
			put(own, in);
	}
	double seconds = now() - start;
	if (is_server)
		exit(0);
	wait(NULL);
	return seconds;
}

int main(int argc, char **argv)
{
	if (argc != 4 || !(size = strtoul(argv[2], NULL, 10)) || (count = atol(argv[3])) < 1)
		errx(2, "usage: verbs-peers copy|tcp BYTES COUNT");
	out = filled(0x7b);
	in = filled(0);
	double seconds = strcmp(argv[1], "copy") ? echo() : copy();
	if (memcmp(in, out, size))
		errx(1, "the bytes did not arrive");
	printf("per_second=%f\n", count / seconds);
	return 0;
}
