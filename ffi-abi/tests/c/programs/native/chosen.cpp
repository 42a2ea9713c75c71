// Prints the simulated node that the environment chooses, or why there is none.
#include <cstdio>
#include <madrigal.h>

int main()
{
	mdg_simulator *simulator = nullptr;
	mdg_provider *provider = nullptr;
	mdg_port *port = nullptr;
	auto info = MDG_INIT(mdg_port_info);

	if (mdg_simulator_attach(nullptr, &simulator) || mdg_provider_new(&provider) ||
	    mdg_provider_open_port(provider, nullptr, MDG_ANY_PORT, &port) ||
	    mdg_port_query(port, &info))
		std::printf("%s", mdg_last_error());
	else
		std::printf("LID %u", info.lid);
	return mdg_port_release(port) || mdg_provider_release(provider) ||
	       mdg_simulator_release(simulator);
}
