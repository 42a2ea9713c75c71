/*
 * What WinVerbs takes from Windows and COM, with the widths that it has there.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef MADRIGAL_WVTYPES_H
#define MADRIGAL_WVTYPES_H

#include <netinet/in.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

typedef uint8_t UINT8;
typedef uint16_t UINT16;
typedef uint32_t UINT32;
typedef uint64_t UINT64;
typedef uint32_t DWORD;
typedef uint32_t ULONG;
typedef uintptr_t ULONG_PTR;
typedef size_t SIZE_T;
typedef int BOOL;
typedef int32_t HRESULT;
typedef void VOID;
typedef void *LPVOID;
typedef void *HANDLE;
typedef struct sockaddr SOCKADDR;
typedef struct sockaddr_in SOCKADDR_IN;
typedef struct sockaddr_in6 SOCKADDR_IN6;

/* In network order. */
typedef UINT16 NET16;
typedef UINT32 NET32;
typedef UINT64 NET64;

#ifndef TRUE
#define TRUE 1
#endif
#ifndef FALSE
#define FALSE 0
#endif
#define WV_EXPORT
#define INVALID_HANDLE_VALUE ((HANDLE)(intptr_t)-1)

#define S_OK ((HRESULT)0)
#define E_NOTIMPL ((HRESULT)0x80004001)
#define E_NOINTERFACE ((HRESULT)0x80004002)
#define E_POINTER ((HRESULT)0x80004003)
#define SUCCEEDED(result) ((HRESULT)(result) >= 0)
#define FAILED(result) ((HRESULT)(result) < 0)

/*
 * The library uses the first two fields, and leaves the others to the caller. Another thread
 * stores the result, so to look without GetOverlappedResult, load Internal with acquire order.
 */
typedef struct _OVERLAPPED {
	ULONG_PTR Internal; /* WV_PENDING, and then the result */
	ULONG_PTR InternalHigh;
	DWORD Offset;
	DWORD OffsetHigh;
	HANDLE hEvent;
} OVERLAPPED;

typedef struct _GUID {
	UINT32 Data1;
	UINT16 Data2;
	UINT16 Data3;
	UINT8 Data4[8];
} GUID, IID;

#define WV_DEFINE_IID(name, a, b, c, ...) \
	static const IID name __attribute__((unused)) = {a, b, c, {__VA_ARGS__}}

/*
 * One list of methods declares an interface in both languages: object->Method(...) in C++,
 * and object->lpVtbl->Method(object, ...) in C. The objects have no C++ type information.
 */
#if defined(__cplusplus)
typedef const IID &REFIID;
#define IsEqualIID(a, b) (memcmp(&(a), &(b), sizeof(IID)) == 0)
#else
typedef const IID *REFIID;
#define IsEqualIID(a, b) (memcmp(a, b, sizeof(IID)) == 0)
#endif

#if defined(__cplusplus) && !defined(CINTERFACE)
#define WV_METHOD0(self, type, name) virtual type name() = 0;
#define WV_METHOD(self, type, name, ...) virtual type name(__VA_ARGS__) = 0;
#define WV_ROOT(name, methods) \
	struct name { \
		methods(name) protected : ~name() {} \
	}
#define WV_INTERFACE(name, base, methods) \
	struct name : base { \
		methods(name) protected : ~name() {} \
	}
#else
#define WV_METHOD0(self, type, name) type (*name)(self *This);
#define WV_METHOD(self, type, name, ...) type (*name)(self *This, __VA_ARGS__);
#define WV_ROOT(name, methods) \
	typedef struct name##Vtbl { \
		methods(name) \
	} name##Vtbl; \
	struct name { \
		const name##Vtbl *lpVtbl; \
	}
#define WV_INTERFACE(name, base, methods) WV_ROOT(name, methods)
#endif

typedef struct IUnknown IUnknown;
WV_DEFINE_IID(IID_IUnknown, 0, 0, 0, 0xc0, 0, 0, 0, 0, 0, 0, 0x46);

/* QueryInterface stores NULL if it fails. AddRef and Release give the new count. */
#define WV_UNKNOWN_METHODS(self) \
	WV_METHOD(self, HRESULT, QueryInterface, REFIID riid, LPVOID *ppvObj) \
	WV_METHOD0(self, ULONG, AddRef) \
	WV_METHOD0(self, ULONG, Release)
WV_ROOT(IUnknown, WV_UNKNOWN_METHODS);

#endif
