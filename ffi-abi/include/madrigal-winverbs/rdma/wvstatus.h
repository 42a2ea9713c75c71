/*
 * The results of WinVerbs. WV_IO_PENDING is negative, so FAILED() is true of it.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef MADRIGAL_WVSTATUS_H
#define MADRIGAL_WVSTATUS_H

#include "wvtypes.h"

/* A result has its severity in bits 30 and 31, and its facility in bits 16 to 27. */
#define STATUS_SEVERITY_SUCCESS           0x0
#define STATUS_SEVERITY_INFORMATIONAL     0x1
#define STATUS_SEVERITY_WARNING           0x2
#define STATUS_SEVERITY_ERROR             0x3
#define FACILITY_WINVERBS                 0x38

#define WV_SUCCESS                        ((HRESULT)0x00000000)
#define WV_TIMEOUT                        ((HRESULT)0x00000102)
#define WV_PENDING                        ((HRESULT)0x00000103)
#define WV_BUFFER_OVERFLOW                ((HRESULT)0x80000005)
#define WV_DEVICE_BUSY                    ((HRESULT)0x80000011)
#define WV_NO_MORE_ENTRIES                ((HRESULT)0x8000001A)
#define WV_FILE_NOT_FOUND                 ((HRESULT)0x80070002)
#define WV_BAD_NETPATH                    ((HRESULT)0x80070035)
#define WV_REJECTED                       ((HRESULT)0x80070047)
#define WV_IO_PENDING                     ((HRESULT)0x800703E5)
#define WV_NOT_FOUND                      ((HRESULT)0x80070490)
#define WV_UNSUCCESSFUL                   ((HRESULT)0xC0000001)
#define WV_ACCESS_VIOLATION               ((HRESULT)0xC0000005)
#define WV_INVALID_HANDLE                 ((HRESULT)0xC0000008)
#define WV_INVALID_PARAMETER              ((HRESULT)0xC000000D)
#define WV_NO_MEMORY                      ((HRESULT)0xC0000017)
#define WV_INVALID_PARAMETER_MIX          ((HRESULT)0xC0000030)
#define WV_DATA_OVERRUN                   ((HRESULT)0xC000003C)
#define WV_INSUFFICIENT_RESOURCES         ((HRESULT)0xC000009A)
#define WV_NOT_INITIALIZED                ((HRESULT)0xC00000A3)
#define WV_IO_TIMEOUT                     ((HRESULT)0xC00000B5)
#define WV_NOT_SUPPORTED                  ((HRESULT)0xC00000BB)
#define WV_INTERNAL_ERROR                 ((HRESULT)0xC00000E5)
#define WV_INVALID_PARAMETER_1            ((HRESULT)0xC00000EF)
#define WV_INVALID_PARAMETER_2            ((HRESULT)0xC00000F0)
#define WV_INVALID_PARAMETER_3            ((HRESULT)0xC00000F1)
#define WV_INVALID_PARAMETER_4            ((HRESULT)0xC00000F2)
#define WV_INVALID_PARAMETER_5            ((HRESULT)0xC00000F3)
#define WV_INVALID_PARAMETER_6            ((HRESULT)0xC00000F4)
#define WV_INVALID_PARAMETER_7            ((HRESULT)0xC00000F5)
#define WV_INVALID_PARAMETER_8            ((HRESULT)0xC00000F6)
#define WV_INVALID_PARAMETER_9            ((HRESULT)0xC00000F7)
#define WV_INVALID_PARAMETER_10           ((HRESULT)0xC00000F8)
#define WV_CANCELLED                      ((HRESULT)0xC0000120)
#define WV_REMOTE_ERROR                   ((HRESULT)0xC000013D)
#define WV_INVALID_ADDRESS                ((HRESULT)0xC0000141)
#define WV_ADDRESS_ALREADY_EXISTS         ((HRESULT)0xC000020A)
#define WV_CONNECTION_REFUSED             ((HRESULT)0xC0000236)
#define WV_CONNECTION_INVALID             ((HRESULT)0xC000023A)
#define WV_CONNECTION_ACTIVE              ((HRESULT)0xC000023B)
#define WV_HOST_UNREACHABLE               ((HRESULT)0xC000023D)
#define WV_CONNECTION_ABORTED             ((HRESULT)0xC0000241)
#define WV_DEVICE_REMOVED                 ((HRESULT)0xC00002B6)
#define WV_LOCAL_LENGTH                   ((HRESULT)0xC0380001)
#define WV_INVALIDATION_ERROR             ((HRESULT)0xC0380002)
#define WV_LOCAL_OP_ERROR                 ((HRESULT)0xC0380003)
#define WV_LOCAL_PROTECTION_ERROR         ((HRESULT)0xC0380004)
#define WV_WR_FLUSHED_ERROR               ((HRESULT)0xC0380005)
#define WV_BIND_WINDOW_ERROR              ((HRESULT)0xC0380006)
#define WV_REMOTE_ACCESS_ERROR            ((HRESULT)0xC0380007)
#define WV_REMOTE_OP_ERROR                ((HRESULT)0xC0380008)
#define WV_RNR_RETRY_ERROR                ((HRESULT)0xC0380009)
#define WV_TIMEOUT_RETRY_ERROR            ((HRESULT)0xC038000A)
#define WV_REMOTE_INVALID_REQUEST_ERROR   ((HRESULT)0xC038000B)
#define WV_BAD_RESPONSE_ERROR             ((HRESULT)0xC038000C)
#define WV_LOCAL_ACCESS_ERROR             ((HRESULT)0xC038000D)
#define WV_UNKNOWN_ERROR                  ((HRESULT)0xC038000E)

#endif
