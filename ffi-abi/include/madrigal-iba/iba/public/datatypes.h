/* IbAccess on madrigal: integer types and status codes. */
#ifndef MADRIGAL_IBA_DATATYPES_H
#define MADRIGAL_IBA_DATATYPES_H

#include <stddef.h>
#include <stdint.h>

#ifdef MADRIGAL_IBIS_CL_TYPES_H
#error "the IbAccess and IBIS headers have conflicting types: use them in separate source files"
#endif

typedef int8_t int8;
typedef int16_t int16;
typedef int32_t int32;
typedef int64_t int64;
typedef uint8_t uint8;
typedef uint16_t uint16;
typedef uint32_t uint32;
typedef uint64_t uint64;
typedef intptr_t intn;
typedef uintptr_t uintn;
typedef unsigned char uchar;
typedef unsigned char boolean;

#ifndef TRUE
#define TRUE 1
#endif
#ifndef FALSE
#define FALSE 0
#endif

#ifndef IN
#define IN
#endif
#ifndef OUT
#define OUT
#endif
#ifndef OPTIONAL
#define OPTIONAL
#endif
#define IBA_API
#define PACK_SUFFIX __attribute__((packed))

#define PARENT_STRUCT(address, type, member) ((type *)((char *)(address) - offsetof(type, member)))

#define CPU_LE (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
#define CPU_BE (!CPU_LE)

/* Members in order of significance, highest first, whatever the host's byte order. */
#if CPU_LE
#define IBA_HIGH_FIRST2(a, b) b; a;
#define IBA_HIGH_FIRST3(a, b, c) c; b; a;
#define IBA_HIGH_FIRST4(a, b, c, d) d; c; b; a;
#define IBA_HIGH_FIRST5(a, b, c, d, e) e; d; c; b; a;
#else
#define IBA_HIGH_FIRST2(a, b) a; b;
#define IBA_HIGH_FIRST3(a, b, c) a; b; c;
#define IBA_HIGH_FIRST4(a, b, c, d) a; b; c; d;
#define IBA_HIGH_FIRST5(a, b, c, d, e) a; b; c; d; e;
#endif

typedef uint32 FSTATUS;

#define FSUCCESS 0x00
#define FERROR 0x01
#define FINVALID_STATE 0x02
#define FINVALID_OPERATION 0x03
#define FINVALID_SETTING 0x04
#define FINVALID_PARAMETER 0x05
#define FINSUFFICIENT_RESOURCES 0x06
#define FINSUFFICIENT_MEMORY 0x07
#define FCOMPLETED 0x08
#define FNOT_DONE 0x09
#define FPENDING 0x0a
#define FTIMEOUT 0x0b
#define FCANCELED 0x0c
#define FREJECT 0x0d
#define FOVERRUN 0x0e
#define FPROTECTION 0x0f
#define FNOT_FOUND 0x10
#define FUNAVAILABLE 0x11
#define FBUSY 0x12
#define FDISCONNECT 0x13
#define FDUPLICATE 0x14
#define FPOLL_NEEDED 0x15
#define FSTATUS_COUNT 0x16

#endif
