/* The nodes of the test fabric, and starting IBIS on it. */
#ifndef FABRIC_H
#define FABRIC_H

#include <ibis_api.h>

#include "cases.h"

enum lid {
	OWN = 1, HEALTHY, SILENT, SEND_DIALECT, GET_DIALECT, PROTECTED, KEYED, BUSY, REDIRECTED,
	LACKS_REGISTER = 16
};

#define CTRL (&IbisObj.mad_ctrl)

static ibis_opt_t options = { .log_file = "ibis.log" };

/* Long, so that only a silent node times out. */
#define PATIENT 30000
/* For when nothing but silence is expected. */
#define HASTY 5

static inline void start(uint32_t timeout)
{
	options.transaction_timeout = timeout;
	ibis_construct();
	CHECK_EQ(ibis_init(&options, OSM_LOG_ERROR), IB_SUCCESS);
}

static inline int is_logged(const char *words)
{
	static char text[1 << 16];
	FILE *log = fopen(options.log_file, "r");

	CHECK(log);
	text[fread(text, 1, sizeof text - 1, log)] = 0;
	fclose(log);
	return strstr(text, words) != NULL;
}

#endif
