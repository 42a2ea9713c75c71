/* One port with a domain, a completion queue and some memory, through madrigal.h. */
#include "../../ffi-abi/tests/c/programs/native/expect.h"
#include "verbs-lab.h"

enum { ALL_ACCESS = MDG_ACCESS_REMOTE_READ | MDG_ACCESS_REMOTE_WRITE | MDG_ACCESS_REMOTE_ATOMIC };

static mdg_provider *provider;

struct end {
	mdg_device *device;
	mdg_pd *pd;
	mdg_cq *sent, *received;
	mdg_mr *mr;
	mdg_keys keys;
	mdg_route self; /* the way to it, from a port of the same number */
	union {
		char bytes[4096];
		uint64_t words[512];
	};
};

/* A GUID of 0 is the device with the best port. */
static inline void open_end(struct end *end, uint64_t guid, uint8_t number)
{
	mdg_port_info now = MDG_INIT(mdg_port_info);
	mdg_port *port;

	if (!guid) {
		OK(mdg_provider_open_port(provider, NULL, MDG_ANY_PORT, &port));
		OK(mdg_port_query(port, &now));
		OK(mdg_port_release(port));
		guid = now.node_guid;
	}
	OK(mdg_provider_open_device(provider, guid, &end->device));
	OK(mdg_device_open_port(end->device, number, &port));
	OK(mdg_port_query(port, &now));
	end->self = (mdg_route){.lid = now.lid, .port = number, .hop_limit = 1};
	end->self.flags = now.flags & MDG_PORT_ETHERNET ? MDG_ROUTE_GLOBAL : 0;
	OK(mdg_port_gid(port, 0, &end->self.gid));
	OK(mdg_port_release(port));
	OK(mdg_pd_new(end->device, &end->pd));
	OK(mdg_cq_new(end->device, 128, &end->sent));
	OK(mdg_cq_new(end->device, 128, &end->received));
	OK(mdg_mr_new(end->pd, end->bytes, sizeof end->bytes, ALL_ACCESS, &end->keys, &end->mr));
}

/* Parents first, which must do no harm. */
static inline void close_end(struct end *end)
{
	OK(mdg_device_release(end->device));
	OK(mdg_pd_free(end->pd));
	OK(mdg_cq_free(end->sent));
	OK(mdg_cq_free(end->received));
	OK(mdg_mr_free(end->mr));
}

static inline mdg_qp_options options_for(struct end *end, uint32_t transport)
{
	return (mdg_qp_options){.size = sizeof(mdg_qp_options), .transport = transport,
				.send_cq = end->sent, .receive_cq = end->received, .sends = 48,
				.receives = 48, .send_segments = 2, .inline_bytes = 16};
}

static inline mdg_qp *new_pair(struct end *end, uint32_t transport, mdg_srq *srq)
{
	mdg_qp_options options = options_for(end, transport);
	mdg_qp *qp;

	options.srq = srq;
	OK(mdg_qp_new(end->pd, &options, &qp));
	return qp;
}

static inline mdg_qp_attributes attributes_of(mdg_qp *qp)
{
	mdg_qp_attributes now = MDG_INIT(mdg_qp_attributes);

	OK(mdg_qp_query(qp, &now));
	return now;
}

#define SEGMENT(end, offset, length) \
	(&(mdg_segment){(uintptr_t)(end)->bytes + (offset), length, (end)->keys.local})
#define RECEIVE(qp, id, segment) mdg_qp_post_receive(qp, &(mdg_receive){id, segment, 1}, 1, NULL)

/* Posts a signalled request of one segment. */
static inline mdg_result post(mdg_qp *qp, mdg_send send)
{
	send.segment_count = 1;
	send.flags |= MDG_SEND_SIGNALED;
	return mdg_qp_post_send(qp, &send, 1, NULL);
}
#define POST(qp, id, segment, ...) post(qp, (mdg_send){id, .segments = segment, __VA_ARGS__})

static inline mdg_completion next(mdg_cq *cq)
{
	mdg_completion done;
	size_t count;

	for (;;) {
		OK(mdg_cq_arm(cq, 0));
		OK(mdg_cq_poll(cq, &done, 1, &count));
		if (count)
			return done;
		OK(mdg_cq_wait(cq, PATIENCE_MS));
	}
}

#define COMPLETES(cq, wanted_id, wanted_operation) \
	({ \
		mdg_completion done_ = next(cq); \
		CHECK_EQ(done_.status, MDG_WORK_OK); \
		CHECK_EQ(done_.id, wanted_id); \
		CHECK_EQ(done_.operation, wanted_operation); \
		done_; \
	})
