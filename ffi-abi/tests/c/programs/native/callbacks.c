/* Registrations and submitted requests, on the dispatcher's thread and in an event loop. */
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/stat.h>

#include "native/setup.h"

enum { VENDOR = 0x30, OUI = 0x001405, AT_ONCE = 1, LATER, BY_RMPP, NOT_MINE, LONG = 5000 };

static sem_t told;
static uint8_t long_data[LONG];

static struct {
	mdg_registration *registration;
	mdg_request request;
	mdg_mad mad;
	sem_t kept, sent, lost;
} agent;

static uint32_t answer(void *context, mdg_registration *self, const mdg_message *message,
		       mdg_mad *reply)
{
	mdg_request request = request_to(0, reply);

	CHECK(context == &agent && message->from.lid == 1);
	request.to = message->from;
	request.tag = message->attribute;
	switch (message->attribute) {
	case AT_ONCE:
		reply->body[16] = message->modifier + 1;
		return MDG_RECEIVE_REPLY;
	case LATER:
		agent.mad = *reply;
		agent.request = request;
		agent.request.mad = &agent.mad;
		sem_post(&agent.kept);
		return MDG_RECEIVE_DONE;
	case BY_RMPP:
		request.flags = MDG_REQUEST_RMPP;
		request.payload = message->data;
		request.payload_length = message->data_length;
		OK(mdg_registration_send(self, &request));
		return MDG_RECEIVE_DONE;
	}
	return MDG_RECEIVE_PASS;
}

static void note_sent(void *context, const mdg_message *message)
{
	CHECK(context == &agent && message->result == MDG_OK);
	CHECK(message->tag == LATER || message->tag == BY_RMPP);
	sem_post(&agent.sent);
}

static void note_lost(void *context, const mdg_message *message)
{
	CHECK(context == &agent && message->result == MDG_ERROR_REMOVED);
	sem_post(&agent.lost);
}

static void *answer_later(void *unused)
{
	sem_wait(&agent.kept);
	OK(mdg_registration_send(agent.registration, &agent.request));
	return unused;
}

static void check_echo(void *context, const mdg_message *message)
{
	CHECK(message->result == MDG_OK && message->flags == MDG_MESSAGE_RMPP);
	CHECK(message->data_length == LONG && !memcmp(message->data, long_data, LONG));
	++*(int *)context;
}

static void vendor_mad(mdg_mad *mad, uint16_t attribute)
{
	OK(mdg_mad_init(mad, VENDOR, GET, attribute, 41));
	memcpy(mad->body + 13, (uint8_t[]){0x00, 0x14, 0x05}, 3);
}

static void an_agent(mdg_simulator *fabric, mdg_client *client)
{
	mdg_registration_options options = MDG_INIT(mdg_registration_options);
	mdg_gsi *gsi = open_gsi(fabric, "5", 0);
	mdg_mad mad = {0};
	mdg_request request = request_to(5, &mad);
	pthread_t thread;
	int echoes = 0;

	options.mgmt_class = VENDOR;
	options.oui = OUI;
	options.flags = MDG_REGISTER_RESPONDER | MDG_REGISTER_RMPP;
	options.context = &agent;
	options.on_sent = note_sent;
	options.on_port_lost = note_lost;
	EXPECT(mdg_registration_new(gsi, &options, &agent.registration), MDG_ERROR_POINTER);
	options.on_receive = answer;
	OK(mdg_registration_new(gsi, &options, &agent.registration));
	OK(mdg_gsi_release(gsi));

	vendor_mad(&mad, AT_ONCE);
	OK(mdg_client_request(client, &request, &mad));
	CHECK_EQ(mad.body[16], 42);
	vendor_mad(&mad, NOT_MINE);
	EXPECT(mdg_client_request(client, &request, &mad), MDG_ERROR_REFUSED);

	CHECK(!pthread_create(&thread, NULL, answer_later, NULL));
	vendor_mad(&mad, LATER);
	OK(mdg_client_request(client, &request, &mad));
	pthread_join(thread, NULL);

	for (int i = 0; i < LONG; i++)
		long_data[i] = i * 7;
	vendor_mad(&mad, BY_RMPP);
	request.flags = MDG_REQUEST_RMPP;
	request.payload = long_data;
	request.payload_length = LONG;
	OK(mdg_client_batch(client, &request, 1, check_echo, &echoes));
	CHECK_EQ(echoes, 1);
	EXPECT(mdg_client_request(client, &request, &mad), MDG_ERROR_SHORT_BUFFER);
	for (int sends = 0; sends < 3; sends++)
		sem_wait(&agent.sent);

	CONTROL(fabric, "remove", "5");
	sem_wait(&agent.lost);
	EXPECT(mdg_registration_send((mdg_registration *)client, &request), MDG_ERROR_HANDLE);
	OK(mdg_registration_free(agent.registration));
	EXPECT(mdg_registration_send(agent.registration, &request), MDG_ERROR_HANDLE);
	EXPECT(mdg_registration_free(agent.registration), MDG_ERROR_HANDLE);
}

static void note_end(void *context, const mdg_message *message)
{
	*(mdg_result *)context = message->result;
	sem_post(&told);
}

static void never(void *context, const mdg_message *message)
{
	CHECK(!context && !message);
}

