/* IBIS on madrigal: another name for vendor/osm_vendor_api.h. */
#include "../vendor/osm_vendor_api.h"
