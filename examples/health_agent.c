/* A health agent: it checks a fabric three times, and says what has changed in between. */
#include <madrigal.h>
#include <stdio.h>
#include <unistd.h>

static void print(void *out, const mdg_finding *finding)
{
	fprintf(out, "  %s\n", finding->text);
}

static int examine(mdg_client *client, mdg_snapshot **last)
{
	mdg_verdict health = MDG_INIT(mdg_verdict), changes = MDG_INIT(mdg_verdict);
	mdg_snapshot *now = NULL;

	int failed = mdg_snapshot_take(client, NULL, NULL, &now) ||
		     mdg_snapshot_check(now, "SymbolErrorCounter=5", NULL, print, stdout, &health) ||
		     (*last && mdg_snapshot_diff(*last, now, NULL, print, stdout, &changes));
	if (!failed)
		printf("healthy: %s, changes: %u\n", health.clean ? "yes" : "no", changes.count);
	fflush(stdout);
	mdg_snapshot_free(*last);
	*last = now;
	return failed;
}

int main(void)
{
	mdg_provider *provider = NULL;
	mdg_port *port = NULL;
	mdg_gsi *gsi = NULL;
	mdg_client *client = NULL;
	mdg_snapshot *last = NULL;

	int failed = mdg_provider_new(&provider) ||
		     mdg_provider_open_port(provider, NULL, MDG_ANY_PORT, &port) ||
		     mdg_gsi_new(&port, 1, NULL, &gsi) || mdg_client_new(gsi, NULL, &client);
	for (int round = 0; round < 3 && !failed; round++) {
		sleep(round > 0);
		failed = examine(client, &last);
	}
	if (failed)
		fprintf(stderr, "%s\n", mdg_last_error());

	mdg_snapshot_free(last);
	mdg_client_release(client);
	mdg_gsi_release(gsi);
	mdg_port_release(port);
	mdg_provider_release(provider);
	return failed;
}