static void submit(mdg_client *client, uint16_t lid, mdg_message_fn done, void *context)
{
	mdg_mad mad = {0};
	mdg_request request = request_to(lid, &mad);

	OK(mdg_mad_init(&mad, SUBNET, GET, NODE_INFO, 0));
	if (lid == 10)
		request.timeout_us = 1000;
	OK(mdg_client_submit(client, &request, done, context));
}

static void submitted_requests(mdg_client *client)
{
	mdg_result result;

	submit(client, 7, note_end, &result);
	sem_wait(&told);
	CHECK_EQ(result, MDG_OK);
	EXPECT(mdg_client_cancel(client, 7), MDG_ERROR_NOT_FOUND);
	submit(client, 9, note_end, &result);
	OK(mdg_client_cancel(client, 9));
	sem_wait(&told);
	CHECK_EQ(result, MDG_ERROR_CANCELLED);
	submit(client, 9, never, NULL);
}

static pthread_barrier_t together;

static void takes_no_signals(void *context, const mdg_message *message)
{
	sigset_t blocked;

	CHECK(!context && message->result == MDG_OK);
	CHECK(!pthread_sigmask(SIG_BLOCK, NULL, &blocked) && sigismember(&blocked, SIGINT));
	sem_post(&told);
}

static void *submit_together(void *client)
{
	pthread_barrier_wait(&together);
	submit(client, 7, takes_no_signals, NULL);
	return NULL;
}

/* Any of them may be the one that starts the dispatcher's thread. */
static void racing_first_submissions(mdg_simulator *fabric)
{
	pthread_t threads[4];

	pthread_barrier_init(&together, NULL, COUNT(threads));
	for (int round = 0; round < 20; round++) {
		mdg_client *client = open_client(fabric);

		for (size_t i = 0; i < COUNT(threads); i++)
			CHECK(!pthread_create(&threads[i], NULL, submit_together, client));
		for (size_t i = 0; i < COUNT(threads); i++)
			pthread_join(threads[i], NULL), sem_wait(&told);
		OK(mdg_client_release(client));
	}
}

static pthread_t loop_thread;

static void in_the_loop(void *context, const mdg_message *message)
{
	CHECK(pthread_equal(pthread_self(), loop_thread));
	CHECK_EQ(message->result, message->tag == 10 ? MDG_ERROR_TIMEOUT : MDG_OK);
	--*(int *)context;
}

static void release_own_client(void *context, const mdg_message *message)
{
	CHECK_EQ(message->result, MDG_OK);
	OK(mdg_client_release(*(mdg_client **)context));
	*(mdg_client **)context = NULL;
}

static void run_once(mdg_gsi *gsi)
{
	struct pollfd work = {.events = POLLIN};

	OK(mdg_gsi_descriptor(gsi, &work.fd));
	CHECK_EQ(poll(&work, 1, -1), 1);
	OK(mdg_gsi_run_callbacks(gsi));
}

static void an_event_loop(mdg_simulator *fabric)
{
	mdg_gsi *gsi = open_gsi(fabric, "2", MDG_GSI_MANUAL_CALLBACKS);
	mdg_gsi_statistics counted = MDG_INIT(mdg_gsi_statistics);
	mdg_client *client;
	int open = 0;

	loop_thread = pthread_self();
	OK(mdg_client_new(gsi, NULL, &client));
	OK(mdg_gsi_start_capture(gsi, "loop.pcap"));
	for (int lid = 10; lid <= HOSTS; lid++, open++)
		submit(client, lid, in_the_loop, &open);
	while (open)
		run_once(gsi);
	OK(mdg_gsi_finish_capture(gsi));
	OK(mdg_gsi_query(gsi, &counted));
	CHECK(counted.received == HOSTS - 10 && counted.timeouts == 4);

	struct stat about;
	CHECK(!stat("loop.pcap", &about) && (about.st_mode & 0777) == 0600);
	CHECK(!chmod("loop.pcap", 0400));
	EXPECT(mdg_gsi_start_capture(gsi, "loop.pcap"), MDG_ERROR_SYSTEM);

	FILE *capture = fopen("loop.pcap", "r");
	CHECK(capture && !fseek(capture, 0, SEEK_END));
	CHECK((uint64_t)ftell(capture) > (counted.sent + counted.received) * sizeof(mdg_mad));
	fclose(capture);
	CHECK(!remove("loop.pcap"));

	submit(client, 9, never, NULL);
	submit(client, 7, release_own_client, &client);
	while (client)
		run_once(gsi);
	OK(mdg_gsi_release(gsi));
}

int main(void)
{
	mdg_simulator *fabric = start_fabric(0);
	mdg_client *client = open_client(fabric);
	sem_t *semaphores[] = {&told, &agent.kept, &agent.sent, &agent.lost};

	for (size_t i = 0; i < COUNT(semaphores); i++)
		sem_init(semaphores[i], 0, 0);
	CONTROL(fabric, "silence", "9");
	CONTROL(fabric, "silence", "10");
	an_agent(fabric, client);
	an_event_loop(fabric);
	racing_first_submissions(fabric);
	submitted_requests(client);
	OK(mdg_simulator_release(fabric));
	OK(mdg_client_release(client));
	return 0;
}
