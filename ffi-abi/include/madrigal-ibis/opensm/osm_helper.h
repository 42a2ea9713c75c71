/* IBIS on madrigal: logging an SMP, under OpenSM's name. */
#ifndef MADRIGAL_IBIS_OSM_HELPER_H
#define MADRIGAL_IBIS_OSM_HELPER_H

#include "osm_log.h"

/* One line, with the header and the way out. */
static inline void osm_dump_dr_smp(osm_log_t *p_log, const ib_smp_t *p_smp, osm_log_level_t level)
{
	char path[4 * IB_SUBNET_PATH_HOPS_MAX] = "0";
	int length = 1;

	if (!p_log || !(p_log->level & level))
		return;
	for (int hop = 1; hop <= p_smp->hop_count && hop < IB_SUBNET_PATH_HOPS_MAX; hop++)
		length += snprintf(path + length, sizeof path - length, ",%d", p_smp->initial_path[hop]);
	osm_log(p_log, level, "SMP: method 0x%02x, status 0x%04x, attribute 0x%04x, modifier 0x%" PRIx32 ", path %s\n",
		p_smp->method, cl_ntoh16(p_smp->status), cl_ntoh16(p_smp->attr_id),
		cl_ntoh32(p_smp->attr_mod), path);
}

#endif
