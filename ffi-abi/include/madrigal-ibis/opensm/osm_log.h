/* IBIS on madrigal: the log, under OpenSM's names. There is one, which ibis_init opens. */
#ifndef MADRIGAL_IBIS_OSM_LOG_H
#define MADRIGAL_IBIS_OSM_LOG_H

#include <stdarg.h>
#include <stdio.h>

#include "../iba/ib_types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef uint8_t osm_log_level_t;

#define OSM_LOG_NONE 0x00
#define OSM_LOG_ERROR 0x01
#define OSM_LOG_INFO 0x02
#define OSM_LOG_VERBOSE 0x04
#define OSM_LOG_DEBUG 0x08
#define OSM_LOG_FUNCS 0x10
#define OSM_LOG_FRAMES 0x20
#define OSM_LOG_ALL 0x7f
#define OSM_LOG_DEFAULT_LEVEL (OSM_LOG_ERROR | OSM_LOG_INFO)

typedef struct osm_log {
	osm_log_level_t level;
} osm_log_t;

/*
 * It is defined here so that IBIS's own ibis_api.h may stand in for ours. That includes this
 * header, and its "extern ibis_t IbisObj" then declares the function.
 */
#define IbisObj (*ibis_get_object())

/* Appends text to the log. */
void ibis_log_write(const char *text);

static inline void osm_log_set_level(osm_log_t *p_log, osm_log_level_t level)
{
	p_log->level = level;
}

/* A message is cut to 4,095 bytes. */
__attribute__((format(printf, 3, 4)))
static inline void osm_log(osm_log_t *p_log, osm_log_level_t level, const char *format, ...)
{
	char text[4096];
	va_list arguments;

	if (!p_log || !(p_log->level & level))
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	ibis_log_write(text);
}

#define OSM_LOG_ENTER(p_log) osm_log(p_log, OSM_LOG_FUNCS, "%s: [\n", __func__)
#define OSM_LOG_EXIT(p_log) osm_log(p_log, OSM_LOG_FUNCS, "%s: ]\n", __func__)

#ifdef __cplusplus
}
#endif

#endif
