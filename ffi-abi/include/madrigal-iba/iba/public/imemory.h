/* IbAccess on madrigal: memory, from the C library's heap. */
#ifndef MADRIGAL_IBA_IMEMORY_H
#define MADRIGAL_IBA_IMEMORY_H

#include <stdlib.h>
#include <string.h>

#include "datatypes.h"

/* Hints for a kernel's allocator. They are accepted and have no effect. */
#define IBA_MEM_FLAG_NONE 0x0000
#define IBA_MEM_FLAG_PREMPTABLE 0x0002
#define IBA_MEM_FLAG_SHORT_DURATION 0x0008

static inline void *MemoryAllocate2(uint32 Bytes, uint32 Flags, uint32 Tag)
{
	(void)Flags, (void)Tag;
	return malloc(Bytes);
}

static inline void *MemoryAllocate2AndClear(uint32 Bytes, uint32 Flags, uint32 Tag)
{
	(void)Flags, (void)Tag;
	return calloc(1, Bytes);
}

/* Also frees what iba_gsi_coalesce_dgrm allocates. */
static inline int MemoryDeallocate(void *pMemory)
{
	free(pMemory);
	return 0;
}

static inline void MemoryClear(void *pMemory, uint32 Bytes)
{
	memset(pMemory, 0, Bytes);
}

static inline void *MemoryCopy(void *pTo, const void *pFrom, uint32 Bytes)
{
	return memcpy(pTo, pFrom, Bytes);
}

#endif
